"""Choosing a ladder of efforts on the pilot's queries, and descending it."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.base.progress import announced_as
from niceness.certifying.goal import Goal
from niceness.certifying.grader import grade
from niceness.certifying.ladder import DESCENT, Rung, descend, rung_costs
from niceness.certifying.measured import Measured, measured
from niceness.certifying.pilot import least_by_doubling
from niceness.certifying.searcher import Searcher
from niceness.certifying.truth import Truth
from niceness.tuning.bench import Bench, Setting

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
        (backend, *dearer), efforts, chosen = self._choice()
        costs = rung_costs(list(efforts), chosen, self.goal, 1 - 1e-9 if self.given else DESCENT)
        # A second knob caps what any effort can reach, so the ladder starts a step up in that too.
        steps = [(variant, costs[0]) for variant in dearer[:1]] + [(backend, c) for c in costs]
        ladder = (Setting(self.bench, b, self.final.workload, efforts[c]) for b, c in steps)
        best = None
        for rung in descend(ladder, self.final, self.goal):
            self.frontier.append(measured(rung, "certification"))
            best = rung if rung.passed else best
        return best

    def _choice(self) -> tuple[Sequence[Searcher], Efforts, float]:
        """The variants from the quickest that looks set to pass, and its least such cost.

        If none does, the dearest of both.
        """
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
            # A later variant costs more at the same effort, so it can only win at a lower one.
            costs = [cost for cost in efforts if not passing or cost < passing[-1][2]]
            if len(passing) == RIVALS or not costs:
                break
            if len(variants) > 1 and not forecast(max(costs)).passed:
                continue
            cost = least_by_doubling(costs, partial(_passes, forecast))
            if cost is not None:
                passing.append((forecast(cost).seconds_per_query, place, cost))
        _, place, cost = min(passing, default=(0, -1, max(efforts)))
        return variants[place:], efforts, cost

    def _forecast(self, backend: Searcher, efforts: Efforts, cost: float) -> Measured:
        setting = Setting(self.bench, backend, self.pilot.workload, efforts[cost])
        with announced_as(f"Trying {setting.name}"):
            outcomes = grade(setting, self.pilot)
        passed = self.goal.slack(outcomes, len(self.final.workload.queries)) >= 0
        self.frontier.append(measured(Rung(setting, outcomes, passed), "pilot"))
        return self.frontier[-1]


def _passes(forecast: Callable[[float], Measured], cost: float) -> bool:
    return forecast(cost).passed
