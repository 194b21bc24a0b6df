"""One-sided limits on recall and on lost accuracy, and the tests that they pass or fail."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from niceness.stats.betting import betting_lower
from niceness.stats.fractions import binomial_lower

BEST = {"recall": 1.0, "accuracy_loss": 0.0}


def worst_mean(name: str, outcomes: np.ndarray, k: int, delta: float) -> float:
    """The least that the mean recall can be, or the most that the mean loss can be."""
    if name == "accuracy_loss":
        return 1 - 2 * float(betting_lower((1 - outcomes) / 2, delta))
    if k == 1:
        return float(binomial_lower(outcomes.sum(), len(outcomes), delta))
    return float(betting_lower(outcomes, delta))


@dataclass(frozen=True)
class Goal:
    """Several targets share `delta` undivided, since passing means passing each."""

    targets: dict[str, float]
    k: int
    delta: float

    def margin(self, outcomes: dict[str, np.ndarray], n_queries: int | None = None) -> float:
        """Not negative if all targets are met, or would be by `n_queries` like these."""
        margins = []
        for name, target in self.targets.items():
            values = np.resize(outcomes[name], n_queries or len(outcomes[name]))
            worst = worst_mean(name, values, self.k, self.delta)
            margins.append(worst - target if name == "recall" else target - worst)
        return min(margins)

    def queries_needed(self) -> int | None:
        """By a codec that makes no mistake; None if a million would not do."""
        perfect = {name: np.array([best]) for name, best in BEST.items()}

        def suffices(count: int) -> bool:
            return self.margin(perfect, count) >= 0

        most = next((10**power for power in range(2, 7) if suffices(10**power)), None)
        return most and bisect_left(range(most), True, lo=1, key=suffices)
