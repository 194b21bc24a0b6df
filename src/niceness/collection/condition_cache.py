"""Remembering which rows meet a filter's conditions, so that SQLite is asked only of new rows.

A serial's row never changes, so what was true of a position stays true until it is deleted. A
range, as of times, is often new in every search, so the values of its key are remembered in order.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from niceness.collection.database import State
from niceness.collection.filters import SAME_TYPE, Condition

# Masks are remembered for this many conditions, or bytes if that is fewer.
MAX_MASKS, MAX_MASK_BYTES, MAX_SORTED_KEYS = 1024, 2**24, 4
MAX_UNSORTED_SHARE = 0.02  # of the rows, that may have arrived since a key's values were sorted

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Positioned(Protocol):
    """A snapshot."""

    @property
    def state(self) -> State: ...
    @property
    def is_stored(self) -> np.ndarray: ...
    def serials_at(self, positions: np.ndarray) -> np.ndarray: ...
    def positions_of(self, serials: np.ndarray) -> np.ndarray: ...


class _Mask(NamedTuple):
    version: int
    values: np.ndarray  # for the positions that there were then


class _SortedKey(NamedTuple):
    version: int
    n_positions: int
    values: list[Any]  # all numbers or all text, which Python compares exactly as SQLite does
    positions: np.ndarray


class ConditionCache:
    """Snapshots share one as long as positions keep their meaning.

    An entry is of no use to an earlier snapshot, since it lacks the rows deleted in between.
    """

    def __init__(self) -> None:
        self.masks: dict[Condition, _Mask] = {}
        self.sorted_keys: dict[tuple[str, bool], _SortedKey] = {}

    def mask(
        self, connection: sqlite3.Connection, snapshot: Positioned, condition: Condition
    ) -> np.ndarray:
        """Return which positions meet the condition. It is right for those of stored rows."""
        size, version = len(snapshot.is_stored), snapshot.state.version
        known = self.masks.get(condition)
        if known is None or known.version > version:
            known = _Mask(version, self._first_mask(connection, snapshot, condition))
        if (n_known := len(known.values)) < size:
            after = int(snapshot.serials_at(np.array([n_known]))[0]) - 1 if n_known else 0
            known = _Mask(version, np.append(known.values, np.zeros(size - n_known, bool)))
            known.values[snapshot.positions_of(np.sort(condition.serials(connection, after)))] = (
                True
            )
        _remember(self.masks, condition, known, min(MAX_MASKS, max(8, MAX_MASK_BYTES // size)))
        return known.values

    def _first_mask(
        self, connection: sqlite3.Connection, snapshot: Positioned, condition: Condition
    ) -> np.ndarray:
        """Return the mask of a range over the rows that have been sorted, or else of no rows."""
        if not condition.comparisons:
            return np.zeros(0, bool)
        size, version = len(snapshot.is_stored), snapshot.state.version
        key = self.sorted_keys.get(name := (condition.key, condition.is_of_text))
        if not key or key.version > version or size > (1 + MAX_UNSORTED_SHARE) * key.n_positions:
            test = SAME_TYPE[condition.is_of_text]
            query = f"SELECT serial, value FROM fields WHERE key = ? AND {test} ORDER BY value"
            serials: list[int] = []
            values: list[Any] = []
            for serial, value in connection.execute(query, [condition.key]):
                serials.append(serial)
                values.append(values[-1] if values and values[-1] == value else value)
            key = _SortedKey(version, size, values, snapshot.positions_of(np.array(serials, int)))
        _remember(self.sorted_keys, name, key, MAX_SORTED_KEYS)
        start, stop = 0, len(key.values)
        for operator, limit in zip(condition.comparisons, condition.values, strict=True):
            cut = (bisect_left if operator in (">=", "<") else bisect_right)(key.values, limit)
            start, stop = (max(start, cut), stop) if operator[0] == ">" else (start, min(stop, cut))
        mask = np.zeros(key.n_positions, bool)
        mask[key.positions[start:stop]] = True
        return mask


def _remember(cache: dict[Key, Value], key: Key, value: Value, most: int) -> None:
    """Store it as the latest, and forget the least recently used. Threads may do so at once."""
    cache.pop(key, None)
    cache[key] = value
    for unused in list(cache)[:-most] if len(cache) > most else ():
        cache.pop(unused, None)
