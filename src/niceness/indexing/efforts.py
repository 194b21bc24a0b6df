"""Certifying the whole search at the least effort that will do."""

import math
import time
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from niceness.base.progress import announced_as
from niceness.certifying.certificate import Certificate, certificate_of
from niceness.certifying.goal import Goal
from niceness.certifying.grader import grade
from niceness.certifying.ladder import DESCENT, Rung, descend, rung_costs
from niceness.certifying.measured import Measured, measured, shortfall
from niceness.certifying.pilot import least_by_doubling
from niceness.certifying.searcher import efforts_between
from niceness.certifying.truth import Truth
from niceness.data.blocks import Rows
from niceness.engine.search import rescored
from niceness.indexing.collection import View
from niceness.indexing.searching import Scanner

# Of the misses allowed, the share that heads may rule out; and the fewest by which to judge that.
RULED_OUT, LEAST_RULED_OUT = 0.025, 2
DOUBTS = 0.85 ** np.arange(9)


@dataclass
class IndexSearcher:
    """`rows` has each serial's row of `database`, and ends with -1 for none."""

    scanner: Scanner
    view: View
    rows: np.ndarray
    database: Rows
    metric: str
    rescore: int | None
    effort: int
    seconds_per_query: float = math.nan

    @property
    def settings(self) -> dict[str, Any]:
        return {"effort": self.effort}

    @property
    def name(self) -> str:
        return f"the index at effort {self.effort}"

    @property
    def terms(self) -> dict[str, Any]:
        """Of its certificate."""
        return {"search": self.name, "rescore": self.rescore}

    def search(self, queries: np.ndarray, k: int) -> np.ndarray:
        start = time.perf_counter()
        serials, _ = self.scanner.search(self.view, queries, max(k, self.rescore or k), self.effort)
        found = self.rows[serials]
        if self.rescore:
            found = rescored(self.database, queries, self.metric, found, k)
        self.seconds_per_query = (time.perf_counter() - start) / len(queries)
        return found


def is_promising(searcher: IndexSearcher, goal: Goal, pilot: Truth, final: Truth) -> bool:
    """Whether the pilot passes at some effort, with room to spare for its own luck."""
    count = min(
        len(final.workload.queries), max(len(pilot.workload.queries), 4 * goal.queries_needed)
    )
    efforts = (2 * searcher.effort, searcher.scanner.n_lists)
    return any(goal.slack(grade(replace(searcher, effort=e), pilot), count) >= 0 for e in efforts)


def least_doubt(searcher: IndexSearcher, goal: Goal, pilot: Truth) -> float:
    """The margin on rough keys below which the pilot loses true neighbours."""

    def misses(doubt: float) -> float:
        searcher.scanner.set_doubt(doubt)
        return float((1 - grade(searcher, pilot)["recall"]).sum() * goal.k)

    doubt = searcher.scanner.terms.doubt
    allowed = RULED_OUT * (1 - goal.limits["recall"]) * goal.k * len(pilot.workload.queries)
    if allowed >= LEAST_RULED_OUT:
        most = misses(1.5 * doubt) + allowed
        harmless = takewhile(lambda share: misses(share * doubt) <= most, DOUBTS)
        doubt *= float(min(harmless, default=1.25))
    searcher.scanner.set_doubt(doubt)
    return doubt


def least_effort(
    searcher: IndexSearcher, goal: Goal, pilot: Truth, final: Truth, remedy: str
) -> tuple[int, Certificate, tuple[Measured, ...]]:
    efforts, frontier = efforts_between(1, searcher.scanner.n_lists), []

    def passes(effort: int) -> bool:
        with announced_as(f"Trying effort {effort}"):
            outcomes = grade(tried := replace(searcher, effort=effort), pilot)
        passed = goal.slack(outcomes, len(final.workload.queries)) >= 0
        frontier.append(measured(Rung(tried, outcomes, passed), "pilot"))
        return passed

    searcher.search(pilot.workload.queries[:1], 1)  # compiling would spoil the first timing
    chosen = least_by_doubling(efforts, passes) or efforts[-1]
    ladder = (replace(searcher, effort=e) for e in rung_costs(efforts, chosen, goal, DESCENT))
    rungs = list(descend(ladder, final, goal))
    frontier += [measured(rung, "certification") for rung in rungs]
    if not (passed := [rung for rung in rungs if rung.passed]):
        raise shortfall(goal, tuple(frontier), remedy)
    best, level = passed[-1], round(1 - goal.delta, 12)
    certificate = certificate_of(final, best.outcomes, level, goal, (), **best.searcher.terms)
    return best.searcher.effort, certificate, tuple(frontier)
