"""Weighted votes among labels."""

import numpy as np

from niceness.base.jit import kernel

# Sums of fractional votes that differ by less than this are a draw.
DRAW = 1e-9


def count_votes(
    choices: np.ndarray, weights: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each line's chance that `own` wins, draws being split, and its first leading label."""
    wins, leaders = np.empty(len(own)), np.empty(len(own), np.int32)
    _count(choices, weights, own, np.zeros(choices.max() + 1), wins, leaders)
    return wins, leaders


@kernel
def _count(
    choices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    tally: np.ndarray,
    wins: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """Writes `wins` and `leaders`. `tally` is scratch with a zero for each label."""
    for line in range(len(choices)):
        top = 0.0
        for place, label in enumerate(choices[line]):
            tally[label] += weights[line, place]
            top = max(top, tally[label])
        n_leaders, own_leads, first = 0, False, len(tally)
        for label in choices[line]:
            if tally[label] > top * (1 - DRAW):
                n_leaders += 1
                own_leads |= label == own[line]
                first = min(first, label)
            tally[label] = 0
        wins[line], leaders[line] = own_leads / max(1, n_leaders), first
