"""The rows that users mean by their ids, masks and full vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from niceness.base.errors import InputError, warn
from niceness.data.blocks import Rows
from niceness.data.column import check_column
from niceness.data.names import in_column_order
from niceness.data.vectors import as_matrix
from niceness.engine.originals import Checked, Fetched
from niceness.indexing.coder import Coder
from niceness.indexing.collection import Collection, View
from niceness.indexing.names import listed, with_gaps
from niceness.indexing.standing import Standing


def allowed_view(allowed: Any, collection: Collection, standing: Standing) -> View:
    values, view = _column(allowed, "allowed"), collection.view
    if values.dtype == bool:
        serials = view.serials
        return collection.only(
            serials[values[_rows_of(view, standing, len(values), "the mask allowed")(serials)]]
        )
    serials = collection.serials_of(values)
    if len(values) and (serials < 0).all():
        warn(f"none of the allowed ids, such as {values.tolist()[0]!r}, names a row of the index")
    return collection.only(np.unique(serials[serials >= 0]))


def serials_to_remove(ids: Any, collection: Collection) -> np.ndarray:
    values = _column(ids, "ids")
    if values.dtype == bool:
        raise InputError("remove takes ids, not a mask; pass index.ids[mask]")
    if (serials := collection.serials_of(values)).min(initial=0) < 0:
        raise InputError(
            f"the index has no id {values[serials < 0].tolist()[0]!r}. No row was removed"
        )
    return np.unique(serials)


def originals(
    vectors: Any, view: View, coder: Coder, standing: Standing
) -> tuple[Rows, Callable[[np.ndarray], np.ndarray]]:
    """The full vectors, and how to find a serial's row of them."""
    metric, shape = coder.frame.metric, (view.n_serials, coder.width)
    if callable(vectors):
        return Fetched(
            lambda serials: vectors(with_gaps(view.table, serials)), shape, metric
        ), np.asarray
    matrix = as_matrix(in_column_order(vectors, "vectors", standing.columns), "vectors")
    return Checked(matrix, metric, coder.width), _rows_of(view, standing, len(matrix), "vectors")


def _rows_of(
    view: View, standing: Standing, count: int, name: str
) -> Callable[[np.ndarray], np.ndarray]:
    def by_id(serials: np.ndarray) -> np.ndarray:
        ids = with_gaps(view.table, serials)
        if ids.dtype == object or not ((ids >= 0) & (ids < count)).all():
            raise InputError(
                f"{name} has {count:,} rows, which do not match the index's {view.n_rows:,}; pass "
                "one for each of index.ids or, if those are row numbers, for each number"
            )
        return ids

    if standing.is_in_order(count, view.n_rows):
        return lambda serials: serials - view.removed.searchsorted(serials)
    return by_id


def _column(given: Any, name: str) -> np.ndarray:
    values = listed(given)
    return check_column(values, len(values), name, name) if len(values) else np.zeros(0, int)
