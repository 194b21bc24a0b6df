"""Waudby-Smith and Ramdas' betting bound on the mean of outcomes in [0, 1].

A gambler who bets that each outcome will exceed `p` is unlikely ever to get rich unless the mean
does. The outcomes must come in random order.
"""

import math

import numpy as np

from niceness.base.jit import kernel

HALVINGS = 30


def betting_lower(outcomes: np.ndarray, delta: float, population: int | None = None) -> np.ndarray:
    """For each line of outcomes. With `population`, they were drawn from it without replacement.

    >>> round(float(betting_lower(np.ones(100), 0.05)), 4)
    0.9691
    """
    lines = np.ascontiguousarray(np.atleast_2d(outcomes), dtype=np.float64)
    bounds, scratch = np.empty(len(lines)), np.empty((3, lines.shape[1]))
    _lower_bounds(lines, delta, population or 0, scratch, bounds)
    return bounds.reshape(np.shape(outcomes)[:-1])


@kernel
def _lower_bounds(
    lines: np.ndarray, delta: float, population: int, scratch: np.ndarray, bounds: np.ndarray
) -> None:
    """Writes `bounds`. Were the mean `p`, that of the rest would be `p * slopes[t] - drawn[t]`."""
    bets, slopes, drawn = scratch[0], scratch[1], scratch[2]
    count = lines.shape[1]
    appetite = 2 * math.log(1 / delta) / count
    for line in range(len(lines)):
        outcomes, total, squares = lines[line], 0.0, 0.25
        for t in range(count):
            bets[t] = min(1.0, math.sqrt(appetite * (t + 1) / squares))
            slopes[t] = population / (population - t) if population else 1.0
            drawn[t] = total / (population - t) if population else 0.0
            total += outcomes[t]
            squares += (outcomes[t] - (0.5 + total) / (t + 2)) ** 2
        refuted, standing = 0.0, 1.0
        for _ in range(HALVINGS if total else 0):
            mean, wealth = (refuted + standing) / 2, 1.0
            for t in range(count):
                expected = min(1.0, max(0.0, mean * slopes[t] - drawn[t]))
                wealth *= 1 + bets[t] * (outcomes[t] - expected)
                if not 1e-300 < wealth < 1 / delta:
                    break
            refuted, standing = (mean, standing) if wealth >= 1 / delta else (refuted, mean)
        bounds[line] = refuted
