"""The greedy maximal independent set: in order of rank, keep a row unless it is near a kept one.

Pairs are arrays of shape (2, n_pairs) that hold row numbers.
"""

import numpy as np

from niceness.base.jit import kernel
from niceness.checking.duplicates.near import NearDuplicates
from niceness.checking.neighbors import KnnGraph
from niceness.data.blocks import spans
from niceness.engine.passes.tiles import TILE_SIZE
from niceness.engine.spaces.base import float32_above, largest_tied_key


def choose_keepers(pairs: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return each row's keeper. Of several kept rows, it is the one in the earliest pair."""
    keepers = np.full(len(ranks), -1)
    _drop_in_order(*_in_order(pairs, ranks), keepers)
    return keepers


def deciding_pairs(
    duplicates: NearDuplicates, graph: KnnGraph, ranks: np.ndarray, leaders: np.ndarray
) -> np.ndarray:
    """Return enough pairs of near duplicates for `choose_keepers` to choose as if it had all.

    `leaders` has the best ranked of each row's identical rows, and only those are paired. A pair is
    missing from the lists only if both rows have more near duplicates than a list holds. Such rows
    are compared with those of them that are kept, so a large group takes no quadratic memory.
    """
    rows = np.flatnonzero(leaders == np.arange(len(leaders)))
    listed = _in_order(_listed_pairs(duplicates, graph, rows, leaders), ranks)
    overflowing = rows[graph.keys[rows, -1] <= largest_tied_key(duplicates.thresholds[rows])]
    overflowing = overflowing[ranks[overflowing].argsort()]
    found, keepers, start = [listed], np.full(len(ranks), -1), 0
    listed_ranks = ranks[listed[1]]
    for span in spans(len(overflowing), TILE_SIZE):
        block, before = overflowing[span], overflowing[: span.start]
        with_kept = _near_pairs(duplicates, before[keepers[before] < 0], block)
        free = np.setdiff1d(block, with_kept[1])
        stop = int(listed_ranks.searchsorted(ranks[block[-1]], "right"))
        pairs = [listed[:, start:stop], with_kept, _near_pairs(duplicates, free, free, ranks)]
        _drop_in_order(*_in_order(np.hstack(pairs), ranks), keepers)
        dropped, start = block[keepers[block] >= 0], stop
        found.append(np.array([keepers[dropped], dropped]))
    return np.hstack(found)


def _listed_pairs(
    duplicates: NearDuplicates, graph: KnnGraph, rows: np.ndarray, leaders: np.ndarray
) -> np.ndarray:
    """Return these rows' pairs with their listed near duplicates, nearest first."""
    neighbors, keys = leaders[graph.indices[rows]], graph.keys[rows]
    at, places = np.nonzero(duplicates.are_near(rows[:, None], neighbors, keys))
    pairs = np.array([rows[at], neighbors[at, places]])[:, keys[at, places].argsort(kind="stable")]
    # Without the triangle inequality, the thresholds may not span a group of many copies.
    pairs = np.hstack([pairs, [rows, leaders[duplicates.representatives[rows]]]])
    return pairs[:, pairs[0] != pairs[1]]


def _near_pairs(
    duplicates: NearDuplicates, left: np.ndarray, right: np.ndarray, ranks: np.ndarray | None = None
) -> np.ndarray:
    """Return the near pairs of a left and a right row; with `ranks`, if the left is the better."""
    space, found = duplicates.space, [np.empty((2, 0), int)]
    if not len(right):
        return found[0]
    columns, limits = space.column_operand(right), float32_above(duplicates.thresholds[right])
    for rows in (left[span] for span in spans(len(left), TILE_SIZE)):
        tile = np.empty((len(rows), len(right)), np.float32)
        may_be_near = space.estimate(space.row_operand(rows), columns, tile).low < limits
        if ranks is not None:
            may_be_near &= ranks[rows, None] < ranks[right]
        at, places = np.nonzero(may_be_near)
        if len(at):
            pairs = np.array([rows[at], right[places]])
            found.append(pairs[:, duplicates.are_near(pairs[0], pairs[1], space.exact(*pairs))])
    return np.hstack(found)


def _in_order(pairs: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the pairs with the better row on top, sorted by the rank of the other."""
    pairs = np.where(ranks[pairs[0]] < ranks[pairs[1]], pairs, pairs[::-1])
    return np.ascontiguousarray(pairs[:, ranks[pairs[1]].argsort(kind="stable")], np.int64)


@kernel
def _drop_in_order(better: np.ndarray, worse: np.ndarray, keepers: np.ndarray) -> None:
    """Write to `keepers` the better row of each pair whose rows are both still kept."""
    for pair in range(len(better)):
        if keepers[better[pair]] < 0 and keepers[worse[pair]] < 0:
            keepers[worse[pair]] = better[pair]
