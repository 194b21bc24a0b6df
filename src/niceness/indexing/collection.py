"""The rows that an index holds, as they come and go.

Each row has a *serial* number, in order of arrival. The first shelf is packed and never written to.
On the second, each list has room to spare, and moves to twice the room when it is full. Nothing
that an earlier `View` can reach is overwritten, so searches need no lock.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from niceness.data.id_lookup import whole_id
from niceness.data.memory import mapping_of
from niceness.indexing.coder import Coder
from niceness.indexing.names import as_text
from niceness.indexing.shelf import Shelf, blank_shelf, packed_shelf, runs_of, slots_in

MOST_ROWS = 2**31 - 1
GONE = -1


class View(NamedTuple):
    """One whole state."""

    shelves: tuple[Shelf, Shelf]
    table: np.ndarray | None  # of ids, by serial; None if they are the serials
    n_serials: int
    removed: np.ndarray  # serials, ascending

    @property
    def n_rows(self) -> int:
        return self.n_serials - len(self.removed)

    @property
    def serials(self) -> np.ndarray:
        return np.delete(np.arange(self.n_serials), self.removed)


@dataclass
class _Whereabouts:
    slots: np.ndarray
    lists: np.ndarray


class Collection:
    """Its methods need the caller's lock, and its `view` does not."""

    def __init__(
        self, coder: Coder, packed: Shelf, table: np.ndarray | None, are_text: bool
    ) -> None:
        self.coder, self.are_text, self.n_packed = coder, are_text, len(packed.tails)
        self._added = blank_shelf(0, coder, 4, runs_of(np.zeros(coder.n_lists, int)))
        self._ends, self._n_taken = np.zeros(coder.n_lists, int), 0  # of the second shelf's rooms
        if table is not None and table.dtype != object and _counts_from(0, table):
            table = None
        shelves = (packed.frozen(), self._added.frozen())
        self.view = View(shelves, table, self.n_packed, np.zeros(0, int))

    def serials_of(self, ids: np.ndarray) -> np.ndarray:
        """`GONE` for an id that names no row. 7, 7.0 and "7" are one id."""
        if self.view.table is None and ids.dtype.kind in "iu":
            serials = np.where((ids >= 0) & (ids < self.view.n_serials), ids.astype(int), GONE)
        else:
            known, names = self._serial_by_id, ids.tolist()
            if self.are_text:
                names = [as_text(name) for name in names]
            elif ids.dtype.kind == "U":
                names = [whole_id(name, -(2**63), 2**64) for name in names]
            serials = np.array([known.get(name, GONE) for name in names], int)
        is_known = serials >= 0
        serials[is_known] = np.where(
            self._where.slots[serials[is_known]] >= 0, serials[is_known], GONE
        )
        return serials

    def only(self, serials: np.ndarray) -> View:
        """With just these distinct, live rows to be found."""
        packed, added = (
            shelf.only(self._where.slots[some], self._where.lists[some])
            for shelf, some in zip(self.view.shelves, self._by_shelf(serials), strict=True)
        )
        return self.view._replace(shelves=(packed.frozen(), added.frozen()))

    def remove(self, serials: np.ndarray) -> None:
        view, where, serials = self.view, self._where, np.sort(serials)
        packed, added = (
            shelf.flipped(where.slots[some], where.lists[some], -1).frozen()
            for shelf, some in zip(view.shelves, self._by_shelf(serials), strict=True)
        )
        removed = np.insert(view.removed, view.removed.searchsorted(serials), serials)
        where.slots[serials] = GONE
        self.view = view._replace(shelves=(packed, added), removed=removed)

    def add(self, records: np.ndarray, lists: np.ndarray, ids: np.ndarray) -> None:
        view, where, size = self.view, self._where, self.coder.record_bytes
        new = view.n_serials + np.arange(len(lists))
        table, old = self._table_with(ids), view.shelves[1]
        where.slots, where.lists = (
            _extended(where.slots, new, GONE),
            _extended(where.lists, new, lists),
        )

        counts = np.bincount(lists, None, len(old.runs))
        is_full = old.runs[:, 1] + counts > self._ends
        leaving = slots_in(old.runs[is_full])
        leaving = leaving[old.holds(leaving)]
        serials = np.append(old.serials(leaving, size), new)
        records = np.vstack([old.records(leaving, size), records])
        shelf = self._with_rooms(is_full, 2 * (old.runs[:, 2] + counts)[is_full])

        order = np.argsort(where.lists[serials], kind="stable")
        serials, stops = serials[order], shelf.runs[:, 1].copy()
        shelf.runs[:, 1] += np.bincount(where.lists[serials], None, len(stops))
        slots = slots_in(np.column_stack([stops, shelf.runs[:, 1]]))
        shelf.write(slots, records[order], serials)
        added = shelf.flipped(slots, where.lists[serials], 1).frozen()
        where.slots[serials] = slots
        if "_serial_by_id" in vars(self):
            self._serial_by_id.update(zip(ids.tolist(), new.tolist(), strict=True))
        self.view = View((view.shelves[0], added), table, view.n_serials + len(new), view.removed)

    @property
    def is_untidy(self) -> bool:
        """Packing then costs no more than the changes did."""
        view = self.view
        return max(view.n_serials - self.n_packed, 2 * len(view.removed)) > max(self.n_packed, 4096)

    def packed(self) -> "Collection":
        """The same rows in the same order, with no gaps."""
        view, size = self.view, self.coder.record_bytes
        if view.n_rows == view.n_serials == self.n_packed:
            return self
        serials = view.serials

        def fetch(places: np.ndarray) -> np.ndarray:
            records, some = np.empty((len(places), size), np.uint8), serials[places]
            for shelf, is_on in zip(
                view.shelves, (some < self.n_packed, some >= self.n_packed), strict=True
            ):
                records[is_on] = shelf.records(self._where.slots[some[is_on]], size)
            return records

        on_disk = mapping_of(view.shelves[0].tails) is not None
        shelf = packed_shelf(fetch, self._where.lists[serials], self.coder, on_disk)
        table = serials if view.table is None else view.table[serials]
        return Collection(self.coder, shelf, table, self.are_text)

    def _by_shelf(self, serials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return serials[serials < self.n_packed], serials[serials >= self.n_packed]

    def _with_rooms(self, is_moving: np.ndarray, sizes: np.ndarray) -> Shelf:
        """The second shelf, writable, with an empty run in a new room for each of those lists."""
        old, rooms = self.view.shelves[1], runs_of(sizes) + self._n_taken
        runs = old.runs.copy()
        runs[is_moving] = rooms[:, :1] * [1, 1, 0]
        self._ends[is_moving], self._n_taken = rooms[:, 1], self._n_taken + sizes.sum()
        if self._n_taken > len(old.tails):
            self._added = larger = blank_shelf(2 * self._n_taken, self.coder, 4, runs)
            larger.blocks[: len(old.blocks)], larger.tails[: len(old.tails)] = old.blocks, old.tails
        live = np.pad(old.live, (0, len(self._added.live) - len(old.live)))
        return self._added._replace(runs=runs, live=live)

    def _table_with(self, ids: np.ndarray) -> np.ndarray | None:
        table, first = self.view.table, self.view.n_serials
        if table is None and ids.dtype != object and _counts_from(first, ids):
            return None
        table = np.arange(first) if table is None else table
        kind: Any = object if object in (table.dtype, ids.dtype) else np.int64
        return _extended(table.astype(kind, copy=False), first + np.arange(len(ids)), ids)

    @cached_property
    def _where(self) -> _Whereabouts:
        """By serial. It is first needed before any change, when all rows are on the first shelf."""
        packed, slots = self.view.shelves[0], np.arange(self.n_packed)
        where = _Whereabouts(np.empty(self.n_packed, int), np.empty(self.n_packed, np.int32))
        serials = packed.serials(slots, self.coder.record_bytes)
        where.slots[serials] = slots
        where.lists[serials] = np.repeat(np.arange(len(packed.runs)), packed.runs[:, 2])
        return where

    @cached_property
    def _serial_by_id(self) -> dict[Any, int]:
        """An id that was removed and added again has its latest serial."""
        table, serials = self.view.table, range(self.view.n_serials)
        return dict(zip(serials if table is None else table.tolist(), serials, strict=False))


def _counts_from(first: int, ids: np.ndarray) -> bool:
    return np.array_equal(ids, first + np.arange(len(ids)))


def _extended(array: np.ndarray, places: np.ndarray, values: Any) -> np.ndarray:
    """Writes beyond the part in use, in a copy of twice the size if there is no room."""
    if places[-1] >= len(array):
        array = np.concatenate([array, np.zeros(places[-1] + 1, array.dtype)])
    array[places] = values
    return array
