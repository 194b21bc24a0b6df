"""What projections do to distances: Lemma 3.1, Theorem 3.2 and Johnson-Lindenstrauss."""

import math

import numpy as np
from numpy.typing import ArrayLike

from niceness.base.arguments import number_between, whole_number
from niceness.base.errors import InputError
from niceness.theory.bound import Bound, at_most, check_curve


def pca_gap_bound(discarded_variance: float, gap: float) -> Bound:
    """Lemma 3.1, corrected: `P[d - d'' >= gap] <= 2 tau / gap^2`.

    It holds for any orthogonal projection that discards a total variance `tau`, and exactly on a
    data set whose variances divide by n - 1.

    >>> print(pca_gap_bound(0.01, 1), "and", pca_gap_bound(0.01, 0.1))
    0.02 and 1 (vacuous)
    """
    return at_most(2 * _variance(discarded_variance) / number_between(gap, "gap", 0) ** 2)


def pca_shrunk_bound(
    discarded_variance: float, radius: ArrayLike, shrunk: ArrayLike, factor: float = 2
) -> Bound:
    """Theorem 3.2, corrected: f1 never exceeds `f1(t) + 2 tau / ((factor^2 - 1) t^2)`; f2 is 0.

    `shrunk` is f1 as measured at each `radius`; the best of them serves as `t`.

    >>> print(pca_shrunk_bound(0.03, [0.5, 1], [0, 0.01]))
    0.03
    """
    radii, shares = check_curve(radius, shrunk, "shrunk")
    deviation = math.sqrt(_variance(discarded_variance))
    return at_most(
        shrunk_bounds(deviation, radii, shares, number_between(factor, "factor", 1)).min()
    )


def shrunk_bounds(
    discarded_deviation: float, radii: np.ndarray, shrunk: np.ndarray, factor: float
) -> np.ndarray:
    """Theorem 3.2 with each radius as `t`."""
    with np.errstate(over="ignore"):
        return shrunk + 2 * (discarded_deviation / radii) ** 2 / (factor**2 - 1)


def printed_pca_gap_bound(n_discarded: int, variance_each: float, gap: float) -> Bound:
    """Lemma 3.1 as printed, `8 D^2 e^2 / gap^2`. False: it squares a variance."""
    return at_most(
        8 * (n_discarded * _variance(variance_each) / number_between(gap, "gap", 0)) ** 2
    )


def printed_pca_shrunk_bound(
    n_discarded: int, variance_each: float, radius: float, shrunk: float
) -> Bound:
    """Theorem 3.2 as printed, `f1(t) + 512 D^2 e^2 / (3 t^2)`. False, like the lemma."""
    radii, shares = check_curve(radius, shrunk, "shrunk")
    return at_most((shares + 512 * (n_discarded * _variance(variance_each) / radii) ** 2 / 3).min())


def johnson_lindenstrauss_dimension(n_rows: int, epsilon: float, delta: float | None = None) -> int:
    """Dimensions at which a Gaussian map can keep every squared distance within `1 +- epsilon`.

    Without `delta`, such a map exists. With it, a random one fails with at most that probability.
    A result at or above the data's own dimension is vacuous.

    >>> johnson_lindenstrauss_dimension(60_000, 0.1)
    9431
    """
    n_rows, epsilon = whole_number(n_rows, "n_rows", 2), number_between(epsilon, "epsilon", 0, 1)
    failure = 1 if delta is None else number_between(delta, "delta", 0, 1)
    # Each of fewer than n^2 one-sided events has a chance of exp(-dimension * rate) at most.
    rate = epsilon**2 / 4 - epsilon**3 / 6
    return math.ceil((2 * math.log(n_rows) - math.log(failure)) / rate)


def _variance(value: float) -> float:
    if not value >= 0:
        raise InputError(f"a variance cannot be {value!r}")
    return value
