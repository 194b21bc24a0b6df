"""Probabilistic Lipschitzness, and the bound that carries it through a reduction."""

import numpy as np

from niceness.engine.pairs import PairCounts
from niceness.engine.space import TIE


def closer_than(histogram: np.ndarray) -> np.ndarray:
    """From counts by bin to the count below each radius."""
    return histogram.cumsum(axis=-1)[..., :-1]


def pl_conditional(histogram: np.ndarray) -> np.ndarray:
    """Among pairs closer than each radius, the share with different labels; NaN with no pairs."""
    alike, unlike = closer_than(histogram)
    with np.errstate(invalid="ignore"):
        return unlike / (alike + unlike)


def count_closer(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """How many distances are strictly below each radius."""
    return np.searchsorted(np.sort(distances) * (1 + TIE / 2), radii, side="left")


def transfer_bound(counts: PairCounts, radii: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Theorem 5.1: the least of `(alpha(cL) + f1(L)) / (beta(L/c) - f2(L/c))` over factors `c`.

    Off the grid, `cL` rounds up and `L/c` down. Both keep the bound valid: `beta - f2` counts the
    close pairs that were not stretched, so it grows with the radius.
    """
    unlike = counts.original[1].cumsum()  # the last entry stands for any larger radius
    close = closer_than(counts.original.sum(axis=0))
    bound = np.ones(len(radii))
    for factor, shrunk, stretched in zip(factors, counts.shrunk, counts.stretched, strict=True):
        above = np.searchsorted(radii, radii * factor * (1 - TIE / 4), side="left")
        below = np.searchsorted(radii, radii / factor * (1 + TIE / 4), side="right")
        stay_close = np.append(0, close - closer_than(stretched))[below]
        offenders = unlike[above] + closer_than(shrunk)
        bound = np.minimum(bound, np.where(stay_close > 0, offenders / stay_close.clip(min=1), 1))
    return bound
