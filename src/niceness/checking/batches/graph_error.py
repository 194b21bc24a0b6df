"""Intervals for scores from an approximate graph, from random rows that are searched exactly."""

import numpy as np

from niceness.base.values import Estimate
from niceness.stats.betting import betting_lower

# If the graph errs on none of this many rows, it errs on under 0.2% of all, with 95% confidence.
N_DRAWS = 2000


class LabelSample:
    """Independent draws, each of a label in proportion to its weight and then of one of its rows.

    The mean of a value over the draws estimates the weighted mean of the labels' own means.
    """

    def __init__(self, weights: np.ndarray, sizes: np.ndarray, seed: list[int]) -> None:
        generator = np.random.default_rng(seed)
        self.labels = generator.choice(len(weights), N_DRAWS, p=weights / weights.sum())
        self.positions = generator.integers(sizes[self.labels])  # among the label's rows
        self.errors = np.zeros(N_DRAWS)  # each between -1 and 1, for the caller to fill in

    def corrected(self, value: float, delta: float, scale: float = 1) -> Estimate:
        """Return the interval of `value` plus `scale` times the mean error."""
        both = (1 + np.array([self.errors, -self.errors])) / 2
        below, negated_above = scale * (2 * betting_lower(both, delta / 2) - 1)
        return within(value, value + below, value - negated_above)

    def most_error(self, delta: float) -> float:
        """Return an upper limit on the mean of errors that are never negative."""
        return 1 - float(betting_lower(1 - self.errors, delta))


def within(value: float, low: float, high: float) -> Estimate:
    """Return a score between 0 and 1, with its value moved into the interval if need be."""
    low, high = float(np.clip(low, 0, 1)), float(np.clip(high, 0, 1))
    return Estimate(float(np.clip(value, low, high)), low, high)
