"""Hundreds of neighbours and ranks from each full row of distances, without sorting the row.

Quickselect finds the neighbours. The rows to be ranked, the *targets*, are sorted by their lower
bounds, and a look-up table of equal-width buckets places every other key among them in a few steps.
Only a key and a target whose bounds overlap are compared in float64.
"""

from dataclasses import dataclass

import numpy as np
from numpy import float32, int32, uint32, uint64

from niceness.base.jit import inlined, kernel
from niceness.engine.heap import key_of, keys_of, make_entry, members_of
from niceness.engine.neighbors.lists import NeighborLists, Ranks, sort_neighbors
from niceness.engine.passes.tiles import Tile
from niceness.engine.ranks.sorting import SortedRows
from niceness.engine.simd import SIMD_WIDTH, bit_count, lowest_bit, mask_below, prefer_wide_vectors
from niceness.engine.spaces.base import (
    BoundArrays,
    Space,
    float32_above,
    largest_tied_key,
    upper_bound,
)

# With this many buckets for each target, few buckets hold more than one (a heuristic).
BUCKETS_PER_TARGET = 6
# Ties can make every key overlap every target. Beyond this many overlaps for each key, it is
# faster to sort the rows (a heuristic).
MAX_OVERLAPS_PER_KEY = 0.25
PADDING = 0x7FC00000_FFFFFFFF  # a heap's entry whose key is NaN and whose row is -1; it sorts last


@dataclass(frozen=True)
class LongLists:
    """Answers as `SortedRows` does, for lists that are long but far shorter than a row."""

    block: Tile
    space: Space

    def nearest(self, k: int) -> NeighborLists:
        """Return each row's `k` nearest, and all that tie with the last of them."""
        bounds = self.block.estimates[self.space]
        limits = float32_above(_kth_upper_bounds(bounds.arrays, k).astype(float))
        entries = np.full((len(limits), _longest_list(bounds.low, limits)), PADDING)
        _list_below(bounds.low, limits, entries)
        entries.sort(axis=1)  # SIMD makes this fast, and it leaves the exact sort little to do
        return sort_neighbors(self.space, self.block.rows, members_of(entries)).first(k)

    def ranks(self, members: np.ndarray) -> Ranks:
        """Return the exact ranks of each row's `members`. Those of padding are arbitrary."""
        bounds, width = self.block.estimates[self.space], members.shape[1]
        members, targets = members.astype(int32), np.empty(members.shape, np.int64)
        _list_targets(bounds.low, members, targets)
        targets.sort(axis=1)
        closer = np.zeros(members.shape, int32)
        overlaps = np.empty((3, int(MAX_OVERLAPS_PER_KEY * bounds.low.size)), int32)
        of_keys = [np.empty(self.space.n_rows, kind) for kind in (float32, uint32, int32)]
        of_targets = *np.empty((2, width + 1), float32), np.empty(width + 1, uint32)
        scratch = (*of_keys, *of_targets, np.empty(BUCKETS_PER_TARGET * width + 2, uint32))
        count = _count_closer(bounds.arrays, members, targets, scratch, closer, overlaps)
        if count < 0:
            return SortedRows(self.block, self.space).ranks(members)
        at, places, others = overlaps[:, :count]
        flat, rows = at * np.int64(width) + places, self.block.rows[at]
        own, theirs = self.space.exact(rows, members.take(flat)), self.space.exact(rows, others)
        is_closer = largest_tied_key(theirs) < own
        is_tied = ~is_closer & (theirs <= largest_tied_key(own))
        tied = np.ones_like(closer)
        np.add.at(closer.ravel(), flat[is_closer], int32(1))
        np.add.at(tied.ravel(), flat[is_tied], int32(1))
        return Ranks(closer, tied)


def _kth_upper_bounds(bounds: BoundArrays, k: int) -> np.ndarray:
    """Return the `k`-th lowest upper bound of each row, which its `k`-th key cannot exceed."""
    highs = np.empty(bounds[0].shape, int32)  # NumPy selects integers faster, as none is NaN
    _sortable_upper_bounds(bounds, highs)
    highs.partition(k - 1, axis=1)
    return keys_of(highs[:, k - 1].astype(np.int64) << 32)


@kernel
def _sortable_upper_bounds(bounds: BoundArrays, highs: np.ndarray) -> None:
    """Write each upper bound to `highs`, as an integer that sorts as it does."""
    prefer_wide_vectors()
    low, row_slack, column_slack = bounds
    for r in range(len(low)):
        keys, slack, out = low[r], row_slack[r], highs[r]
        for c in range(len(keys)):
            high = upper_bound(keys[c], slack + column_slack[c])
            out[c] = make_entry(high if high == high else float32(np.inf), 0) >> 32


