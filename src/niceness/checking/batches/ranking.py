"""The order of several integrations: by their overall score, unless `degrading` moved one down."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from niceness.base.wording import join_words
from niceness.checking.batches.counts import lower_limit
from niceness.checking.batches.fields import BatchFields, batch_details

# A convention: scores that differ by less than this are tied.
MIN_GAP = 0.005


class Place(NamedTuple):
    name: str
    rank: int  # shared by those that the data cannot tell from the first of them
    reason: str = ""  # why it stands below one whose overall score is not clearly higher


def pair_delta(confidence_level: float, count: int) -> float:
    """Return the error probability of one comparison, by Bonferroni's rule for ordered pairs."""
    return (1 - confidence_level) / max(1, count * (count - 1))


def rank(checks: Sequence[BatchFields]) -> list[Place]:
    """Return the places, best first. Those without an overall score share the last."""
    left = [check for check in checks if "overall" in check.scores]
    left.sort(key=lambda check: -check.scores["overall"].value)
    delta, placed = pair_delta(checks[0].confidence_level, len(left)), left[:0]
    places: list[Place] = []
    while left:
        is_free = [all(b.name not in batch_details(a).below for b in left) for a in left]
        check = left.pop(int(np.argmax(is_free)))
        below, number = batch_details(check).below, len(places) + 1
        tier = placed[places[-1].rank - 1 :] if places else []
        if tier and not any(above.name in below for above in tier):
            is_clear = _is_above(tier[0], check, delta) or _is_above(check, tier[0], delta)
            number = number if is_clear else places[-1].rank
        reasons = (
            below[a.name] for a in placed if a.name in below and not _is_above(a, check, delta)
        )
        places.append(Place(check.name, number, next(reasons, "")))
        placed.append(check)
    return places + [Place(c.name, len(places) + 1) for c in checks if "overall" not in c.scores]


def _is_above(one: BatchFields, other: BatchFields, delta: float) -> bool:
    first, second = one.scores["overall"], other.scores["overall"]
    ours, theirs = batch_details(one).jackknife, batch_details(other).jackknife
    assert ours is not None and theirs is not None
    graph_errors = (first.high - first.low + second.high - second.low) / 2
    return ours[0] - theirs[0] >= MIN_GAP and lower_limit(ours - theirs, delta) > graph_errors


def ranking_verdict(checks: Sequence[BatchFields]) -> str:
    """Return which integration is best, which are tied with it, and why any was moved down."""
    scores = {c.name: f"{c.scores['overall']:.2f}" for c in checks if "overall" in c.scores}
    if not scores:
        reason = checks[0].undefined.get("overall", "without labels, noise would mix batches best")
        return f"The embeddings cannot be ranked: {reason}."

    def listed(chosen: Sequence[Place]) -> str:
        return join_words([f"{p.name} ({scores.get(p.name, 'no score')})" for p in chosen])

    places = rank(checks)
    best, rest = ([p for p in places if (p.rank == 1) == is_best] for is_best in (True, False))
    text = f"{best[0].name} ranks first, with an overall score of {scores[best[0].name]}"
    if len(best) > 1:
        text = f"{listed(best)} share first place: these rows cannot tell their scores apart"
    sentences = [f"{text}."]
    if rest:
        sentences.append(f"Then {'come' if len(rest) > 1 else 'comes'} {listed(rest)}.")
    for reason in (reasons := dict.fromkeys(place.reason for place in rest if place.reason)):
        moved = [place.name for place in rest if place.reason == reason]
        verb = "is ranked lower" if len(moved) == 1 else "are each ranked lower"
        sentences.append(f"{join_words(moved)} {verb} because {reason}.")
    return " ".join(sentences + ["That mixes batches without correcting them."] * bool(reasons))
