"""What every target states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from niceness.base.values import Estimate
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload
from niceness.stats.betting import betting_lower
from niceness.stats.fractions import binomial_lower


@dataclass(frozen=True)
class Target:
    """One number per query, from `worst` to `best`, whose mean is certified."""

    outcomes: Callable[[np.ndarray, Truth], np.ndarray]  # of distinct rows, padded with -1
    worst: float
    best: float
    exact: float  # what the exact search scores
    label: str  # like `claim`, it may hold {k}
    claim: str  # ends where the limit follows
    # A ladder's first rungs, as multiples of the cost that the pilot chose. The less a small
    # pilot says about this target, the higher they must begin.
    headroom: tuple[float, ...]
    applies: Callable[[Workload], bool] = lambda workload: True
    is_share_of_k: bool = False  # and so either 0 or 1 when k is 1

    @property
    def direction(self) -> int:
        return 1 if self.best > self.worst else -1

    def limit(self, outcomes: np.ndarray, k: int, delta: float) -> float:
        """The worst that the mean can be, except with a chance of `delta`."""
        shares = (outcomes - self.worst) / (self.best - self.worst)
        if self.is_share_of_k and k == 1:
            least = binomial_lower(shares.sum(), len(shares), delta)
        else:
            least = betting_lower(shares, delta)
        return self.worst + float(least) * (self.best - self.worst)

    def estimate(self, outcomes: np.ndarray, limit: float | None) -> Estimate:
        """One-sided. Without a limit, it is the widest interval there is."""
        ends = sorted((self.worst if limit is None else limit, self.best))
        return Estimate(float(outcomes.mean()), *ends)

    def certain(self, score: Estimate) -> float | None:
        """The unfavourable end of its interval, unless that says nothing."""
        limit = score.low if self.direction > 0 else score.high
        return None if limit == self.worst else limit
