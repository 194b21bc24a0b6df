"""How a copy of a data file differs from it, and giving new values a column's type."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from niceness.base.errors import InputError
from niceness.data.arrow import is_text
from niceness.data.labels import label_as_text


@dataclass(frozen=True)
class Edits:
    """Every row number and every array here refers to the rows of the input.

    `keep` is a mask of the rows to write. `columns` are added or, if the input has that name,
    replace its column and its type; None in an array of objects is a missing value. `cells` maps
    the name of one of the input's columns to new values by row, which take that column's type.
    """

    keep: np.ndarray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    cells: Mapping[str, Mapping[int, object]] = field(default_factory=dict)


def plain(value: object) -> object:
    """Return a Python scalar for one of NumPy's, and None for NaN."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value


def as_text(value: object) -> str:
    """Return a text as it is, and a number as one would type it."""
    return value if isinstance(value, str) else label_as_text(value)


def typed(values: Mapping[int, object], dtype: pa.DataType, name: str) -> pa.Array:
    """Return the new values of a column in its type, or raise if one does not fit it."""
    cells = [plain(value) for value in values.values()]
    if pa.types.is_null(dtype):
        return pa.array(cells)
    if is_text(dtype):
        return pa.array([None if c is None else as_text(c) for c in cells], dtype)
    converted = {}
    for cell in dict.fromkeys(cells):
        try:
            converted[cell] = pa.scalar(cell).cast(dtype).as_py()
        except pa.ArrowException:
            raise InputError(
                f"column {name!r} holds {dtype}, so it cannot take {cell!r}; choose a value of "
                "that type"
            ) from None
    return pa.array([converted[cell] for cell in cells], dtype)
