"""Exact nearest neighbours in the first `n` columns, for several `n` in one pass.

A squared distance in `n + 1` columns is that in `n` plus one term, so all the searches together
cost little more than the widest. Distances are float32 sums of squared differences.
"""

import numpy as np

from niceness.base.executor import ThreadExecutor
from niceness.base.jit import estimating_kernel, inlined
from niceness.data.blocks import spans

# Heuristics: a tile of this many rows stays in cache while a job's queries are compared with it.
TILE_ROWS, JOB_QUERIES = 512, 64
# Distances are compared with the k-th so far in runs of this many, and most runs are skipped.
RUN = 64


def nested_neighbors(
    scores: np.ndarray, queries: np.ndarray, sizes: np.ndarray, k: int
) -> np.ndarray:
    """Return the `k` other rows nearest to each of the rows `queries`, in `sizes[i]` columns.

    The shape is (queries, sizes, k). `sizes` ascend, and the lower row number wins a tie.
    """
    n_rows, width = len(scores), int(sizes[-1])
    padded = np.full((n_rows + -n_rows % TILE_ROWS, width), np.inf, np.float32)
    padded[:n_rows] = scores[:, :width]
    tiles = np.ascontiguousarray(padded.reshape(-1, TILE_ROWS, width).transpose(0, 2, 1))
    found = np.zeros((len(queries), len(sizes), k), np.int32)

    def search(span: slice) -> None:
        rows, distances = queries[span].astype(np.int64), np.empty(TILE_ROWS, np.float32)
        nearest = np.full(found[span].shape, np.inf, np.float32)
        _search(tiles, padded[rows], rows, sizes.astype(np.int64), distances, nearest, found[span])

    ThreadExecutor().map(search, spans(len(queries), JOB_QUERIES), "Finding neighbours")
    return found


@estimating_kernel
def _search(
    tiles: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` with row numbers, and `nearest` with their squared distances in order."""
    k = nearest.shape[2]
    for t in range(len(tiles)):
        first = t * TILE_ROWS
        for q in range(len(points)):
            for j in range(TILE_ROWS):
                distances[j] = 0
            if first <= rows[q] < first + TILE_ROWS:
                distances[rows[q] - first] = np.inf
            for s in range(len(sizes)):
                _add_columns(distances, tiles[t], points[q], sizes[s - 1] if s else 0, sizes[s])
                if not _count_below(distances, TILE_ROWS, nearest[q, s, k - 1]):
                    continue
                for start in range(0, TILE_ROWS, RUN):
                    run = distances[start : start + RUN]
                    if _count_below(run, RUN, nearest[q, s, k - 1]):
                        _insert(run, first + start, nearest[q, s], found[q, s])


@inlined
def _add_columns(
    distances: np.ndarray, tile: np.ndarray, point: np.ndarray, start: int, stop: int
) -> None:
    for c in range(start, stop):
        column, value = tile[c], point[c]
        for j in range(TILE_ROWS):
            gap = column[j] - value
            distances[j] += gap * gap


@inlined
def _count_below(values: np.ndarray, length: int, limit: float) -> int:
    count = np.int32(0)
    for j in range(length):
        count = np.int32(count + np.int32(values[j] < limit))
    return count  # type: ignore[return-value]


@inlined
def _insert(run: np.ndarray, first: int, nearest: np.ndarray, found: np.ndarray) -> None:
    """Insert those of the distances that are below the last into the sorted list."""
    for j in range(RUN):
        at = len(nearest) - 1
        if run[j] < nearest[at]:
            while at and run[j] < nearest[at - 1]:
                nearest[at], found[at] = nearest[at - 1], found[at - 1]
                at -= 1
            nearest[at], found[at] = run[j], first + j
