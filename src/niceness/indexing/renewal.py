"""Certifying an index again, on the rows that it holds now."""

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.certificate import certificate_of
from niceness.certifying.goal import check_goal
from niceness.certifying.grader import grade
from niceness.certifying.inputs import Asked, check_workload, kept_rows, row_ids
from niceness.certifying.pilot import split_queries
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload
from niceness.data.id_lookup import IdLookup
from niceness.indexing.collection import View
from niceness.indexing.efforts import IndexSearcher, least_effort
from niceness.indexing.names import with_gaps
from niceness.indexing.searching import Scanner
from niceness.indexing.standing import MOST_MEASURED, Standing, thinned


def bench(
    standing: Standing, scanner: Scanner, view: View, metric: str, asked: Asked, vectors: np.ndarray
) -> tuple[IndexSearcher, Workload]:
    old, serials = standing.certificate, view.serials
    # Another seed for each state, so that rows that stand in for queries are drawn afresh.
    workload = check_workload(asked, vectors, metric, old.k, view.n_serials, standing.columns)
    kept = kept_rows(workload)
    places = np.arange(len(kept))
    if asked.ids is not None or not standing.is_in_order(len(kept), view.n_rows):
        wanted = with_gaps(view.table, serials)
        places = IdLookup(row_ids(asked, len(vectors))[kept]).rows(wanted)
        if (places < 0).any():
            raise InputError(
                f"vectors has no row for {(places < 0).sum():,} of the index's ids, such as "
                f"{wanted[places < 0].tolist()[0]!r}; pass one for each of index.ids, in that "
                "order, or name them with ids"
            )
        if len(places) < len(kept):
            workload, places = workload.among(np.sort(places)), places.argsort().argsort()
    rows = np.full(view.n_serials + 1, -1)
    rows[serials] = places
    searcher = IndexSearcher(
        scanner, view, rows, workload.database, metric, old.rescore, standing.effort
    )
    return searcher, workload


def certified(standing: Standing, searcher: IndexSearcher, workload: Workload) -> Standing:
    old = standing.certificate
    outcomes = grade(searcher, truth := Truth(workload, old.k))
    notes = ["Recall is near zero. Check the order of the rows."] * bool(
        outcomes["recall"].mean() < 0.05
    )
    certificate = certificate_of(
        truth, outcomes, old.confidence_level, None, notes, **searcher.terms
    )
    return standing.renewed(certificate, searcher.effort)


def tuned(
    standing: Standing, searcher: IndexSearcher, workload: Workload, recall: float | None
) -> Standing:
    old = standing.certificate
    goal = check_goal(
        {"recall": standing.recall if recall is None else recall}, old.k, old.confidence_level
    )
    pilot, final = (Truth(part, old.k) for part in split_queries(workload, goal))
    effort, certificate, frontier = least_effort(searcher, goal, pilot, final, "build it anew")
    frontier = thinned(frontier, MOST_MEASURED, -2)
    return standing.renewed(certificate, effort, frontier=frontier, recall=goal.limits["recall"])
