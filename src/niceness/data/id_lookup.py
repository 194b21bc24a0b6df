"""From the ids that a search returns to row numbers."""

import numbers
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from niceness.base.errors import InputError

UNKNOWN = -2


class IdLookup:
    def __init__(self, ids: np.ndarray, name: str = "ids") -> None:
        self.ids, self.order = ids, np.argsort(ids, kind="stable")
        self.ascending = ids[self.order]
        if (repeats := np.flatnonzero(self.ascending[1:] == self.ascending[:-1])).size:
            raise InputError(
                f"{name} repeats {self.ascending[repeats[0]].item()!r}; make them unique"
            )

    def rows(self, wanted: Sequence[Any] | np.ndarray) -> np.ndarray:
        """`UNKNOWN` for an id that names no row. 7, 7.0 and "7" are one id."""
        is_text, kind = self.ids.dtype.kind not in "iu", self.ids.dtype
        is_valid: Any
        if isinstance(wanted, np.ndarray) and wanted.dtype == kind:
            keys, is_valid = wanted, np.True_
        elif is_text:
            keys, is_valid = np.array([_as_id(item, kind) for item in wanted]), np.True_
        else:
            limits = np.iinfo(kind)
            wholes = [whole_id(item, limits.min, limits.max) for item in wanted]
            keys = np.array([number or 0 for number in wholes], kind)
            is_valid = np.array([number is not None for number in wholes], bool)
        places = self.ascending.searchsorted(keys).clip(max=len(self.ids) - 1)
        return np.where(is_valid & (self.ascending[places] == keys), self.order[places], UNKNOWN)


def _as_id(item: Any, kind: np.dtype) -> Any:
    if kind.kind != "U":
        return item if isinstance(item, numbers.Real) else np.nan
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def whole_id(item: Any, least: int, most: int) -> int | None:
    with suppress(TypeError, ValueError, OverflowError):
        if (isinstance(item, str) or int(item) == item) and least <= int(item) <= most:
            return int(item)
    return None
