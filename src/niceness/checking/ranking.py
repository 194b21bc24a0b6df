"""Which of several embeddings suits the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.base.values import Estimate, exactly
from niceness.base.wording import joined, percent
from niceness.stats.betting import betting_lower


def paired_gaps(checks: Sequence[Any]) -> dict[str, Estimate]:
    """Any two might have been the pair to look at, so all pairs share the confidence."""
    best, *others = checks
    delta = (1 - best.confidence_level) / max(1, len(checks) * len(others))
    order = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(best.rows["nn_error"])))
    gaps = {best.name: exactly(0)}
    for other in others:
        changes = (other.rows["nn_error"] - best.rows["nn_error"])[order]
        low, short = 2 * betting_lower(np.array([1 + changes, 1 - changes]) / 2, delta) - 1
        value = float(changes.mean())
        gaps[other.name] = Estimate(value, min(value, float(low)), max(value, float(-short)))
    return gaps


def ranking_verdict(checks: Sequence[Any]) -> str:
    best, gaps = checks[0], paired_gaps(checks)
    level = [check.name for check in checks[1:] if gaps[check.name].low <= 0]
    worse = [
        f"{c.name} ({percent(c.scores['nn_error'].value)})"
        for c in checks[1:]
        if c.name not in level
    ]
    sentences = [
        f"{best.name} suits these labels best, with a nearest-neighbour error of "
        f"{percent(best.scores['nn_error'].value)}."
    ]
    if worse:
        sentences.append(f"It is clearly better than {joined(worse)}.")
    if level:
        sentences.append(f"These rows cannot tell it from {joined(level)}.")
    return " ".join(sentences)
