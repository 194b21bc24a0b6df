"""Scoring a search against the exact one, query by query."""

from typing import Any

import numpy as np

from niceness.certifying.answer import distinct_rows
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.truth import Truth

# Each query's number for every target that the workload allows.
Outcomes = dict[str, np.ndarray]


def grade(searcher: Any, truth: Truth) -> Outcomes:
    queries, n_rows = truth.workload.queries, truth.workload.database.shape[0]
    answer = searcher.search(queries, truth.depth)
    found = truth.without_own(distinct_rows(answer, len(queries), truth.depth, n_rows))
    return {
        name: target.outcomes(found, truth)
        for name, target in TARGETS.items()
        if target.applies(truth.workload)
    }
