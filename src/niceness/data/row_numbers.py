"""Recognising a table's column of row numbers, which tells only where in the file a row stands."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from niceness.data.names import column_names
from niceness.data.sparse import is_sparse
from niceness.data.vectors import NamedColumns, as_matrix, is_anndata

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
MOST_UNEXPLAINED = 0.01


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


def shared_id_column(first: Any, second: Any) -> str | None:
    """Return the name of a column of ids, if two pandas frames both have one and only one."""
    if not all(hasattr(frame, "iloc") and column_names(frame) for frame in (first, second)):
        return None
    shared = [
        name
        for name in first.columns.intersection(second.columns)
        if isinstance(name, str)
        and USUAL_NAME.fullmatch(name.strip())
        and all(f[name].is_unique and f[name].dtype.kind in "iu" for f in (first, second))
    ]
    return shared[0] if len(shared) == 1 else None


def _is_held(column: np.ndarray, reduced: Any) -> bool:
    """Return whether a linear fit to the reduced vectors gives this column, as a PCA's would."""
    if getattr(reduced, "ndim", 0) != 2 or is_sparse(reduced) or reduced.shape[0] < len(column):
        return False
    count = min(len(column), 1000)
    values = as_matrix(reduced[:count], "reduced").astype(float)
    if 2 * values.shape[1] >= count or not np.isfinite(values).all():
        return False
    values, target = values - values.mean(axis=0), column[:count] - column[:count].mean()
    residual = target - values @ np.linalg.lstsq(values, target, rcond=None)[0]
    return bool(residual.var() < MOST_UNEXPLAINED * target.var())


def without_row_numbers(
    source: Any, title: str, notes: list[str], reductions: Iterable[Any] = ()
) -> Any:
    """Return a data frame less its row numbers, and add a note. Anything else is left as it is.

    A column stays if one of the `reductions` was plainly made with it.
    """
    if isinstance(source, NamedColumns) or is_anndata(source) or not column_names(source):
        return source
    if not hasattr(source, "drop") or not isinstance(source.shape[0], int):
        return source
    is_pandas = hasattr(source, "iloc")
    head = source.iloc[:INSPECTED_ROWS] if is_pandas else source[:INSPECTED_ROWS]
    keys = dict(zip(column_names(source) or (), getattr(source, "column_names", source.columns)))  # noqa: B905
    found = row_number_columns(((n, np.asarray(head[key])) for n, key in keys.items()), len(source))
    found = [
        n
        for n in found
        if not any(_is_held(np.asarray(head[keys[n]], float), r) for r in reductions)
    ]
    notes += [
        f"The column {name!r} of {title} looks like a row number or id, so it is no part of the "
        "vectors. To keep it, pass an array."
        for name in found
    ]
    dropped = [keys[name] for name in found]
    if not dropped:
        return source
    return source.drop(columns=dropped) if is_pandas else source.drop(dropped)
