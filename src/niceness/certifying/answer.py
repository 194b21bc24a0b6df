"""What a searcher returned, stripped of all that it must get no credit for."""

from typing import Any

import numpy as np

from niceness.base.errors import InputError

MISSING = -1


def distinct_rows(found: Any, n_queries: int, k: int, n_rows: int) -> np.ndarray:
    """`k` rows a query, with `MISSING` for each that is absent, unknown or a repeat.

    >>> distinct_rows([[4, 4, 9], [2]], n_queries=2, k=3, n_rows=5).tolist()
    [[4, -1, -1], [2, -1, -1]]
    """
    given = _padded(found, n_queries, k)
    is_row = (given >= 0) & (given < n_rows) & (given == np.floor(given))
    rows = np.where(is_row, given, MISSING).astype(np.int64)
    order = np.argsort(rows, axis=1, kind="stable")
    lines, places = np.nonzero(np.diff(np.take_along_axis(rows, order, 1), axis=1) == 0)
    rows[lines, order[lines, places + 1]] = MISSING
    return rows


def _padded(found: Any, n_queries: int, k: int) -> np.ndarray:
    padded = np.full((n_queries, k), np.nan)
    try:
        for line, rows in zip(padded, found, strict=True):
            line[: len(rows)] = rows[:k]
    except (TypeError, ValueError):
        raise InputError(
            f"a search must return a line of ids for each of its {n_queries:,} queries"
        ) from None
    return padded
