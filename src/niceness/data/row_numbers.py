"""Recognising a table's column of row numbers, which tells only where in the file a row stands."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from niceness.data.names import column_names
from niceness.data.vectors import NamedColumns, is_anndata

USUAL_NAME = re.compile(
    r"(.*[ _.])?(id|idx|index)|row([ _.]?(no|nr|num|number))?|no\.?|#|unnamed: 0(\.\d+)?", re.I
)
# Under any other name, it takes this many rows to tell row numbers from a measurement: the first if
# they count up from 0 or 1, and otherwise the second.
LEAST_COUNTED, LEAST_ROWS, INSPECTED_ROWS = 5, 20, 10_000
# Row numbers with gaps still rise evenly. A measurement by which the rows are sorted seldom does.
LEAST_EVENNESS = 0.99
# With more such columns, the table holds ranks.
MOST_COLUMNS = 2


def row_number_columns(columns: Iterable[tuple[str, np.ndarray]], n_rows: int) -> list[str]:
    """Return the names of those that number the rows. Each column may be only its first rows."""
    verdicts = {name: _numbers_rows(name, values, n_rows) for name, values in columns}
    found = [name for name, is_found in verdicts.items() if is_found]
    return found if len(found) <= min(MOST_COLUMNS, len(verdicts) - 1) else []


def _numbers_rows(name: str, values: np.ndarray, n_rows: int) -> bool:
    if values.dtype.kind not in "iuf" or len(values) < 2 or (values[:5] % 1).any():
        return False
    values = values[:INSPECTED_ROWS].astype(np.float64)
    if (values % 1).any() or not np.diff(np.sort(values)).all():
        return False
    is_consecutive, ascends = np.ptp(values) < n_rows, (np.diff(values) > 0).all()
    if USUAL_NAME.fullmatch(name.strip()):
        return bool(is_consecutive or ascends or len(values) >= LEAST_ROWS)
    if len(values) >= LEAST_COUNTED and is_consecutive and ascends and values[0] in (0, 1):
        return True
    is_even = ascends and np.corrcoef(values, np.arange(len(values)))[0, 1] >= LEAST_EVENNESS
    return bool(len(values) >= LEAST_ROWS and (is_consecutive or is_even))


def without_row_numbers(source: Any, title: str, notes: list[str]) -> Any:
    """Return a data frame less its row numbers, and add a note. Anything else is left as it is."""
    if isinstance(source, NamedColumns) or is_anndata(source) or not column_names(source):
        return source
    if not hasattr(source, "drop") or not isinstance(source.shape[0], int):
        return source
    is_pandas = hasattr(source, "iloc")
    head = source.iloc[:INSPECTED_ROWS] if is_pandas else source[:INSPECTED_ROWS]
    keys = dict(zip(column_names(source) or (), getattr(source, "column_names", source.columns)))  # noqa: B905
    found = row_number_columns(((n, np.asarray(head[key])) for n, key in keys.items()), len(source))
    notes += [
        f"The column {name!r} of {title} looks like a row number or id, so it is no part of the "
        "vectors. To keep it, pass an array."
        for name in found
    ]
    dropped = [keys[name] for name in found]
    if not dropped:
        return source
    return source.drop(columns=dropped) if is_pandas else source.drop(dropped)
