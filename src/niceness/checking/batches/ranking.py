"""The order of several integrations: by their overall score, unless that rewards lost detail.

Noise mixes batches, and so does a collapse onto a few points or dimensions. Noise leaves the
centroids of labels and batches where they were, which tells it from an integration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from niceness.base.wording import counted, join_words, percent
from niceness.checking.batches.counts import N_FOLDS
from niceness.checking.batches.fields import BatchFields, RankingEvidence, ranking_evidence
from niceness.inputs.options import MAX_MAP_DIMENSIONS

# Conventions. Overall scores, or conservations, that differ by less than this are tied.
MIN_GAP = 0.005
# To have corrected more, an embedding must leave at most this share of the other's batch variance.
MAX_BATCH_VARIANCE_LEFT = 0.9
# To be noisier, it must have at least this multiple of the other's variance within batches.
MIN_NOISE_RATIO = 1.02
# Labels are collapsed if under this share of the variance is inside them, and a tenth of another's.
MAX_COLLAPSED_VARIANCE = 0.01


class Place(NamedTuple):
    name: str
    rank: int  # shared by those that the data cannot tell from the first of them
    reason: str = ""  # why it stands below one with a lower overall score


class _Entrant(NamedTuple):
    check: BatchFields
    evidence: RankingEvidence


def rank(checks: Sequence[BatchFields]) -> list[Place]:
    """Return the places, best first. Without overall scores all are tied, in the given order."""
    left = [_Entrant(check, found) for check in checks if (found := ranking_evidence(check))]
    if not left:
        return [Place(check.name, 1) for check in checks]
    delta = (1 - checks[0].confidence_level) / max(1, len(left) * (len(left) - 1))
    faults = {
        (one.check.name, other.check.name): _fault(one, other, delta)
        for one in left
        for other in left
    }
    left.sort(key=lambda each: -each.check.scores["overall"].value)
    placed: list[_Entrant] = []
    places: list[Place] = []
    while left:
        is_free = [not any(faults[a.check.name, b.check.name] for b in left) for a in left]
        entrant = left.pop(int(np.argmax(is_free)))
        name, score = entrant.check.name, entrant.check.scores["overall"]
        reasons = [faults[name, above.check.name] for above in placed]
        number = len(places) + 1
        if places and not any(reasons[places[-1].rank - 1 :]):
            leader = placed[places[-1].rank - 1]
            number = number if _differ(leader, entrant, delta) else places[-1].rank
        is_overtaken = any(above.check.scores["overall"] < score for above in placed)
        places.append(Place(name, number, next(filter(None, reasons), "") if is_overtaken else ""))
        placed.append(entrant)
    return places


def _lower_limit(jackknife: np.ndarray, delta: float) -> float:
    """Return a statistic's lower limit, from its value and then its value without each fold.

    The variance is doubled, since a row counts both as itself and as its neighbours' neighbour.
    """
    error = np.sqrt(2 * (N_FOLDS - 1) * jackknife[1:].var())
    return float(jackknife[0] + stdtrit(N_FOLDS - 1, delta) * error)


def _differ(one: _Entrant, other: _Entrant, delta: float) -> bool:
    first, second = one.check.scores["overall"], other.check.scores["overall"]
    gap = np.sign(first.value - second.value) * (one.evidence.overall - other.evidence.overall)
    graph_errors = first.high - first.low + second.high - second.low
    return gap[0] >= MIN_GAP and _lower_limit(gap, delta) > graph_errors / 2


def _fault(one: _Entrant, other: _Entrant, delta: float) -> str:
    """Return why `one` must stand below `other` whatever their scores, or else empty text."""
    if collapse := _collapse(one, other):
        return f"{collapse}. A collapse mixes batches without correcting them"
    if _collapse(other, one) or not _is_noisier(one.evidence, other.evidence, delta):
        return ""
    return (
        f"compared with {other.check.name}, its labels are more spread out, and the centres of its "
        "batches are no closer. Noise does that, and mixes batches without correcting them"
    )


def _collapse(one: _Entrant, other: _Entrant) -> str:
    ours, theirs, name = one.evidence, other.evidence, other.check.name
    if 2 * ours.n_distinct_rows <= theirs.n_distinct_rows:
        return f"it has only {counted(ours.n_distinct_rows, 'distinct row')}"
    if ours.n_dimensions <= MAX_MAP_DIMENSIONS and 2 * ours.n_dimensions <= theirs.n_dimensions:
        return f"it has only {counted(ours.n_dimensions, 'dimension')}"
    inside, their_inside = (1 - e.check.scores["label_variance"].value for e in (one, other))
    if inside < min(MAX_COLLAPSED_VARIANCE, their_inside / 10):
        return (
            f"only {percent(max(0, inside))} of its variance lies inside the labels, against "
            f"{percent(their_inside)} in {name}"
        )
    return ""


def _is_noisier(ours: RankingEvidence, theirs: RankingEvidence, delta: float) -> bool:
    correction = MAX_BATCH_VARIANCE_LEFT * theirs.between_batches - ours.between_batches
    gain = ours.conservation - theirs.conservation
    if _lower_limit(correction, delta) > 0 or _lower_limit(gain, delta) > MIN_GAP:
        return False
    # This is positive where the ratio of the two shares' odds exceeds the least that counts.
    spread = ours.within_batches * (1 - theirs.within_batches)
    spread -= MIN_NOISE_RATIO * theirs.within_batches * (1 - ours.within_batches)
    return _lower_limit(spread, delta) > 0 or _lower_limit(-gain, delta) > MIN_GAP


def ranking_verdict(checks: Sequence[BatchFields]) -> str:
    """Return which integration is best, which are tied with it, and why any was moved down."""
    if "overall" not in checks[0].scores:
        reason = checks[0].undefined.get("overall", "without labels, noise would mix batches best")
        return f"The embeddings cannot be ranked: {reason}."
    places, scores = rank(checks), {check.name: check.scores["overall"] for check in checks}

    def listed(chosen: Sequence[Place]) -> str:
        return join_words([f"{place.name} ({scores[place.name]:.2f})" for place in chosen])

    best, rest = ([p for p in places if (p.rank == 1) == is_best] for is_best in (True, False))
    text = f"{best[0].name} ranks first, with an overall score of {scores[best[0].name]:.2f}"
    if len(best) > 1:
        text = f"{listed(best)} share first place: these rows cannot tell their scores apart"
    sentences = [f"{text}."]
    if rest:
        sentences.append(f"Then {'come' if len(rest) > 1 else 'comes'} {listed(rest)}.")
    for reason in dict.fromkeys(place.reason for place in rest if place.reason):
        moved = [place.name for place in rest if place.reason == reason]
        verb = "is moved down" if len(moved) == 1 else "are each moved down"
        sentences.append(f"{join_words(moved)} {verb}: {reason}.")
    return " ".join(sentences)
