"""Confidence intervals for a proportion."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv, rel_entr

Interval = tuple[np.ndarray, np.ndarray]


def binomial_lower(hits: ArrayLike, draws: ArrayLike, delta: float) -> np.ndarray:
    """Return the one-sided Clopper-Pearson lower limit.

    >>> round(float(binomial_lower(100, 100, 0.05)), 4)
    0.9705
    """
    hits, draws = np.asarray(hits), np.asarray(draws)
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), draws - hits + 1, delta), 0.0)


def binomial_interval(hits: ArrayLike, draws: ArrayLike, delta: float) -> Interval:
    """Return the two-sided Clopper-Pearson interval."""
    misses = np.subtract(draws, hits)
    return binomial_lower(hits, draws, delta / 2), 1 - binomial_lower(misses, draws, delta / 2)


def median_interval(sample: np.ndarray, delta: float) -> tuple[float, float]:
    """Return the order statistics of a random sample that enclose the population's median.

    >>> median_interval(np.arange(1.0, 101), 0.05)
    (40.0, 61.0)
    """
    ordered = np.concatenate([[-np.inf], np.sort(sample), [np.inf]])
    count = np.count_nonzero(bdtr(np.arange(len(sample)), len(sample), 0.5) <= delta / 2)
    return float(ordered[count]), float(ordered[-1 - count])


def fewest_in_population(hits: int, draws: int, population: int, delta: float) -> int:
    """Return the exact lower confidence limit on a population's hits, drawn without replacement.

    >>> fewest_in_population(100, 100, 1000, 0.05), fewest_in_population(7, 10, 10, 0.05)
    (972, 7)
    """
    from scipy.stats import hypergeom

    def is_plausible(count: int) -> bool:
        return hypergeom.sf(hits - 1, population, count, draws) > delta

    return bisect_left(range(population - draws + hits), True, hits, key=is_plausible)


def population_band(sampled: Interval, n_rows: int, delta: float) -> Interval:
    """Widen a curve over the pairs of `n_rows` independent rows to a band on the population's.

    The band holds at all radii at once. The pairs of n rows carry only as much evidence as n / 2
    independent pairs (Hoeffding 1963).
    """
    (low, high), n_pairs = sampled, n_rows // 2
    limit = (math.log(2 * n_pairs / delta) + 1) / n_pairs
    return _lowest_within(low, limit), 1 - _lowest_within(1 - high, limit)


def _lowest_within(share: np.ndarray, limit: float) -> np.ndarray:
    """Return the lowest `p` whose KL divergence from `share` is within `limit`, by bisection."""
    outside, inside = np.zeros_like(share, dtype=float), np.array(share, dtype=float)
    for _ in range(50):
        middle = (outside + inside) / 2
        within = rel_entr(share, middle) + rel_entr(1 - share, 1 - middle) <= limit
        outside, inside = np.where(within, outside, middle), np.where(within, middle, inside)
    return outside
