"""kBET (Büttner et al. 2019): Pearson's test of the batches among each row's neighbours."""

import numpy as np
from scipy.special import chdtrc

from niceness.base.jit import kernel

# These are scib-metrics' settings: the level, the smallest label, and limits on the neighbours.
ALPHA, MIN_LABEL_ROWS = 0.05, 10
MIN_NEIGHBORS, MAX_NEIGHBORS = 10, 70


def kbet_neighbors(sizes: np.ndarray) -> int:
    """Return the neighbours to test in a label with batches of these sizes, or 0 for no test."""
    if len(sizes) < 2 or sizes.sum() < MIN_LABEL_ROWS:
        return 0
    return int(min(np.clip(sizes.mean() // 4, MIN_NEIGHBORS, MAX_NEIGHBORS), sizes.sum() - 1))


def kbet_p_values(lists: np.ndarray, rows: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Test each of these rows, together with its neighbours, against the shares of all rows."""
    sizes = np.bincount(batches)
    k = kbet_neighbors(sizes)
    expected, statistics = (k + 1) * sizes / len(batches), np.empty(len(rows))
    _chi_squares(lists, rows, k, batches, expected, np.zeros(len(sizes), np.int32), statistics)
    return chdtrc(len(sizes) - 1, statistics.clip(min=0))


@kernel
def _chi_squares(
    lists: np.ndarray,
    rows: np.ndarray,
    k: int,
    batches: np.ndarray,
    expected: np.ndarray,
    counts: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """Write the sum of `observed**2 / expected`, less the total, which is Pearson's statistic."""
    for at, row in enumerate(rows):
        total = 0.0
        for rank in range(k + 1):
            batch = batches[lists[at, rank] if rank < k else row]
            total += (2 * counts[batch] + 1) / expected[batch]
            counts[batch] += 1
        statistics[at] = total - (k + 1)
        for rank in range(k + 1):
            counts[batches[lists[at, rank] if rank < k else row]] = 0
