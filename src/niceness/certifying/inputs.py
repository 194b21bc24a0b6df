"""A user's vectors, queries and labels, as a workload."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.judgements import check_judgements
from niceness.certifying.workload import Workload
from niceness.data.annotated import obs_column
from niceness.data.blocks import Selection
from niceness.data.column import check_column, filled_column
from niceness.data.id_lookup import IdLookup
from niceness.data.labels import NO_LABEL, Labels, check_labels
from niceness.data.names import aligned, in_column_order
from niceness.engine.search import check_searchable

# The code of a query's label that no row has, and so no vote can give.
FOREIGN = -2
OWN_QUERIES = 2000


@dataclass(frozen=True)
class Asked:
    """`queries` are vectors, a mask over the rows of `vectors`, or None."""

    vectors: Any
    queries: Any
    labels: Any = None
    query_labels: Any = None
    unlabelled: Any = None
    align: bool | None = None
    ids: Any = None
    qrels: Any = None
    query_ids: Any = None


def check_workload(
    asked: Asked,
    vectors: np.ndarray,
    metric: str,
    k: int,
    seed: int,
    columns: Sequence[str] | None,
    hold_out: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Workload:
    """`vectors` are the checked ones.

    For want of queries, `hold_out` picks rows to take from the database. Without it, some rows
    are asked and stay.
    """
    labels = _labels(asked, len(vectors))
    if asked.queries is None:
        found = _own_rows(asked, vectors, labels, metric, seed, hold_out)
    elif (marked := _as_mask(asked, len(vectors))) is not None:
        found = _split(asked, vectors, marked, labels, metric, "the marked rows")
    else:
        ordered = in_column_order(asked.queries, "queries", columns)
        queries = check_searchable(ordered, "queries", metric, vectors.shape[1])
        both = (labels.codes, _query_codes(asked, labels, len(queries))) if labels else (None, None)
        found = Workload(vectors, queries, metric, "the given queries", *both)
    if found.numbers is None:
        found = replace(found, numbers=np.arange(len(found.queries)))
    found = found if asked.qrels is None else _with_judged_queries(found, asked, len(vectors), k)
    found = _with_labelled_queries(found, labels) if labels else found
    # The bounds need a random order, and files are often sorted.
    return found.asking(np.random.default_rng(seed).permutation(len(found.queries)))


def row_ids(asked: Asked, n_rows: int) -> np.ndarray:
    """Of all the rows of `vectors`."""
    if asked.ids is None:
        return np.arange(n_rows)
    given = aligned(
        obs_column(asked.vectors, asked.ids), "ids", asked.vectors, "vectors", asked.align
    )
    return check_column(given, n_rows, "ids", "vectors")


def kept_rows(workload: Workload) -> np.ndarray:
    """The rows of `vectors` that make up the database."""
    return getattr(workload.database, "kept", np.arange(workload.database.shape[0]))


def _own_rows(
    asked: Asked,
    vectors: np.ndarray,
    labels: Labels | None,
    metric: str,
    seed: int,
    hold_out: Callable[[np.ndarray], np.ndarray] | None,
) -> Workload:
    if asked.qrels is not None or asked.query_labels is not None:
        raise InputError("qrels and query_labels describe queries; pass those too")
    eligible, covers = labels.rows if labels else np.arange(len(vectors)), "the database's own rows"
    if hold_out:
        mask = np.zeros(len(vectors), bool)
        mask[hold_out(eligible)] = True
        return replace(
            _split(asked, vectors, mask, labels, metric, covers), numbers=np.flatnonzero(mask)
        )
    # With replacement, so that the draws are independent however few the rows.
    rows = np.sort(np.random.default_rng([seed, 1]).choice(eligible, OWN_QUERIES))
    both = (labels.codes, labels.codes[rows]) if labels else (None, None)
    return replace(
        Workload(vectors, vectors[rows], metric, covers, *both), numbers=rows, own_rows=rows
    )


def _with_judged_queries(found: Workload, asked: Asked, n_rows: int, k: int) -> Workload:
    qrels, names, ids, kept = asked.qrels, asked.query_ids, row_ids(asked, n_rows), kept_rows(found)
    if found.is_held_out:
        marked = np.setdiff1d(np.arange(n_rows), kept)
        if not isinstance(qrels, Mapping | str | os.PathLike) and len(qrels) == n_rows:
            qrels = filled_column(qrels, n_rows, "qrels", "vectors")[marked]
    count = len(found.queries)
    names = (
        np.arange(count) if names is None else check_column(names, count, "query_ids", "queries")
    )
    qrels = aligned(qrels, "qrels", asked.queries, "queries", asked.align and not found.is_held_out)
    judgements = check_judgements(qrels, names, IdLookup(ids[kept]), k)
    is_judged = judgements.ideal > 0
    notes = [f"{(~is_judged).sum():,} of the queries have no relevant id, and were left out."]
    return replace(found, judgements=judgements, notes=tuple(notes * (not is_judged.all()))).asking(
        is_judged
    )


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
    notes, is_labelled = [*found.notes, *labels.warnings], found.query_labels != NO_LABEL
    if not is_labelled.any():
        raise InputError("no query has a label; label some, or leave the labels out")
    if silent := np.count_nonzero(found.labels == NO_LABEL):
        notes.append(f"{silent:,} of the database's rows have no label, and cast no vote.")
    if foreign := np.count_nonzero(found.query_labels == FOREIGN):
        notes.append(f"{foreign:,} of the queries have a label that no row has, so none can lose.")
    if not is_labelled.all():
        notes.append(f"{(~is_labelled).sum():,} of the queries have no label, and were left out.")
    return replace(found.asking(is_labelled), notes=tuple(notes))