@kernel
def _longest_list(low: np.ndarray, limits: np.ndarray) -> int:
    """Return the most keys that any row has below its limit."""
    longest = 1
    for r in range(len(low)):
        count = 0
        for start in range(0, low.shape[1], SIMD_WIDTH):
            count += bit_count(mask_below(low[r], start, limits[r]))
        longest = max(longest, count)
    return longest


@kernel
def _list_below(low: np.ndarray, limits: np.ndarray, entries: np.ndarray) -> None:
    """Write to `entries` each row's keys below its limit, packed with their columns."""
    for r in range(len(low)):
        keys, count = low[r], 0
        for start in range(0, len(keys), SIMD_WIDTH):
            mask = mask_below(keys, start, limits[r])
            while mask:
                c = start + lowest_bit(mask)
                entries[r, count] = make_entry(keys[c], c)
                mask, count = mask & (mask - 1), count + 1


@kernel
def _list_targets(low: np.ndarray, members: np.ndarray, targets: np.ndarray) -> None:
    """Write to `targets` each member's lower bound, packed with its place among the members."""
    for r in range(len(members)):
        for place, member in enumerate(members[r]):
            is_target = member >= 0 and low[r, member] < np.inf
            targets[r, place] = make_entry(low[r, member], place) if is_target else PADDING


@inlined
def _bucket(key: float32, first: float32, scale: float32, last: float32) -> uint32:
    """Return a bucket that never falls as the key rises. NaN goes in the last."""
    position = (key - first) * scale
    position = position if position < last else last
    return uint32(int32(position if position > float32(0) else float32(0)))


@kernel
def _count_closer(
    bounds: BoundArrays,
    members: np.ndarray,
    targets: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    closer: np.ndarray,
    overlaps: np.ndarray,
) -> int:
    """Write to `closer` how many keys are surely below each member's, and list the uncertain ones.

    A column of `overlaps` gets the row, the member's place and the key's column. Their number is
    returned, or -1 if they do not fit. `lows` has the sorted targets' lower bounds, `reach[t]` the
    highest upper bound before target `t`, and `table[b]` the number of targets before bucket `b`.
    """
    prefer_wide_vectors()
    (low, row_slack, column_slack), count = bounds, 0
    highs, buckets, flags, lows, reach, bins, table = scratch
    last = float32(len(table) - 1)
    for r in range(len(low)):
        keys, slack, n_targets = low[r], row_slack[r], 0
        reach[0] = np.nan
        while n_targets < targets.shape[1] and targets[r, n_targets] != PADDING:
            entry = targets[r, n_targets]
            lows[n_targets] = key_of(entry)
            high = upper_bound(lows[n_targets], slack + column_slack[members[r, uint32(entry)]])
            reach[n_targets + 1] = reach[n_targets] if reach[n_targets] > high else high
            n_targets += 1
        if not n_targets:
            continue
        lows[n_targets], first = np.nan, lows[0]
        span = max(lows[n_targets - 1] - first, float32(1e-30))
        scale = (last - float32(1)) / span
        table[:], bins[:] = 0, 0
        for target in range(n_targets):
            table[min(_bucket(lows[target], first, scale, last) + 1, len(table) - 1)] += 1
        total = uint32(0)
        for b in range(len(table)):
            total += table[b]
            table[b] = total
        for c in range(len(keys)):
            highs[c] = upper_bound(keys[c], slack + column_slack[c])
            buckets[c] = _bucket(highs[c], first, scale, last)
        # Separate loops run faster, since no store's address then waits for a chain of loads.
        for c in range(len(keys)):
            high, t = highs[c], uint64(table[buckets[c]])
            t += uint64(lows[t] <= high)  # an `if` would be mispredicted
            t += uint64(lows[t] <= high)
            while lows[t] <= high:
                t += uint64(1)
            # The key is surely below target `t` and all after it.
            buckets[c], highs[c] = t, reach[t]
        for c in range(len(keys)):
            bins[buckets[c]] += 1
        for c in range(len(keys)):
            flags[c] = -int32(highs[c] >= keys[c])
        for start in range(0, len(keys), SIMD_WIDTH):
            mask = mask_below(flags, start, int32(0))
            while mask:
                c = start + lowest_bit(mask)
                mask, u = mask & (mask - 1), np.int64(buckets[c])
                while reach[u] >= keys[c]:
                    u -= 1
                    place = uint32(targets[r, u])
                    if members[r, place] != c:
                        if count == overlaps.shape[1]:
                            return -1
                        overlaps[0, count], overlaps[1, count], overlaps[2, count] = r, place, c
                        count += 1
        total = uint32(0)
        for target in range(n_targets):
            total += bins[target]
            closer[r, uint32(targets[r, target])] = total
    return count
