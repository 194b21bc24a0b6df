"""The rules by which an embedding ranks below another whatever their scores.

Noise mixes batches, and so does a collapse onto a few points or dimensions. Every score of mixing
rewards both.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from niceness.base.wording import counted, percent
from niceness.checking.batches.centroids import Variances
from niceness.checking.batches.copies import Fit, Sample, regress
from niceness.checking.batches.counts import lower_limit
from niceness.checking.batches.ranking import MIN_GAP, pair_delta
from niceness.inputs.options import MAX_MAP_DIMENSIONS

# These are conventions. To have corrected more, an embedding must leave at most this share of the
# other's batch variance.
MAX_BATCH_VARIANCE_LEFT = 0.9
# To be noisier, it must have this multiple of the other's variance within batches, and this share
# of that variance must be its own.
MIN_NOISE_RATIO, MIN_NOISE = 1.02, 0.005
# A copy has lost the other's detail if the share that it leaves unexplained is in this range.
# Above it the two are unrelated, and neither is a copy.
MIN_LOST_VARIANCE, MAX_LOST_VARIANCE = 0.5, 0.995
# Labels are collapsed if under this share of the variance is inside them, and a tenth of another's.
MAX_COLLAPSED_VARIANCE = 0.01


class Evidence(NamedTuple):
    """What the rules need of one embedding. The arrays hold jackknife values."""

    name: str
    mixing: np.ndarray
    conservation: np.ndarray
    variances: Variances
    n_distinct_rows: int
    sample: Sample


def demotions(embeddings: Sequence[Evidence], confidence_level: float) -> dict[str, dict[str, str]]:
    """Return, by name, the embeddings that each must rank below, with the reasons."""
    delta, pairs = (pair_delta(confidence_level, len(embeddings)), [*permutations(embeddings, 2)])
    fits = {(one.name, other.name): regress(one.sample, other.sample) for one, other in pairs}
    found: dict[str, dict[str, str]] = {each.name: {} for each in embeddings}
    # The plainer faults come first, and settle a pair.
    for rule in (_collapse, _noise, _loss):
        for one, other in pairs:
            if one.name not in found[other.name] and other.name not in found[one.name]:
                fit, reverse = fits[one.name, other.name], fits[other.name, one.name]
                if reason := rule(_Pair(one, other, fit, reverse, delta)):
                    found[one.name][other.name] = reason
    return found


class _Pair(NamedTuple):
    one: Evidence
    other: Evidence
    fit: Fit  # of `one` on `other`
    reverse: Fit
    delta: float

    def gains(self, sign: int = 1) -> bool:
        """Return whether `one` clearly conserves the labels better or, with -1, worse."""
        gap = sign * (self.one.conservation - self.other.conservation)
        return lower_limit(gap, self.delta) > MIN_GAP


def _collapse(pair: _Pair) -> str:
    one, other = pair.one, pair.other
    ours, theirs = (each.sample.scores.shape[1] for each in (one, other))
    inside, their_inside = (1 - e.variances.share(e.variances.between_labels) for e in (one, other))
    if 2 * one.n_distinct_rows <= other.n_distinct_rows:
        return f"it has only {counted(one.n_distinct_rows, 'distinct row')}"
    if inside < min(MAX_COLLAPSED_VARIANCE, their_inside / 10):
        return (
            f"only {percent(max(0, inside))} of its variance lies inside the labels, against "
            f"{percent(their_inside)} in {other.name}"
        )
    if pair.fit.is_copy and ours <= MAX_MAP_DIMENSIONS and 2 * ours <= theirs:
        return f"it is like {other.name} cut down to {counted(ours, 'dimension')}"
    return ""


def _noise(pair: _Pair) -> str:
    if not pair.fit.is_copy or pair.fit.unexplained < MIN_NOISE or pair.gains():
        return ""
    (batches, within), (their_batches, their_within) = (
        each.variances.beside_labels() for each in (pair.one, pair.other)
    )
    if lower_limit(MAX_BATCH_VARIANCE_LEFT * their_batches - batches, pair.delta) > 0:
        return ""
    # This is positive where the ratio of the two shares' odds exceeds the least that counts.
    spread = within * (1 - their_within) - MIN_NOISE_RATIO * their_within * (1 - within)
    is_noisier = lower_limit(spread, pair.delta) > 0 or pair.gains(-1)
    return f"it is like {pair.other.name} with noise added" if is_noisier else ""


def _loss(pair: _Pair) -> str:
    is_more_mixed = lower_limit(pair.one.mixing - pair.other.mixing, pair.delta) > 0
    lost = pair.reverse.unexplained
    has_lost = MIN_LOST_VARIANCE < lost < MAX_LOST_VARIANCE and not pair.reverse.is_copy
    if not (pair.fit.is_copy and has_lost and is_more_mixed) or pair.gains():
        return ""
    return f"it is like {pair.other.name} without {percent(lost)} of the variance inside the labels"
