"""How well each batch of one label is mixed with the label's other batches.

Take the edges of the neighbour graph that start or end in a batch. If the batch is mixed, each
other batch has its share of the label at their other ends. The batch's *overlap* is how much of
those shares it reaches, and its mixing is that overlap over the mean overlap after the batches are
shuffled. A plain count of neighbours from other batches would miss two sets of batches that each
mix only among themselves. Edges count both ways because the less noisy of two batches supplies
most of the neighbours of both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from niceness.checking.batches.counts import MIN_ROWS, leave_one_out, neighbor_counts

# A convention: a batch below this is not mixed. It lies above one half, which is what two equal
# sets of batches approach when each is mixed within itself and they never meet.
MIN_MIXING = 0.6
N_SHUFFLES = 30


@dataclass(frozen=True)
class LabelMixing:
    """The mixing of one label. The arrays of batches hold NaN or False for any that is small."""

    by_batch: np.ndarray
    is_unmixed: np.ndarray
    jackknife: np.ndarray  # the label's mixing, and then its value without each fold
    # The most that it changes for each share of neighbours that is wrong. A wrong neighbour changes
    # the edges of three batches: its row's, its own, and the true neighbour's.
    sensitivity: float


def can_mix(sizes: np.ndarray) -> bool:
    """Return whether a label with batches of these sizes has two that can be judged."""
    return int(np.count_nonzero(sizes >= MIN_ROWS)) >= 2


def expected_crossings(sizes: np.ndarray) -> np.ndarray:
    """Return the share of all neighbours that would lead from each judged batch to another."""
    shares = sizes / sizes.sum()
    return np.where(sizes >= MIN_ROWS, shares * (1 - shares), 0)


def label_mixing(
    lists: np.ndarray, batches: np.ndarray, folds: np.ndarray, k: int, alpha: float, seed: int
) -> LabelMixing:
    """Judge each batch by a permutation test at the level `alpha`. The lists stay in the label."""
    sizes, generator = np.bincount(batches), np.random.default_rng([seed, 17])
    lists = np.ascontiguousarray(lists[:, :k])
    observed = leave_one_out(neighbor_counts(lists, batches, k, folds))
    shuffled = np.concatenate(
        [neighbor_counts(lists, generator.permutation(batches), k) for _ in range(N_SHUFFLES)]
    )
    by_chance = _overlaps(shuffled, sizes).mean(axis=0).clip(min=1e-9)
    values, weights = _overlaps(observed, sizes) / by_chance, expected_crossings(sizes)
    is_judged = sizes >= MIN_ROWS
    return LabelMixing(
        np.where(is_judged, values[0].clip(max=1), np.nan),
        _unmixed(observed[0], shuffled, sizes, alpha),
        np.average(values, axis=1, weights=weights).clip(max=1),
        3 / (weights.sum() * by_chance[is_judged].min()),
    )


def _overlaps(tables: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each batch's overlap in each of these tables."""
    expected = sizes / (sizes.sum() - 1)
    overlaps = np.empty(tables.shape[:2])
    for table, of_table in zip(tables, overlaps, strict=True):
        edges = table + table.T
        reached = np.minimum(edges / edges.sum(axis=1, keepdims=True).clip(min=1), expected)
        of_table[:] = (reached.sum(axis=1) - reached.diagonal()) / (expected.sum() - expected)
    return overlaps


def _unmixed(
    observed: np.ndarray, shuffled: np.ndarray, sizes: np.ndarray, alpha: float
) -> np.ndarray:
    """Mark the least mixed batch, and test the others again without it, until they are mixed.

    One batch that lies apart lowers the overlap of all the others, and they are not at fault.
    """
    left, is_judged = np.arange(len(sizes)), sizes >= MIN_ROWS
    is_unmixed = np.zeros(len(sizes), bool)
    critical = -stdtrit(N_SHUFFLES - 1, alpha) * np.sqrt(1 + 1 / N_SHUFFLES)
    while len(left) > 1:
        (overlap,) = _overlaps(observed[np.ix_(left, left)][None], sizes[left])
        null = _overlaps(shuffled[:, left[:, None], left], sizes[left])
        mean, deviation = null.mean(axis=0), null.std(axis=0, ddof=1)
        limit = np.minimum(MIN_MIXING * mean, mean - critical * deviation)
        low = np.flatnonzero(is_judged[left] & (overlap < limit))
        if not len(low):
            return is_unmixed
        # With hundreds of batches, a tenth go at a time.
        worst = low[np.argsort(overlap[low] / mean[low])[: max(1, len(left) // 10)]]
        is_unmixed[left[worst]] = True
        left = np.delete(left, worst)
    is_unmixed[left] = is_judged[left]  # the last one is mixed with none of the others
    return is_unmixed
