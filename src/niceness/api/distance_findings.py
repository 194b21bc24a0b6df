"""The part of an audit that compares distances."""

import math
from dataclasses import dataclass, field

import numpy as np

from niceness.api.inputs import Options, Side, Subject
from niceness.api.measuring import Measurement
from niceness.engine.pairs import PairSummary
from niceness.measures import distances, lipschitzness
from niceness.reducers.pca import is_pca
from niceness.results.audit import Shepard
from niceness.results.values import Curve, Estimate, exact_curve, exactly
from niceness.theory.projection import shrunk_bounds


@dataclass
class DistanceFindings:
    scores: dict[str, Estimate] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    shrunk: dict[float, Curve] = field(default_factory=dict)
    stretched: dict[float, Curve] = field(default_factory=dict)
    transfer_bound: Curve | None = None
    pca_bound: Curve | None = None
    shepard: Shepard | None = None


def distance_findings(subject: Subject, found: Measurement, options: Options) -> DistanceFindings:
    side, pairs, radii = found.side, found.pairs, found.radii
    assert side
    if not (side.space.is_distance and subject.side.space.is_distance):
        reason = "the dot product is not a distance"
        return DistanceFindings(undefined=dict.fromkeys(distances.NAMES, reason))
    assert pairs and radii is not None
    result = DistanceFindings(_scores(pairs, options), shepard=_shepard(pairs.joint, radii))
    missing = (name for name in distances.NAMES if name not in result.scores)
    result.undefined = {name: distances.reason_undefined(name) for name in missing}
    for name in ("shrunk", "stretched"):
        shares = lipschitzness.closer_than(getattr(pairs.counts, name)) / pairs.joint.sum()
        for factor, values in zip(options.factors.tolist(), shares, strict=True):
            getattr(result, name)[factor] = exact_curve(radii, values)
    if subject.labels:
        bound = lipschitzness.transfer_bound(pairs.counts, radii, options.factors)
        result.transfer_bound = exact_curve(radii, bound)
    is_euclidean = subject.side.metric == side.metric == "euclidean"
    if is_pca(side.data.transformer) and is_euclidean and found.scale == 1:
        result.pca_bound = _pca_bound(subject.side, side, result.shrunk[2])
    return result


def _scores(pairs: PairSummary, options: Options) -> dict[str, Estimate]:
    n_pairs, halved = pairs.joint.sum(), np.searchsorted(options.factors, 2)
    values = {
        "shrunk": pairs.counts.shrunk[halved].sum() / n_pairs,
        "stretched": pairs.counts.stretched[halved].sum() / n_pairs,
        **distances.extremes(pairs),
        **distances.moment_scores(pairs, pairs.sums.sum(axis=0) / n_pairs),
    }
    return {name: exactly(value) for name, value in values.items() if not np.isnan(value)}


def _pca_bound(original: Side, reduced: Side, shrunk: Curve) -> Curve:
    """At each radius, Theorem 3.2 from the best radius at or below it."""
    before, after = (
        s.space.unit * math.sqrt(s.space.spread.mean_square) for s in (original, reduced)
    )
    # A mean squared distance is twice the total variance.
    discarded = math.sqrt(max(0, before - after)) * math.sqrt((before + after) / 2)
    bounds = (
        np.minimum.accumulate(shrunk_bounds(discarded, shrunk.radius, shares, 2)).clip(max=1)
        for shares in (shrunk.value, shrunk.low, shrunk.high)
    )
    return Curve(shrunk.radius, *bounds)


def _shepard(joint: np.ndarray, radii: np.ndarray) -> Shepard:
    edges = np.concatenate([[0], radii, [np.inf]])
    (top, bottom), (left, right) = (np.flatnonzero(joint.any(axis=a))[[0, -1]] for a in (1, 0))
    counts = joint[top : bottom + 1, left : right + 1].copy()
    return Shepard(edges[top : bottom + 2], edges[left : right + 2], counts)
