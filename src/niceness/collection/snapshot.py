"""What a process holds of a collection at one moment, and bringing that up to date.

Rows have *positions*: first those of the index, and then those of the tail, by serial. A snapshot
never changes. The next one writes only to memory that it cannot reach, so searches need no lock.
"""

import sqlite3
import threading
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from niceness.collection.condition_cache import ConditionCache
from niceness.collection.database import State, begin_reading
from niceness.collection.filters import Filter, evaluate
from niceness.collection.index import InvertedFile, file_signature, index_path, read_index
from niceness.collection.rows import deleted_since, select_serials, vectors_after
from niceness.collection.segment import Segment, as_points, one_list, quantize
from niceness.data.memory import append_rows

# The tail is read again once it holds this many more deleted rows than stored ones.
MAX_EXTRA_DELETED = 1000
NO_SERIALS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Tail:
    """The rows that no index covers, as one list. The arrays have room beyond `count`."""

    center: np.ndarray
    serials: np.ndarray
    codes: np.ndarray
    terms: np.ndarray
    count: int = 0

    @cached_property
    def segment(self) -> Segment:
        return one_list(self.center, self.codes, self.terms, self.count)


def _extended(tail: Tail | None, serials: np.ndarray, points: np.ndarray) -> Tail:
    if tail is None:
        no_codes = np.zeros((0, points.shape[1]), np.int8)
        tail = Tail(points.mean(axis=0), NO_SERIALS, no_codes, np.zeros((0, 3)))
    more = (serials, *quantize(points - tail.center))
    held = (tail.serials, tail.codes, tail.terms)
    arrays = [append_rows(old, tail.count, new) for old, new in zip(held, more, strict=True)]
    return Tail(tail.center, arrays[0], arrays[1], arrays[2], tail.count + len(serials))


@dataclass(frozen=True)
class Snapshot:
    state: State
    index: InvertedFile | None
    tail: Tail | None
    is_stored: np.ndarray  # by position; False for a row that has been deleted
    conditions: ConditionCache = field(default_factory=ConditionCache)

    @property
    def n_indexed(self) -> int:
        return len(self.index.serials) if self.index else 0

    @property
    def tail_serials(self) -> np.ndarray:
        return self.tail.serials[: self.tail.count] if self.tail else NO_SERIALS

    def serials_at(self, positions: np.ndarray) -> np.ndarray:
        if self.index is None:
            return self.tail_serials[positions]
        serials = self.index.serials_by_position.take(positions, mode="clip")
        if self.tail:
            in_tail = positions >= self.n_indexed
            serials[in_tail] = self.tail.serials[positions[in_tail] - self.n_indexed]
        return serials

    def positions_of(self, serials: np.ndarray) -> np.ndarray:
        """Return the positions of those of the serials that have one, in their order."""
        positions = np.full(len(serials), -1)
        found, places = _places(self.tail_serials, serials)
        positions[found] = self.n_indexed + places
        if self.index:
            found, places = _places(self.index.serials, serials)
            positions[found] = self.index.positions[places]
        return positions[positions >= 0]

    def allowed(self, connection: sqlite3.Connection, where: Filter | None) -> np.ndarray:
        """Return which positions hold a row that the filter allows."""
        if where is None or not len(self.is_stored):
            return self.is_stored
        return evaluate(where, partial(self.conditions.mask, connection, self)) & self.is_stored


def _places(ascending: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the wanted values are there, and where."""
    places = ascending.searchsorted(wanted)
    found = np.flatnonzero(places < len(ascending))
    found = found[ascending[places[found]] == wanted[found]]
    return found, places[found]


class Snapshots:
    """The latest snapshot of one file, which all of a process' threads share."""

    def __init__(self, path: Path) -> None:
        self.index_path, self.lock = index_path(path), threading.Lock()
        self.latest: Snapshot | None = None
        self.signature: tuple[int, ...] | None = None

    def begin(self, connection: sqlite3.Connection) -> Snapshot:
        """Begin a transaction, and return the snapshot of the rows that it sees."""
        with self.lock:  # so that no transaction is older than the latest snapshot
            signature, state = file_signature(self.index_path), begin_reading(connection)
            latest = self.latest
            if latest is None or signature != self.signature or _must_reload(latest, state):
                index = read_index(self.index_path) if signature else None
                latest = _of_index(index if index and index.belongs_to(state) else None, state)
            if latest.state != state:
                latest = _caught_up(connection, latest, state)
            self.latest, self.signature = latest, signature
            return latest


def _must_reload(snapshot: Snapshot, state: State) -> bool:
    if snapshot.state == state:
        return False
    in_tail = snapshot.is_stored[snapshot.n_indexed :]
    is_wasteful = len(in_tail) > 2 * np.count_nonzero(in_tail) + MAX_EXTRA_DELETED
    return bool(is_wasteful) or state.version < snapshot.state.version


def _of_index(index: InvertedFile | None, state: State) -> Snapshot:
    """Return the snapshot of the moment at which the index was built, or else of no rows."""
    if index is None:
        return Snapshot(state._replace(last_serial=0), None, None, np.zeros(0, bool))
    state = state._replace(last_serial=index.last_serial, n_deleted=index.n_deleted)
    return Snapshot(state, index, None, np.ones(len(index.serials), bool))


def _caught_up(connection: sqlite3.Connection, old: Snapshot, state: State) -> Snapshot:
    tail = old.tail
    for serials, vectors in vectors_after(connection, old.state.last_serial, state.dimensions or 1):
        tail = _extended(tail, serials, as_points(vectors, state.metric))
    is_stored = np.ones(old.n_indexed + (tail.count if tail else 0), bool)
    is_stored[: len(old.is_stored)] = old.is_stored
    if state.n_deleted > old.state.n_deleted:
        if (deleted := deleted_since(connection, state, old.state.n_deleted)) is not None:
            is_stored[old.positions_of(deleted)] = False
        else:
            is_stored[: len(old.is_stored)] = False
            is_stored[old.positions_of(select_serials(connection, "rows"))] = True
    return replace(old, state=state, tail=tail, is_stored=is_stored)
