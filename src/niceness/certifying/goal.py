"""The limits that a search must be shown to keep."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from niceness.base.arguments import number_between, whole_number
from niceness.base.errors import InputError
from niceness.certifying.grader import Outcomes
from niceness.certifying.targets.catalog import TARGETS


@dataclass(frozen=True)
class Goal:
    """Several targets share `delta` undivided, since passing means passing each."""

    limits: dict[str, float]
    k: int
    delta: float

    @property
    def headroom(self) -> tuple[float, ...]:
        return max((TARGETS[name].headroom for name in self.limits), key=max)

    def slack(self, outcomes: Outcomes, n_queries: int | None = None) -> float:
        """Not negative if all limits are kept, or would be by `n_queries` like these."""

        def slack_of(name: str) -> float:
            target, values = TARGETS[name], outcomes[name]
            shown = target.limit(np.resize(values, n_queries or len(values)), self.k, self.delta)
            return target.direction * (shown - self.limits[name])

        return min(map(slack_of, self.limits))

    @cached_property
    def queries_needed(self) -> int:
        """By a search that makes no mistake."""
        exact = {name: np.array([TARGETS[name].exact]) for name in self.limits}

        def suffices(count: int) -> bool:
            return self.slack(exact, count) >= 0

        most = next((10**power for power in range(2, 7) if suffices(10**power)), None)
        if most is None:
            raise InputError("certifying that needs over a million queries; relax the target")
        return bisect_left(range(most), True, lo=1, key=suffices)


def check_goal(given: dict[str, Any], k: Any, confidence_level: float) -> Goal:
    """`given` has each target's argument, or None."""
    limits = {name: number_between(v, name, 0, 1) for name, v in given.items() if v is not None}
    if not limits:
        raise InputError(f"there is no target; give {' or '.join(given)}, as in --recall 0.95")
    return Goal(limits, whole_number(k, "k"), 1 - confidence_level)
