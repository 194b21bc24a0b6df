"""One effort's scores and speed."""

from dataclasses import dataclass
from typing import Any

from niceness.base.strict_json import attributes, entries
from niceness.base.values import Frozen
from niceness.certifying.goal import Goal, TargetNotMet, wanted_and_found
from niceness.certifying.ladder import Rung

_MEASURED_KEYS = (
    "effort",
    "settings",
    "scores",
    "seconds_per_query",
    "stage",
    "n_queries",
    "passed",
)


@dataclass(frozen=True, eq=False)
class Measured(Frozen):
    """One effort's mean `scores` and speed at a `stage`: "pilot" or "certification".

    They are measurements, with no interval. Only at the last stage does `passed` mean certified.
    An index or function is timed on a batch, and a store on one query after another.
    """

    effort: Any
    settings: dict[str, Any]
    scores: dict[str, float]
    seconds_per_query: float
    stage: str
    n_queries: int
    passed: bool


def measured(rung: Rung[Any], stage: str) -> Measured:
    """Of a searcher that knows its `effort` and `settings`, and has timed itself."""
    searcher, outcomes = rung.searcher, rung.outcomes
    return Measured(
        searcher.effort,
        searcher.settings,
        {name: float(values.mean()) for name, values in outcomes.items()},
        searcher.seconds_per_query,
        stage,
        len(outcomes["recall"]),
        rung.passed,
    )


def write_frontier(frontier: tuple[Measured, ...]) -> list[dict[str, Any]]:
    return [attributes(entry, _MEASURED_KEYS) for entry in frontier]


def read_frontier(listed: list[dict[str, Any]]) -> tuple[Measured, ...]:
    return tuple(Measured(**entries(entry, _MEASURED_KEYS)) for entry in listed)


def shortfall(goal: Goal, frontier: tuple[Measured, ...], remedy: str) -> TargetNotMet:
    closest = frontier[-1]
    wanted, found = wanted_and_found(goal, closest.scores)
    text = (
        f"no effort could be certified for {wanted}. The effort {closest.effort!r} measured "
        f"{found} on {closest.n_queries:,} queries. Relax the target, add queries, or {remedy}"
    )
    return TargetNotMet(text, closest, frontier)
