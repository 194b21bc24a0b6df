"""From the arguments of `certify` and `tune` to a bench."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from niceness.base.arguments import one_of, whole_number
from niceness.base.errors import InputError, warn
from niceness.certifying.inputs import Asked, check_workload, kept_rows, row_ids
from niceness.certifying.searcher import Searcher
from niceness.data.column import check_column
from niceness.data.id_lookup import IdLookup
from niceness.data.names import column_names, in_column_order
from niceness.data.vectors import as_matrix, check_same_rows
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.engine.search import check_searchable
from niceness.reducers.apply import codec_of
from niceness.stores.catalog import searcher_for
from niceness.stores.plain import Found
from niceness.stores.plans import PlanSearch
from niceness.stores.store import Store
from niceness.tuning.bench import Bench


@contextmanager
def prepared(
    search: Any, asked: Asked, k: Any, metric: Any, allowed: Any, where: str | None, seed: int
) -> Iterator[Bench]:
    """A store's snapshot lasts as long as the block."""
    choices = (*PRODUCT_METRICS, *["hamming"] * isinstance(search, Store))
    metric = None if metric is None else one_of(check_metric(metric), "metric", choices)
    if not isinstance(search, Store):
        if where is not None:
            raise InputError("where is a store's filter; for anything else, pass allowed")
        if asked.vectors is None:
            raise InputError("pass the vectors that the search holds, to find the true neighbours")
        backend = None if codec_of(search) else searcher_for(search)
        if backend and backend is not search:
            # Bits may come packed, and the rows are the queries if none are given.
            vectors, queries = map(backend.prepare_queries, (asked.vectors, asked.queries))
            asked = replace(asked, vectors=vectors, queries=queries)
        yield _bench(backend, search, asked, k, metric, allowed, None, seed)
        return
    if asked.vectors is not None or asked.ids is not None:
        raise InputError("a store supplies its own vectors and ids; pass queries by name")
    with search.open(metric, where) as snapshot:
        vectors, ids = snapshot.contents() or (None, None)
        asked = replace(
            asked, vectors=vectors, ids=ids, queries=snapshot.prepare_queries(asked.queries)
        )
        yield _bench(snapshot, None, asked, k, snapshot.metric, allowed, where, seed)


def _bench(
    backend: Searcher | None,
    plan: Any,
    asked: Asked,
    k: Any,
    metric: str | None,
    allowed: Any,
    where: str | None,
    seed: int,
) -> Bench:
    """`backend` is None for a plan, whose search is made from the database."""
    metric = metric or (backend or plan).metric or "euclidean"
    metric = "euclidean" if metric == "hamming" else metric
    width, columns = (backend.dimensions, None) if backend else (plan.dimensions, plan.columns)
    k = whole_number((backend.k if backend else plan.certificate.k) if k is None else k, "k")
    vectors = check_searchable(
        in_column_order(asked.vectors, "vectors", columns), "vectors", metric, width
    )
    workload = check_workload(
        asked, vectors, metric, k, seed, columns or column_names(asked.vectors)
    )
    kept = kept_rows(workload)
    ids = row_ids(asked, len(vectors))[kept]
    if asked.ids is None and backend:
        held = backend.ids()
        if hasattr(backend, "ids_for"):
            ids = backend.ids_for(kept)
        elif held is not None and np.array_equal(np.sort(held), np.arange(len(kept))):
            ids = np.arange(len(kept))
    if isinstance(backend, Found):
        _check_found(backend, asked, len(vectors) - len(kept))
    lookup, places, notes = IdLookup(ids), None, list(_on_size(backend, len(kept)))
    if backend and hasattr(backend, "lend"):
        backend.lend(workload.database, lookup)
    if allowed is not None:
        rows = _allowed_rows(allowed, lookup, kept, len(vectors))
        places = np.full(len(kept), -1)
        places[rows] = np.arange(len(rows))
        workload, ids = workload.among(rows), ids[rows]
        where = f"{where} and " * bool(where) + f"{len(rows):,} allowed ids"
    most = workload.database.shape[0] - (workload.own_rows is not None)
    if where and 0 < most < k:
        k, notes = most, [*notes, f"The filter leaves so few rows that k is {most}."]
    backend = backend or PlanSearch(plan, workload.database, ids)
    return Bench(backend, workload, k, lookup, places, where, tuple(notes))


def _check_found(found: Found, asked: Asked, n_marked: int) -> None:
    if asked.queries is None:
        raise InputError("found ids need the queries that they answer; pass queries (--queries)")
    n_queries = n_marked or len(as_matrix(asked.queries, "queries"))
    check_same_rows(len(found.lines), "the table of found ids", n_queries, "queries")


def _on_size(backend: Searcher | None, n_rows: int) -> Iterator[str]:
    if backend and (held := backend.ids()) is not None and len(held) != n_rows:
        yield (
            f"{backend.name} holds {len(held):,} rows and vectors has {n_rows:,}, so some of "
            "its misses may be rows that only one of them has."
        )


def _allowed_rows(allowed: Any, lookup: IdLookup, kept: np.ndarray, n_rows: int) -> np.ndarray:
    if isinstance(allowed, str | bytes) or not isinstance(allowed, Iterable):
        raise InputError("allowed must be a collection of ids, or a mask over the rows")
    listed: Any = (
        allowed if hasattr(allowed, "shape") or hasattr(allowed, "to_pylist") else list(allowed)
    )
    values = check_column(listed, len(listed), "allowed", "allowed")
    if values.dtype == bool:
        check_same_rows(len(values), "the mask allowed", n_rows, "vectors")
        rows = np.flatnonzero(values[kept])
    else:
        found = lookup.rows(values) if len(values) else np.zeros(0, int)
        rows = np.unique(found[found >= 0])
        if len(rows) and (found < 0).any():
            warn(f"{(found < 0).sum():,} of the allowed ids name no row, and were passed over")
    if not len(rows):
        raise InputError("allowed leaves no row to search; check its ids")
    return rows
