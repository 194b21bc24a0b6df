"""How well nearest neighbours learn nice labels: Theorems 4.1 to 4.3 and their lemmas.

The domain is the unit cube of `dimensions` dimensions. Curves are passed as values at one or more
radii, and the best radius is used. `k = 1` gives Theorem 4.1.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from niceness.base.arguments import number_between, whole_number
from niceness.theory.bound import Bound, SampleSize, at_most, check_curve, check_probability


def conditional_error_bound(
    n_train: int, dimensions: int, radius: ArrayLike, alpha: ArrayLike, k: int = 1
) -> Bound:
    """Theorems 4.1 and 4.2, corrected: the expected k-NN error, from close unlike pairs.

    `alpha` is the chance that a pair is close and differs in label. PL-Conditional bounds it, but
    no bound in terms of PL-Conditional alone improves with more rows.

    >>> print(conditional_error_bound(10_000, 1, 0.01, 1e-6))
    0.0201
    >>> print(conditional_error_bound(60_000, 784, 5.0, 0))
    1 (vacuous)
    """
    radii, shares = check_curve(radius, alpha, "alpha")
    lonely = _chance_of_few_cellmates(n_train, dimensions, radii, k)
    return at_most((lonely + n_train * shares / math.ceil(k / 2)).min())


def unary_error_bound(
    n_train: int, dimensions: int, radius: ArrayLike, pl_unary: ArrayLike, k: int = 1
) -> Bound:
    """Theorem 4.3, corrected: the expected k-NN error, from the population's PL-Unary."""
    radii, shares = check_curve(radius, pl_unary, "pl_unary")
    return at_most((_chance_of_few_cellmates(n_train, dimensions, radii, k) + shares).min())


def conditional_sample_size(
    epsilon: float, delta: float, dimensions: int, radius: ArrayLike, alpha: ArrayLike, k: int = 1
) -> SampleSize:
    """A number of rows at which the error exceeds `epsilon` with probability at most `delta`.

    The bound behind it grows again with the rows, so it speaks of this size and not of larger ones.
    """
    radii, shares = check_curve(radius, alpha, "alpha")
    allowed, log_cells = _allowed_error(epsilon, delta), _log_cell_places(dimensions, radii, k)
    # The smaller root in m of cells / m + m * alpha / ceil(k / 2) = allowed.
    with np.errstate(divide="ignore", over="ignore"):
        room = allowed**2 - 4 * np.exp(log_cells + np.log(shares / math.ceil(k / 2)))
    logs = log_cells + np.log(2 / (allowed + np.sqrt(room.clip(min=0))))
    return SampleSize(float(logs.min(where=room >= 0, initial=np.inf)) / math.log(10))


def unary_sample_size(
    epsilon: float,
    delta: float,
    dimensions: int,
    radius: ArrayLike,
    pl_unary: ArrayLike,
    k: int = 1,
) -> SampleSize:
    """From this many rows on, the error exceeds `epsilon` with probability at most `delta`.

    >>> print(unary_sample_size(0.1, 0.1, 784, 1.0, 0.001))
    10^1148.6 rows (vacuous)
    """
    radii, shares = check_curve(radius, pl_unary, "pl_unary")
    room = (_allowed_error(epsilon, delta) - shares).clip(min=0)
    with np.errstate(divide="ignore"):
        logs = _log_cell_places(dimensions, radii, k) - np.log(room)
    return SampleSize(float(logs.min()) / math.log(10))


def printed_conditional_sample_size(
    epsilon: float, delta: float, dimensions: int, inverse: Callable[[float], float], k: int = 1
) -> SampleSize:
    """Theorem 4.1 (`k = 1`) or 4.2 as printed. False. `inverse` inverts the bound on phi."""
    allowed = _allowed_error(epsilon, delta)
    constant, level = (2 / math.e, allowed / 2) if k == 1 else (4 * k, allowed / 4)
    return _printed_size(constant / allowed, dimensions, inverse(level))


def printed_unary_sample_size(
    epsilon: float, delta: float, dimensions: int, inverse: Callable[[float], float], k: int
) -> SampleSize:
    """Theorem 4.3 as printed. False for large `k`. `inverse` inverts the bound on PL-Unary."""
    allowed, k = _allowed_error(epsilon, delta), whole_number(k, "k")
    return _printed_size(4 * k / allowed, dimensions, inverse((allowed / 2) ** (2 / k)))


def empty_cell_mass_bound(n_cells: int, n_train: int) -> Bound:
    """Lemma A.1: the expected mass of the cells that hold no training row."""
    return at_most(whole_number(n_cells, "n_cells") / (whole_number(n_train, "n_train") * math.e))


def sparse_cell_mass_bound(n_cells: int, n_train: int, k: int) -> Bound:
    """Lemma A.2: the expected mass of the cells that hold fewer than `k` training rows."""
    places = whole_number(n_cells, "n_cells") * whole_number(k, "k", 2)
    return at_most(2 * places / whole_number(n_train, "n_train"))


def disagreement_bound(k: int, count: float, alpha: float) -> Bound:
    """Lemma A.3, corrected: the chance that `count` of `k` draws are close and unlike."""
    expected = whole_number(k, "k") * float(check_probability(alpha, "alpha"))
    return at_most(expected / number_between(count, "count", 0))


def printed_disagreement_bound(k: int, count: float, pl_conditional: float) -> Bound:
    """Lemma A.3 as printed: the same form in phi, given that all draws are close. False."""
    return disagreement_bound(k, count, pl_conditional)


def cover_hart_range(nn_error: float, n_classes: int) -> tuple[float, float]:
    """The least and the most that the Bayes error can be, were `nn_error` that of endless data.

    >>> [round(end, 3) for end in cover_hart_range(0.25, 2)]
    [0.146, 0.25]
    """
    chance = 1 - 1 / whole_number(n_classes, "n_classes")
    error = min(float(check_probability(nn_error, "nn_error")), chance)
    return (error / (1 + math.sqrt(1 - error / chance)) if error else 0.0), error


def _allowed_error(epsilon: float, delta: float) -> float:
    """By Markov's inequality, an expected error this small meets the target."""
    return number_between(epsilon, "epsilon", 0, 1) * number_between(delta, "delta", 0, 1)


def _log_cell_places(dimensions: int, radii: np.ndarray, k: int) -> np.ndarray:
    """log(r k), for `r` cells that fill the cube, each with all its distances below the radius."""
    per_side = np.floor(math.sqrt(whole_number(dimensions, "dimensions")) / radii) + 1
    return dimensions * np.log(per_side) + math.log(whole_number(k, "k"))


def _chance_of_few_cellmates(
    n_train: int, dimensions: int, radii: np.ndarray, k: int
) -> np.ndarray:
    logs = _log_cell_places(dimensions, radii, k) - math.log(whole_number(n_train, "n_train") + 1)
    return np.exp(logs.clip(max=0))


def _printed_size(constant: float, dimensions: int, radius: float) -> SampleSize:
    side = math.sqrt(whole_number(dimensions, "dimensions")) / number_between(radius, "radius", 0)
    return SampleSize(math.log10(constant) + dimensions * math.log10(side))
