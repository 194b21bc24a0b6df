"""Scoring a search against the exact one, query by query."""

import numpy as np

from niceness.certifying.answer import distinct_rows
from niceness.certifying.searcher import Searcher
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.truth import Truth

# Each query's number for every target that the workload allows.
Outcomes = dict[str, np.ndarray]


def grade(searcher: Searcher, truth: Truth) -> Outcomes:
    queries, n_rows = truth.workload.queries, truth.workload.database.shape[0]
    found = distinct_rows(searcher.search(queries, truth.k), len(queries), truth.k, n_rows)
    return {
        name: target.outcomes(found, truth)
        for name, target in TARGETS.items()
        if target.applies(truth.workload)
    }
