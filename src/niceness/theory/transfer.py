"""Theorem 5.1 and Lemma 5.2: a reduction that retains distances keeps labels nice.

Each argument is a function of the radius. `alpha` is the chance that a pair is close and differs
in label, `beta` that it is close; `shrunk` and `stretched` are f1 and f2 at `factor`.
"""

from collections.abc import Callable

from niceness.base.arguments import number_between
from niceness.theory.bound import Bound, at_least, at_most

OfRadius = Callable[[float], float]


def transferred_alpha(radius: float, alpha: OfRadius, shrunk: OfRadius, factor: float = 2) -> Bound:
    """An upper bound on the reduced `alpha`. At factor 2 it is the printed theorem."""
    return at_most(alpha(number_between(factor, "factor", 1) * radius) + shrunk(radius))


def transferred_beta(
    radius: float, beta: OfRadius, stretched: OfRadius, factor: float = 2
) -> Bound:
    """A lower bound on the reduced `beta`. The printed lemma takes the larger `f2(radius)`."""
    inner = radius / number_between(factor, "factor", 1)
    return at_least(beta(inner) - stretched(inner))


def transferred_pl_conditional(
    radius: float,
    alpha: OfRadius,
    beta: OfRadius,
    shrunk: OfRadius,
    stretched: OfRadius,
    factor: float = 2,
) -> Bound:
    """An upper bound on the reduced PL-Conditional: the ratio of the two bounds above."""
    close = transferred_beta(radius, beta, stretched, factor).value
    unlike = transferred_alpha(radius, alpha, shrunk, factor).value
    return at_most(unlike / close if close else 1)
