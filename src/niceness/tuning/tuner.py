"""Choosing a ladder of efforts on the pilot's queries, and descending it."""

import numbers
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.base.progress import announced_as
from niceness.certifying.goal import Goal
from niceness.certifying.grader import grade
from niceness.certifying.ladder import Rung, descend, rung_costs
from niceness.certifying.pilot import least_passing
from niceness.certifying.truth import Truth
from niceness.stores.backend import Backend
from niceness.tuning.bench import Bench, Setting
from niceness.tuning.result import Measured

# Each rung below the pilot's choice is at most this share of the last.
DESCENT = 0.97
# Of a second knob's values that can pass, this many are timed against each other.
RIVALS = 3
WARM_UP_QUERIES = 20

Efforts = dict[float, Any]  # by their cost, ascending


def check_efforts(efforts: Any) -> Efforts | None:
    if efforts is None:
        return None
    is_listed = isinstance(efforts, Iterable) and not isinstance(efforts, str | Mapping)
    listed = [e.item() if isinstance(e, np.generic) else e for e in efforts] if is_listed else []
    if not listed or None in listed:
        raise InputError(f"efforts must list the values to choose among, not {efforts!r}")
    if not all(isinstance(effort, numbers.Real) for effort in listed):
        return {1.25**place: effort for place, effort in enumerate(listed)}
    shift = 1 - min(listed) if min(listed) <= 0 else 0
    return {effort + shift: effort for effort in sorted(listed)}


@dataclass
class Tuner:
    bench: Bench
    goal: Goal
    pilot: Truth
    final: Truth
    given: Efforts | None
    frontier: list[Measured] = field(default_factory=list)

    def certified(self) -> Rung[Setting] | None:
        backend, efforts, chosen = self._choice()
        costs = rung_costs(list(efforts), chosen, self.goal, 1 - 1e-9 if self.given else DESCENT)
        ladder = (Setting(self.bench, backend, self.final.workload, efforts[c]) for c in costs)
        best = None
        for rung in descend(ladder, self.final, self.goal):
            self.frontier.append(_measured(rung, "certification"))
            best = rung if rung.passed else best
        return best

    def _choice(self) -> tuple[Backend, Efforts, float]:
        """The quickest variant's least cost that looks set to pass, or else the dearest of all."""
        backend, variants = self.bench.backend, self.bench.backend.variants()
        efforts = self.given or {effort: effort for effort in backend.efforts(self.final.depth)}
        # The first search pays for cold caches, which would spoil its timing.
        some = self.pilot.workload.asking(slice(WARM_UP_QUERIES))
        Setting(self.bench, backend, some, efforts[min(efforts)]).search(
            some.queries, self.final.depth
        )
        passing: list[tuple[float, int, float]] = []
        for place, variant in enumerate(variants):
            forecast = cache(partial(self._forecast, variant, efforts))
            if len(passing) == RIVALS or (len(variants) > 1 and not forecast(max(efforts)).passed):
                continue
            if (cost := _least_cost(list(efforts), forecast)) is not None:
                passing.append((forecast(cost).seconds_per_query, place, cost))
        _, place, cost = min(passing, default=(0, -1, max(efforts)))
        return variants[place], efforts, cost

    def _forecast(self, backend: Backend, efforts: Efforts, cost: float) -> Measured:
        setting = Setting(self.bench, backend, self.pilot.workload, efforts[cost])
        with announced_as(f"Trying {setting.name}"):
            outcomes = grade(setting, self.pilot)
        passed = self.goal.slack(outcomes, len(self.final.workload.queries)) >= 0
        self.frontier.append(_measured(Rung(setting, outcomes, passed), "pilot"))
        return self.frontier[-1]


def _least_cost(costs: list[float], forecast: Callable[[float], Measured]) -> float | None:
    """Doubling from the cheapest, since the dearest may take very long."""

    def passes(cost: float) -> bool:
        return forecast(cost).passed

    place = 0
    while not passes(costs[place]):
        if place == len(costs) - 1:
            return None
        failing, place = place, min(len(costs) - 1, bisect_left(costs, 2 * costs[place]))
    return least_passing(costs[failing : place + 1], passes) if place else costs[0]


def _measured(rung: Rung[Setting], stage: str) -> Measured:
    setting, scores = (
        rung.searcher,
        {n: float(values.mean()) for n, values in rung.outcomes.items()},
    )
    count = len(setting.workload.queries)
    return Measured(
        setting.effort,
        setting.settings,
        scores,
        setting.seconds_per_query,
        stage,
        count,
        rung.passed,
    )
