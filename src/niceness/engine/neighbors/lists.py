"""Lists of exact nearest neighbours that keep every tie, made from a shortlist or a row block."""

from dataclasses import dataclass

import numpy as np

from niceness.engine.neighbors.shortlist import LabelFilter, Shortlist
from niceness.engine.passes.tiles import Tile
from niceness.engine.spaces.base import Space, float32_above, largest_tied_key, tie_group_starts


@dataclass(frozen=True)
class Ranks:
    """The ranks of some rows as seen from a query. A tie spans `closer + 1` to `closer + tied`."""

    closer: np.ndarray  # how many rows are strictly closer
    tied: np.ndarray  # how many are exactly as far, the row itself included

    def __getitem__(self, index: int | slice | np.ndarray | tuple) -> "Ranks":
        return Ranks(self.closer[index], self.tied[index])


@dataclass(frozen=True)
class NeighborLists:
    """Arrays of shape (n_queries, width), nearest first, padded with -1 and an infinite key."""

    members: np.ndarray  # the neighbours' row numbers
    keys: np.ndarray
    ranks: Ranks
    counts: np.ndarray | int = 1  # how many rows each member stands for; see `ranks.collapsed`

    def __getitem__(self, queries: np.ndarray | slice) -> "NeighborLists":
        return NeighborLists(self.members[queries], self.keys[queries], self.ranks[queries])

    def shares(self, k: int) -> np.ndarray:
        """Return how many of the `k` nearest each member makes up, if ties are broken at random."""
        probabilities = np.clip((k - self.ranks.closer) / self.ranks.tied, 0, 1)
        counts = self.members >= 0 if isinstance(self.counts, int) else self.counts
        return np.multiply(probabilities, counts, out=probabilities)

    def first(self, k: int) -> "NeighborLists":
        """Return the `k` nearest, and all that tie with the last of them."""
        kept = (self.ranks.closer < k) & (self.members >= 0)
        width = max(1, kept.sum(axis=1).max(initial=0))
        members, keys = np.where(kept, self.members, -1), np.where(kept, self.keys, np.inf)
        return NeighborLists(members[:, :width], keys[:, :width], self.ranks[:, :width])


def shortlist_width(k: int) -> int:
    """Return `k` plus a heuristic margin, so that few lists overflow from rounding or ties."""
    return k + max(6, k // 2)


def ranks_of_runs(is_start: np.ndarray) -> Ranks:
    """Return the start and length of the run that each entry is in, along the last axis.

    >>> ranks_of_runs(np.array([True, True, False]))
    Ranks(closer=array([0, 1, 1], dtype=int32), tied=array([1, 2, 2], dtype=int32))
    """
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=is_start.size).astype(np.int32)
    return Ranks(
        np.repeat((starts % is_start.shape[-1]).astype(np.int32), lengths).reshape(is_start.shape),
        np.repeat(lengths, lengths).reshape(is_start.shape),
    )


def sort_neighbors(space: Space, rows: np.ndarray, members: np.ndarray) -> NeighborLists:
    """Sort each row's `members` by their exact keys, and rank them among themselves."""
    keys = space.keys_to(rows, members)
    order = np.argsort(keys, axis=1, kind="stable")  # fast on keys that are nearly in order
    order += np.arange(len(keys))[:, None] * keys.shape[1]  # `take_along_axis` is far slower
    members, keys = members.take(order), keys.take(order)
    return NeighborLists(members, keys, ranks_of_runs(tie_group_starts(keys)))


def refine_candidates(
    space: Space, rows: np.ndarray, members: np.ndarray, limits: np.ndarray
) -> NeighborLists:
    """Return the candidates whose ranks are final: no unlisted row can beat or tie with them."""
    near = sort_neighbors(space, rows, members)
    last_tied = np.take_along_axis(near.keys, near.ranks.closer + near.ranks.tied - 1, axis=1)
    is_final = largest_tied_key(last_tied) < limits[:, None]
    members, keys = np.where(is_final, near.members, -1), np.where(is_final, near.keys, np.inf)
    return NeighborLists(members, keys, near.ranks)


def nearest_in_block(
    block: Tile,
    space: Space,
    k: int,
    label_filter: LabelFilter = LabelFilter.ALL,
    labels: np.ndarray | None = None,
) -> NeighborLists:
    """Return the `k` nearest of each row of a row block, with any number of ties."""
    any_k = Shortlist(space, len(block.rows), k, label_filter, labels).of_tile(block).members
    limits = float32_above(space.keys_to(block.rows, any_k).max(axis=1))
    is_candidate = block.estimates[space].low < limits[:, None]
    if labels is not None:
        is_same_label = labels == labels[block.rows, None]
        is_candidate &= is_same_label if label_filter == LabelFilter.OWN_LABEL else ~is_same_label
    return sort_neighbors(space, block.rows, _true_columns(is_candidate)).first(k)


def _true_columns(mask: np.ndarray) -> np.ndarray:
    """Return the columns at which each row of `mask` is true, padded with -1."""
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    counts = np.bincount(rows, minlength=len(mask))
    members = np.full((len(mask), max(1, counts.max())), -1, np.int32)
    members[np.arange(members.shape[1]) < counts[:, None]] = columns
    return members
