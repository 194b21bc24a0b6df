"""A collection's certificate, from the calibration of its present rows."""

import sqlite3

from niceness.base.values import Estimate
from niceness.certifying.certificate import (
    POOR_RECALL,
    Certificate,
    exact_certificate,
    recall_details,
)
from niceness.certifying.goal import Goal
from niceness.certifying.workload import COLLECTION, GIVEN_QUERIES, OWN_ROWS
from niceness.collection.calibration import DEFAULT_K, DELTA
from niceness.collection.index import Calibration
from niceness.collection.rows import read_records
from niceness.collection.snapshot import Snapshot

FORMER_QUERIES = (
    "Searches still scan the extra rows that the queries given to optimize needed. Those queries "
    "were not kept, so this certificate cannot cover them."
)


def certificate_of(
    connection: sqlite3.Connection,
    snapshot: Snapshot,
    calibration: Calibration | None,
    recall: float,
) -> Certificate:
    """Return the certificate of the snapshot, whose version a `calibration` must have."""
    state, goal = snapshot.state, Goal({"recall": recall}, DEFAULT_K, DELTA)
    if calibration is None or calibration.efforts[DEFAULT_K - 1] >= snapshot.n_indexed:
        return exact_certificate(COLLECTION, state.metric, state.n_rows, goal)
    recalls, numbers = calibration.recalls, calibration.numbers
    has_former_queries = state.effort_factor > 1 and not calibration.is_of_given_queries

    def name_of(at: int) -> str:
        if calibration.is_of_given_queries:
            return f"query {numbers[at]}"
        return f"id {read_records(connection, [int(numbers[at])])[0][0]}"

    return Certificate(
        {"recall": Estimate(float(recalls.mean()), recall, 1.0)},
        1 - DELTA,
        database_rows=state.n_rows,
        k=DEFAULT_K,
        rescore=None,
        covers=GIVEN_QUERIES if calibration.is_of_given_queries else OWN_ROWS,
        notes=(),
        context=(FORMER_QUERIES,) if has_former_queries else (),
        search=COLLECTION,
        metric=state.metric,
        poor_share=Estimate(float((recalls < POOR_RECALL).mean()), 0.0, 1.0),
        settings={"indexed rows scanned": int(calibration.efforts[DEFAULT_K - 1])},
        targets=goal.limits,
        **recall_details(recalls, numbers, DEFAULT_K, name_of),
    )
