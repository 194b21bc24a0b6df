"""Certifying the cheapest of many searchers without dividing the confidence among them.

Each rung is tested at the full `delta`, and the descent ends at the first failure. Any wrong answer
needs the first rung that truly misses the goal to pass its test, which has a chance of at most
`delta`, however many were tried and whether or not quality falls with cost. That holds only if the
rungs were fixed without these queries.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from niceness.base.progress import announced_as
from niceness.certifying.goal import Goal
from niceness.certifying.grader import Outcomes, grade
from niceness.certifying.truth import Truth

# Each effort below the pilot's choice is at most this share of the last.
DESCENT = 0.97

SomeSearcher = TypeVar("SomeSearcher", bound=Any)


@dataclass(frozen=True)
class Rung(Generic[SomeSearcher]):
    searcher: SomeSearcher
    outcomes: Outcomes
    passed: bool


def descend(
    ladder: Iterable[SomeSearcher], truth: Truth, goal: Goal
) -> Iterator[Rung[SomeSearcher]]:
    """Every rung that was tested. The last that passed is certified to meet the goal."""
    for searcher in ladder:
        with announced_as(f"Certifying {searcher.name}"):
            outcomes = grade(searcher, truth)
        yield (rung := Rung(searcher, outcomes, goal.slack(outcomes) >= 0))
        if not rung.passed:
            return


def screened(
    specs: Sequence[Any], looks_good: Callable[[Any], bool], test: Callable[[Any], Rung[Any]]
) -> Rung[Any]:
    """The last rung tested, from the cheapest that looks good upwards, until one passes.

    This skips rungs by the very queries that test them, so each test may spend only its own share
    of `delta`. In return one test is usually enough.
    """
    place = bisect_left(specs, True, lo=1, key=lambda spec: not looks_good(spec)) - 1
    step = 1
    while not (rung := test(specs[place])).passed and place:
        place, step = max(0, place - step), 2 * step
    return rung


def rung_costs(costs: Sequence[Any], chosen: float, goal: Goal, descent: float) -> list[Any]:
    """Of ascending `costs`: a few above the pilot's choice, then each `descent` of the last."""
    places = {min(len(costs) - 1, bisect_left(costs, chosen * factor)) for factor in goal.headroom}
    rungs = [costs[place] for place in sorted(places, reverse=True)]
    for cost in reversed(costs):
        if cost <= rungs[-1] * descent:
            rungs.append(cost)
    return rungs
