"""A file's other columns, as the documents and the JSON metadata that a collection stores."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from niceness.base.errors import InputError
from niceness.data.column import decode_bytes
from niceness.data.protocols import ArrowColumn, SeriesLike
from niceness.formats import vector_cells
from niceness.formats.delimited import MISSING_MARKERS, Delimited
from niceness.formats.numerals import decimal_mark, matches, to_numbers
from niceness.formats.source import Source

# Text or bytes that seem to spell fewer numbers than this are more likely a place or a hash.
MIN_ENCODED_WIDTH = 16
# In a CSV, leading zeros or more digits than a float holds mark a code, such as a postcode.
CODE = r"[-+]?(?:0\d.*|\d{16,})|\+.*"
FORMULA_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
LIKE_VECTORS = "lists of numbers, which --metadata NAME would store"
NOT_A_COLUMN = "not readable as one value for each row"


class Columns(NamedTuple):
    """The values of the columns that are stored, and why each of the others is not."""

    stored: dict[str, list[object]]
    skipped: dict[str, str]

    def records(self, rows: np.ndarray) -> list[dict[str, object] | None] | None:
        """Return each row's metadata, less its missing values, or None if there is no column."""
        if not self.stored:
            return None
        columns = self.stored.items()
        return [
            {name: values[row] for name, values in columns if values[row] is not None} or None
            for row in rows.tolist()
        ]


def read_columns(source: Source, names: Iterable[str], n_rows: int, asked: set[str]) -> Columns:
    """Read these columns. One that seems to hold vectors is skipped, unless it was `asked` for."""
    columns, contents = Columns({}, {}), source.contents
    for name in map(contents.require, names):
        if name in contents.matrices and name not in asked:
            columns.skipped[name] = LIKE_VECTORS
            continue
        try:
            values = _values(source, name, n_rows)
        except InputError:
            if name in asked:
                raise
            columns.skipped[name] = NOT_A_COLUMN
            continue
        if name not in asked and _are_encoded_vectors(values):
            columns.skipped[name] = LIKE_VECTORS
        else:
            columns.stored[name] = values
    return columns


def odd_text_among_numbers(values: list[object]) -> str | None:
    """Return a text that is no number, if most of the column is text that spells numbers."""
    texts = [value for value in values if isinstance(value, str)]
    odd = [text for text in texts if not re.fullmatch(r"\s*-?[\d.,]+\s*", text)]
    return odd[0][:40] if 0 < len(odd) <= len(texts) / 2 else None


def read_documents(column: object, n_rows: int) -> list[str | None]:
    """Return a column as texts, with None where it has no value."""
    values = [_json_value(item) for item in _items(column)]
    if len(values) != n_rows or any(isinstance(value, list | dict) for value in values):
        raise InputError(f"--documents must name a column with a text for each of {n_rows:,} rows")
    return [None if value is None else str(value) for value in values]


def _values(source: Source, name: str, n_rows: int) -> list[object]:
    contents = source.contents
    column = contents.id_lists(name) if name in contents.matrices else source.column(name, n_rows)
    if isinstance(contents, Delimited) and isinstance(column, pa.ChunkedArray):
        column = _parsed(column, contents.cells.dialect.delimiter)
    if len(items := _items(column)) != n_rows:
        raise InputError(f"{name} does not have one value for each of the {n_rows:,} rows")
    return [_json_value(item) for item in items]


def _items(column: Any) -> Sequence[object]:
    """Return the values, with a narrow float as NumPy's, which knows its shortest decimal."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_floating(column.type):
        return list(column.to_numpy())
    if isinstance(column, ArrowColumn):
        return column.to_pylist()
    is_narrow = str(getattr(column, "dtype", None)) in ("float16", "float32")
    if isinstance(column, SeriesLike) and not is_narrow:
        return column.to_list()
    return column if isinstance(column, list) else list(np.atleast_1d(column))


def _parsed(column: pa.ChunkedArray, delimiter: str) -> pa.ChunkedArray | list[object]:
    """Return a CSV's column as numbers or truth values if all its cells are such, or as text."""
    if not pa.types.is_large_string(column.type) and not pa.types.is_string(column.type):
        return column
    cells = pc.utf8_trim_whitespace(column.fill_null("")).combine_chunks()
    is_missing = np.isin(
        np.array(cells.to_pylist(), object), ["", *MISSING_MARKERS, *FORMULA_ERRORS]
    )
    present, values = cells.filter(~is_missing), np.full(len(cells), None)
    if matches(present, "(?i:true|false)").all():
        values[~is_missing] = matches(present, "(?i:true)").tolist()
    elif matches(present, r"-?(?:0|[1-9]\d{0,17})").all():
        values[~is_missing] = present.cast(pa.int64()).to_pylist()
    elif (
        not matches(present, f"{CODE}|(?i:true|false)").any()
        and (mark := decimal_mark(present, delimiter))
        and np.isfinite(numbers := to_numbers(present, mark)).all()
    ):
        values[~is_missing] = numbers.tolist()
    else:  # in a column of text, NA may be Namibia
        return [text or None for text in column.to_pylist()]
    return values.tolist()


def _json_value(item: object) -> object:
    """Return what JSON can hold: dates as ISO 8601 text, durations as seconds, NaN as None."""
    if item is None or type(item) in (str, int, bool):
        return item
    if type(item).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(item, np.datetime64):
        return None if np.isnat(item) else _json_value(_coarsened(item).item())
    if isinstance(item, np.timedelta64):
        return _json_value(_coarsened(item).item())
    if isinstance(item, float | np.floating | Decimal):
        number = float(str(item))  # so that a float32's 0.1 equals a filter's 0.1
        return number if math.isfinite(number) else None if math.isnan(number) else str(number)
    if isinstance(item, np.generic) and not isinstance(item, np.void):
        return _json_value(item.item())
    if isinstance(item, datetime.date | datetime.time):
        return item.isoformat()
    if isinstance(item, datetime.timedelta):
        return item.total_seconds()
    if isinstance(item, Mapping):
        return {str(key): _json_value(value) for key, value in item.items()}
    if isinstance(item, list | tuple | np.ndarray):
        return [_json_value(value) for value in item]
    return decode_bytes(item) if isinstance(item, bytes) else str(item)


def _coarsened(time: np.datetime64 | np.timedelta64) -> np.generic:
    """Return it in a unit that Python has, since `item` gives nanoseconds as a bare integer."""
    is_fine = np.datetime_data(time.dtype)[0] in ("ns", "ps", "fs", "as")
    return time.astype(f"{time.dtype.kind}8[us]") if is_fine else time


def _are_encoded_vectors(values: list[object]) -> bool:
    """Return whether the first values are long vectors that are written as text or in objects."""
    first = list(islice(filter(None, values), vector_cells.SNIFFED_CELLS))
    try:
        cells = pa.array(first)
    except (pa.ArrowException, OverflowError):  # values of mixed types are not vectors
        return False
    if not (vector_cells.may_hold_vectors(cells.type) and vector_cells.holds_vectors(cells)):
        return False
    return vector_cells.apparent_width(cells) >= MIN_ENCODED_WIDTH
