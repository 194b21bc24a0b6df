"""From the arguments of `certify` and `tune` to an `Evaluation`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.base.types import ColumnLike
from niceness.certifying.evaluation import Evaluation, prepare_evaluation
from niceness.certifying.inputs import SearchInputs, query_mask
from niceness.collection.collection import Where
from niceness.data.vectors import as_matrix, check_same_rows
from niceness.engine.spaces.metrics import PRODUCT_METRICS, check_metric
from niceness.stores.adapters import PrecomputedSearcher
from niceness.stores.catalog import searcher_for
from niceness.stores.collection_store import CollectionStore, where_as_json
from niceness.stores.store import Store


@contextmanager
def open_evaluation(
    search: object,
    inputs: SearchInputs,
    k: int | None,
    metric: str | None,
    allowed: ColumnLike | None,
    where: str | Where | None,
    seed: int,
) -> Iterator[Evaluation]:
    """Yield the evaluation. A store's snapshot lasts as long as the block."""
    unopened = searcher_for(search)
    choices = (*PRODUCT_METRICS, "hamming") if isinstance(unopened, Store) else PRODUCT_METRICS
    metric = None if metric is None else one_of(check_metric(metric), "metric", choices)
    if isinstance(unopened, Store) and (inputs.vectors is not None or inputs.ids is not None):
        raise InputError("a store supplies its own vectors and ids; pass queries by name")
    if isinstance(unopened, CollectionStore):
        if allowed is not None:
            raise InputError(
                "a collection filters by metadata and not by ids; pass where (--where) in place of "
                "allowed"
            )
        where = where if isinstance(where, str | None) else where_as_json(where)
    elif not isinstance(where, str | None):
        raise InputError("only a collection's where is a dict; a database takes its own SQL")
    with unopened.open(metric, where) as searcher:
        if inputs.vectors is None:
            if (contents := searcher.contents()) is None:
                remedy = "pass the vectors that the search holds"
                if isinstance(searcher, Store):
                    remedy = f"{type(searcher).__name__} must define the method contents(self)"
                raise InputError(f"{remedy}, to find the true neighbours")
            inputs = replace(inputs, vectors=contents[0], ids=contents[1])
        elif searcher is not search:  # another library's index may take its bits packed
            inputs = replace(inputs, vectors=searcher.prepare_queries(inputs.vectors))
        if inputs.queries is not None:
            inputs = replace(inputs, queries=searcher.prepare_queries(inputs.queries))
        if isinstance(searcher, PrecomputedSearcher):
            _check_found(searcher, inputs)
        evaluation = prepare_evaluation(searcher, inputs, seed, k, metric, allowed, where)
        yield (
            _within_answers(evaluation, searcher)
            if isinstance(searcher, PrecomputedSearcher)
            else evaluation
        )


def _check_found(found: PrecomputedSearcher, inputs: SearchInputs) -> None:
    if inputs.queries is None:
        raise InputError("found ids need the queries that they answer; pass queries (--queries)")
    marked = query_mask(inputs, len(as_matrix(inputs.vectors, "vectors")))
    n_queries = len(as_matrix(inputs.queries, "queries")) if marked is None else int(marked.sum())
    check_same_rows(len(found.id_lists), "the table of found ids", n_queries, "queries")


def _within_answers(evaluation: Evaluation, found: PrecomputedSearcher) -> Evaluation:
    """Return an evaluation that asks for no more ids than were given.

    A query that is a row spends a place on itself, and a table of ids cannot be asked for another.
    """
    workload, k = evaluation.workload, evaluation.k
    longest = max(k, *map(len, found.id_lists))
    if not (is_short := k + workload.n_own > longest).any():
        return evaluation
    if is_short.mean() > 0.5:
        k = longest - int(np.median(workload.n_own))
        if k < 1:
            raise InputError(
                "most queries are rows of the database, and their answers have room for nothing "
                "else; give more ids for each query, or pass other queries"
            )
        note = f"Most queries spend a place of their answer on their own row, so k is {k}."
        evaluation = replace(evaluation, k=k, notes=(*evaluation.notes, note))
        if not (is_short := k + workload.n_own > longest).any():
            return evaluation
    note = (
        f"{is_short.sum():,} of the queries were left out, since their own rows leave too few "
        "other ids in their answers."
    )
    return replace(
        evaluation, workload=workload.select_queries(~is_short), notes=(*evaluation.notes, note)
    )
