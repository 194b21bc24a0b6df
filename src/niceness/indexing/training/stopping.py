"""Fitting the `StoppingRule` to the tuning queries.

A Poisson regression predicts the true neighbours per row of the next list. The search that finds
the most neighbours for the rows that it scans stops where that rate falls below one threshold.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from niceness.indexing.quantization.stopping import (
    MAX_FACTOR,
    MIN_FACTOR,
    NO_STOPPING,
    StoppingRule,
)
from niceness.indexing.training.lists import ListAssignment
from niceness.indexing.training.recall_model import RecallModel

# The rate must fall at least as this power of the rows scanned, or the effort would barely matter.
MIN_DECAY = 0.5
# With fewer neighbours than this outside their query's first list, there is too little to fit.
MIN_EVENTS = 200
# The rule is kept if it saves this share of the rows.
MIN_SAVING = 0.05
# The floor under squared distances, as a share of the usual one to the nearest centroid.
FLOOR_SHARE = 0.05
NEWTON_STEPS, RIDGE = 25, 0.05


class _Probes(NamedTuple):
    """What each query knows before each of its nearest lists, and what it then finds there."""

    logs: np.ndarray  # (n_queries, n_probes, 3): of the rule's squared distances
    rows_before: np.ndarray
    sizes: np.ndarray
    hits: np.ndarray
    floor: float

    def totals(self, limits: np.ndarray | float) -> tuple[float, float]:
        """Return the neighbours found and the rows scanned, if each stops at its limit on rows."""
        is_probed = np.logical_and.accumulate(self.rows_before < limits, axis=1)
        return float(self.hits[is_probed].sum()), float(self.sizes[is_probed].sum())


def fit_stopping_rule(model: RecallModel, lists: ListAssignment, budget: int) -> StoppingRule:
    """Return a rule that finds as many neighbours as this fixed budget does, in fewer rows."""
    if model.is_dot or budget >= len(lists.of_rows):
        return NO_STOPPING
    probes = _probes(model, lists, budget)
    before, hits = probes.rows_before, probes.hits
    is_used = (before >= MIN_FACTOR * budget) & (before < MAX_FACTOR * budget)
    if hits[is_used].sum() < MIN_EVENTS:
        is_used = (before > 0) & (before < MAX_FACTOR * budget)
    if hits[is_used].sum() < MIN_EVENTS:
        return NO_STOPPING
    features = np.column_stack([probes.logs[is_used], np.log(before[is_used])])
    *slopes, decay = _poisson_slopes(features, hits[is_used], probes.sizes[is_used])
    powers = np.array(slopes) / max(MIN_DECAY, -decay)
    exponents, (wanted, fixed_rows) = probes.logs @ powers, probes.totals(budget)

    def totals(constant: float) -> tuple[float, float]:
        factors = np.exp((exponents + constant).clip(*np.log([MIN_FACTOR, MAX_FACTOR])))
        return probes.totals(budget * factors)

    constants = np.linspace(-exponents.max() - 3, 2 - exponents.min(), 2**14)
    constant = constants[bisect_left(constants[:-1], wanted, key=lambda c: totals(c)[0])]
    if totals(constant)[1] > (1 - MIN_SAVING) * fixed_rows:
        return NO_STOPPING
    next_list, first_list, last_result = powers.tolist()
    return StoppingRule(
        float(constant), next_list, first_list, last_result, probes.floor, model.n_results
    )


def _probes(model: RecallModel, lists: ListAssignment, budget: int) -> _Probes:
    sizes, coarse = np.bincount(lists.of_rows), lists.coarse
    squares = coarse.squared_norms - 2 * model.queries @ coarse.centroids.T
    squares += np.square(model.queries).sum(axis=1, keepdims=True)
    order = (squares + lists.centroid_bias).argsort(axis=1)
    before = sizes[order].cumsum(axis=1) - sizes[order]
    n_probes = int((before < MAX_FACTOR * budget).sum(axis=1).max())
    # The probe at which each near row is seen. Of rows beyond those, nothing is known.
    seen_at = np.take_along_axis(
        order.argsort(axis=1), lists.of_rows[model.rows][model.neighbors], 1
    )
    order, before = order[:, :n_probes], before[:, :n_probes]
    hits, last = np.zeros(order.shape), np.empty(order.shape)
    for at, (probes, keys) in enumerate(zip(seen_at, model.keys, strict=True)):
        hits[at] = np.bincount(probes[: model.goal.k].clip(max=n_probes), None, n_probes + 1)[:-1]
        n_seen = (probes < np.arange(n_probes)[:, None]).cumsum(axis=1)
        last[at] = keys[(n_seen < model.n_results).sum(axis=1).clip(max=len(keys) - 1)]
    of_lists = np.take_along_axis(squares, order, 1).clip(min=0)
    floor = max(FLOOR_SHARE * float(np.median(of_lists[:, 0])), 1e-12)
    distances = np.stack(np.broadcast_arrays(of_lists, of_lists[:, :1], last), axis=-1)
    return _Probes(np.log(distances + floor), before, sizes[order], hits, floor)


def _poisson_slopes(features: np.ndarray, counts: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """Return the slopes of the logarithm of `counts / exposures`, by damped Newton steps."""
    design = np.column_stack([features - features.mean(axis=0), np.ones(len(counts))])
    ridge = RIDGE * np.append(np.ones(features.shape[1]), 0)
    weights = np.append(np.zeros(features.shape[1]), np.log(counts.sum() / exposures.sum()))
    for _ in range(NEWTON_STEPS):
        means = exposures * np.exp(design @ weights)
        gradient = design.T @ (counts - means) - ridge * weights
        step = np.linalg.solve((design.T * means) @ design + np.diag(ridge), gradient)
        weights += step / max(1, np.abs(design @ step).max() / 4)
    return weights[:-1]
