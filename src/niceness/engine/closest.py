"""The very nearest rows among those that a shortlist admits."""

from collections.abc import Callable
from functools import partial

import numpy as np

from niceness.engine.neighbors import Neighbors, nearest_in_strip, settle
from niceness.engine.shortlist import Candidates, Shortlist
from niceness.engine.space import float32_above
from niceness.engine.strips import RowValues, joined, map_strips, once_per_kind
from niceness.engine.tiles import Runner, Tile

# The width of a shortlist that is to yield a single nearest row.
CLOSEST_WIDTH = 4


def closest(
    runner: Runner, shortlist: Shortlist, candidates: Candidates, queries: np.ndarray
) -> RowValues:
    """Each query's nearest eligible `member` (the first of a tie, -1 if none) and its `key`."""
    # Only the lowest few can win, so the rest serve as a limit and need no exact key.
    space = shortlist.space
    best = np.take_along_axis(candidates.members, candidates.lows.argmin(axis=1)[:, None], axis=1)
    rivals = candidates.lows < float32_above(space.keys_to(queries, best))
    members = np.where(rivals, candidates.members, -1)
    found = _first_of_tie(settle(space, queries, members, candidates.limits).first(1))
    unsure = (found["member"] < 0) & np.isfinite(candidates.limits)
    if unsure.any():
        visit = partial(_closest_in_strip, shortlist)
        for name, values in _mended(runner, shortlist, queries[unsure], visit).items():
            found[name][unsure] = values
    return found


def _mended(
    runner: Runner, shortlist: Shortlist, rows: np.ndarray, visit: Callable[[Tile], RowValues]
) -> RowValues:
    def from_strips(rows: np.ndarray) -> RowValues:
        return joined(map_strips(runner, [shortlist.space], rows, visit, "Settling ties"))

    return once_per_kind(from_strips, rows, [shortlist.space], shortlist.labels)


def _closest_in_strip(shortlist: Shortlist, strip: Tile) -> RowValues:
    found = nearest_in_strip(strip, shortlist.space, 1, shortlist.among, shortlist.labels)
    return _first_of_tie(found)


def _first_of_tie(found: Neighbors) -> RowValues:
    members = np.where(found.members >= 0, found.members, found.members[:, :1])
    return {"member": members.min(axis=1), "key": found.keys[:, 0].copy()}


def least(
    runner: Runner, shortlist: Shortlist, candidates: Candidates, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `count` nearest eligible rows and their keys, padded with -1 and infinity."""
    keys = shortlist.space.keys_to(queries, candidates.members)
    members, keys = best_first(candidates.members, keys, count)
    unsure = np.isfinite(candidates.limits) & (keys[:, -1] >= candidates.limits)
    if unsure.any():
        visit = partial(_least_in_strip, shortlist, count)
        mended = _mended(runner, shortlist, queries[unsure], visit)
        members[unsure], keys[unsure] = mended["members"], mended["keys"]
    return members, keys


def _least_in_strip(shortlist: Shortlist, count: int, strip: Tile) -> RowValues:
    found = nearest_in_strip(strip, shortlist.space, count, shortlist.among, shortlist.labels)
    members, keys = best_first(found.members, found.keys, count)
    return {"members": members, "keys": keys}


def best_first(members: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` lowest keys of each line, with their members. The first row wins a tie."""
    order = np.lexsort((members, keys))[:, :count]
    return np.take_along_axis(members, order, 1), np.take_along_axis(keys, order, 1)
