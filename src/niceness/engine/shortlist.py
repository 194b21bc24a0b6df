"""The reduction that keeps, for each query, the rows with the lowest estimated keys."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from niceness.base.jit import kernel
from niceness.engine.lanes import LANES, below, below_each, differs, lowest_bit
from niceness.engine.space import Space
from niceness.engine.tiles import Tile


class Among(IntEnum):
    ALL = 0
    OTHER_LABELS = 1
    OWN_LABEL = 2


@dataclass(frozen=True)
class Candidates:
    """A line per query. No row left off a line has an exact key below that line's limit."""

    lows: np.ndarray  # a max-heap while it is filled
    members: np.ndarray  # -1 where there is none
    limits: np.ndarray

    def __getitem__(self, queries: np.ndarray) -> "Candidates":
        return Candidates(self.lows[queries], self.members[queries], self.limits[queries])


@dataclass(frozen=True, eq=False)
class Shortlist:
    space: Space
    n_queries: int
    width: int
    among: Among = Among.ALL
    labels: np.ndarray | None = None

    @property
    def spaces(self) -> tuple[Space]:
        return (self.space,)

    def start(self) -> Candidates:
        shape = (self.n_queries, self.width)
        return Candidates(
            np.full(shape, np.inf, np.float32),
            np.full(shape, -1, np.int32),
            np.full(self.n_queries, np.inf, np.float32),
        )

    def absorb(self, totals: Candidates, tile: Tile) -> None:
        low = tile.estimates[self.space].low
        if self.labels is None:
            row_labels = column_labels = np.empty(0, np.int32)
        else:
            row_labels = self.labels[tile.rows]
            column_labels = self.labels[tile.first_column :][: low.shape[1]]
        _offer(
            low,
            (tile.first_query, tile.first_column, tile.mirrored),
            (int(self.among), row_labels, column_labels),
            totals.lows,
            totals.members,
            totals.limits,
        )

    def merge(self, left: Candidates, right: Candidates) -> Candidates:
        _absorb_heaps(right.lows, right.members, left.lows, left.members, left.limits)
        return left


@kernel
def _replace_worst(
    lows: np.ndarray, members: np.ndarray, query: int, low: float, member: int
) -> float:
    """Puts `member` in the query's heap and returns the heap's new worst key."""
    place, width = 0, lows.shape[1]
    while 2 * place + 1 < width:
        child = 2 * place + 1
        if child + 1 < width:
            child += lows[query, child + 1] > lows[query, child]
        if lows[query, child] <= low:
            break
        lows[query, place], members[query, place] = lows[query, child], members[query, child]
        place = child
    lows[query, place], members[query, place] = low, member
    return lows[query, 0]


@kernel
def _offer(
    low: np.ndarray,
    position: tuple[int, int, bool],
    label_rule: tuple[int, np.ndarray, np.ndarray],
    lows: np.ndarray,
    members: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Updates `lows`, `members` and `limits` for the tile's rows and, if mirrored, its columns."""
    first_query, first_column, mirrored = position
    among, row_labels, column_labels = label_rule
    column_limits = limits[first_column:]
    for r in range(len(low)):
        line, query = low[r], first_query + r
        for start in range(0, len(line), LANES):
            for_row = below(line, start, limits[query])
            for_columns = below_each(line, start, column_limits) if mirrored else 0
            if among != Among.ALL:
                others = differs(column_labels, start, row_labels[r])
                allowed = others if among == Among.OTHER_LABELS else ~others
                for_row &= allowed
                for_columns &= allowed
            while for_row:
                c = start + lowest_bit(for_row)
                for_row &= for_row - 1
                if line[c] < limits[query]:
                    limits[query] = _replace_worst(lows, members, query, line[c], first_column + c)
            while for_columns:
                c = start + lowest_bit(for_columns)
                for_columns &= for_columns - 1
                column_limits[c] = _replace_worst(lows, members, first_column + c, line[c], query)


@kernel
def _absorb_heaps(
    new_lows: np.ndarray,
    new_members: np.ndarray,
    lows: np.ndarray,
    members: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Updates `lows`, `members` and `limits`."""
    for query in range(len(lows)):
        for place in range(lows.shape[1]):
            low, member = new_lows[query, place], np.int64(new_members[query, place])
            if low < limits[query]:
                limits[query] = _replace_worst(lows, members, query, low, member)
