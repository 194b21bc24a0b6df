"""Waudby-Smith and Ramdas' betting bound on the mean of outcomes in [0, 1].

A gambler bets that each outcome will exceed `p`. If the mean is at most `p`, the wealth reaches
`1 / delta` with probability at most `delta` (Ville's inequality), so reaching it rejects `p`. The
bound is the largest rejected `p`. The outcomes must come in random order.
"""

import math

import numpy as np

from niceness.base.jit import kernel

BISECTION_STEPS = 30


def betting_lower(outcomes: np.ndarray, delta: float, population: int | None = None) -> np.ndarray:
    """Return a lower confidence bound on the mean, along the last axis.

    Give the `population` size if the outcomes were drawn from it without replacement.

    >>> round(float(betting_lower(np.ones(100), 0.05)), 4)
    0.9691
    """
    return _bisect(outcomes, delta, population or 0, 0.5, BISECTION_STEPS)


def betting_exceeds(outcomes: np.ndarray, mean: float, delta: float) -> np.ndarray:
    """Return whether the outcomes, along the last axis, show that their mean is above `mean`."""
    return _bisect(outcomes, delta, 0, mean, 1) > 0


def _bisect(
    outcomes: np.ndarray, delta: float, population: int, first: float, n_steps: int
) -> np.ndarray:
    samples = np.ascontiguousarray(np.atleast_2d(outcomes), dtype=np.float64)
    bounds, scratch = np.empty(len(samples)), np.empty((3, samples.shape[1]))
    _lower_bounds(samples, delta, population, first, n_steps, scratch, bounds)
    return bounds.reshape(np.shape(outcomes)[:-1])


@kernel
def _lower_bounds(
    samples: np.ndarray,
    delta: float,
    population: int,
    first: float,
    n_steps: int,
    scratch: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Write to `bounds` the bound for each row of `samples`, by bisection from `first`.

    `scratch` is (3, n_outcomes). If the population's mean is `p`, that of the outcomes not yet
    drawn at step `t` is `p * slopes[t] - drawn[t]`. A `population` of 0 means with replacement.
    """
    bets, slopes, drawn = scratch[0], scratch[1], scratch[2]
    count = samples.shape[1]
    bet_scale = 2 * math.log(1 / delta) / count
    for sample in range(len(samples)):
        outcomes, total, squares = samples[sample], 0.0, 0.25
        for t in range(count):
            bets[t] = min(1.0, math.sqrt(bet_scale * (t + 1) / squares))
            slopes[t] = population / (population - t) if population else 1.0
            drawn[t] = total / (population - t) if population else 0.0
            total += outcomes[t]
            squares += (outcomes[t] - (0.5 + total) / (t + 2)) ** 2
        rejected, accepted = 0.0, 1.0 if total else 0.0  # outcomes of all zeros reject no mean
        for step in range(n_steps):
            mean, wealth = (rejected + accepted) / 2 if step else first * accepted, 1.0
            for t in range(count):
                expected = min(1.0, max(0.0, mean * slopes[t] - drawn[t]))
                wealth *= 1 + bets[t] * (outcomes[t] - expected)
                if not 1e-300 < wealth < 1 / delta:
                    break
            rejected, accepted = (mean, accepted) if wealth >= 1 / delta else (rejected, mean)
        bounds[sample] = rejected
