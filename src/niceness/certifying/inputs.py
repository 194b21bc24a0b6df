"""A user's vectors, queries and labels, as a workload."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.workload import Workload
from niceness.data.annotated import obs_column
from niceness.data.blocks import Selection
from niceness.data.column import check_column
from niceness.data.labels import NO_LABEL, Labels, check_labels
from niceness.data.names import aligned, in_column_order
from niceness.engine.search import check_searchable

# The code of a query's label that no row has, and so no vote can give.
FOREIGN = -2


@dataclass(frozen=True)
class Asked:
    """`queries` are vectors, a mask over the rows of `vectors`, or None."""

    vectors: Any
    queries: Any
    labels: Any = None
    query_labels: Any = None
    unlabelled: Any = None
    align: bool | None = None


def check_workload(
    asked: Asked,
    vectors: np.ndarray,
    metric: str,
    seed: int,
    columns: Sequence[str] | None,
    hold_out: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Workload:
    """`vectors` are the checked ones. `hold_out` picks queries from rows, for want of any."""
    labels = _labels(asked, len(vectors))
    if asked.queries is None and hold_out:
        mask = np.zeros(len(vectors), bool)
        mask[hold_out(labels.rows if labels else np.arange(len(vectors)))] = True
        found = _split(asked, vectors, mask, labels, metric, "the database's own rows")
    elif (marked := _as_mask(asked, len(vectors))) is not None:
        found = _split(asked, vectors, marked, labels, metric, "the marked rows")
    else:
        ordered = in_column_order(asked.queries, "queries", columns)
        queries = check_searchable(ordered, "queries", metric, vectors.shape[1])
        both = (labels.codes, _query_codes(asked, labels, len(queries))) if labels else (None, None)
        found = Workload(vectors, queries, metric, "the given queries", *both)
    found = _with_labelled_queries(found, labels) if labels else found
    # The bounds need a random order, and files are often sorted.
    return found.asking(np.random.default_rng(seed).permutation(len(found.queries)))


def _labels(asked: Asked, n_rows: int) -> Labels | None:
    if asked.labels is None:
        if asked.query_labels is not None:
            raise InputError("query_labels need labels for the database too")
        return None
    given = obs_column(asked.vectors, asked.labels)
    given = aligned(given, "labels", asked.vectors, "vectors", asked.align)
    return check_labels(given, n_rows, "labels", "vectors", asked.unlabelled)


def _split(
    asked: Asked,
    vectors: np.ndarray,
    mask: np.ndarray,
    labels: Labels | None,
    metric: str,
    covers: str,
) -> Workload:
    if asked.query_labels is not None:
        raise InputError("queries that are rows of vectors have labels; leave query_labels out")
    asking, kept = np.flatnonzero(mask), np.flatnonzero(~mask)
    both = (labels.codes[kept], labels.codes[asking]) if labels else (None, None)
    found = Workload(Selection(vectors, kept), vectors[asking], metric, covers, *both)
    return replace(found, is_held_out=True)


def _as_mask(asked: Asked, n_rows: int) -> np.ndarray | None:
    queries = asked.queries
    if isinstance(queries, list | tuple):
        is_mask = bool(queries) and isinstance(queries[0], bool | np.bool_)
    else:
        kind = str(getattr(queries, "dtype", getattr(queries, "type", "")))
        is_mask = "bool" in kind.lower() and len(getattr(queries, "shape", [1])) == 1
    if not is_mask:
        return None
    queries = aligned(queries, "the queries mask", asked.vectors, "vectors", asked.align)
    mask = check_column(queries, n_rows, "the queries mask", "vectors").astype(bool)
    if mask.all() or not mask.any():
        raise InputError(f"the queries mask marks {'every' if mask.any() else 'no'} row; mark some")
    return mask


def _query_codes(asked: Asked, labels: Labels, n_queries: int) -> np.ndarray:
    if asked.query_labels is None:
        raise InputError("labels and separate queries need query_labels (--query-labels) too")
    given = obs_column(asked.queries, asked.query_labels)
    given = aligned(given, "query_labels", asked.queries, "queries", asked.align)
    own = check_labels(given, n_queries, "query_labels", "queries", asked.unlabelled)
    places = {name: place for place, name in enumerate(labels.names.tolist())}
    codes = [places.get(name, FOREIGN) for name in own.names.tolist()]
    if max(codes) < 0:
        raise InputError(
            f"no query label is among the database's, such as {own.names.tolist()[0]!r} and "
            f"{next(iter(places))!r}; spell them alike"
        )
    return np.array([*codes, NO_LABEL], np.int32)[own.codes]


def _with_labelled_queries(found: Workload, labels: Labels) -> Workload:
    assert found.labels is not None and found.query_labels is not None
    notes, is_labelled = list(labels.warnings), found.query_labels != NO_LABEL
    if not is_labelled.any():
        raise InputError("no query has a label; label some, or leave the labels out")
    if silent := np.count_nonzero(found.labels == NO_LABEL):
        notes.append(f"{silent:,} of the database's rows have no label, and cast no vote.")
    if foreign := np.count_nonzero(found.query_labels == FOREIGN):
        notes.append(f"{foreign:,} of the queries have a label that no row has, so none can lose.")
    if not is_labelled.all():
        notes.append(f"{(~is_labelled).sum():,} of the queries have no label, and were left out.")
    return replace(found.asking(is_labelled), notes=tuple(notes))
