"""The thesis' example populations: a sampler for each, and its exact curves.

A population's pair is two independent draws, which may coincide.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from niceness.base.arguments import number_between

Sample = tuple[np.ndarray, np.ndarray]
# Multiples of a spacing such as 0.1 are inexact; a distance this near a radius equals it.
_HAIR = 1e-12


def _uniform_pair_within(radius: ArrayLike) -> np.ndarray:
    """The chance that two uniform points of the unit interval are closer than `radius`."""
    return 1 - (1 - np.clip(radius, 0, 1)) ** 2


@dataclass(frozen=True)
class Example31:
    """Two unit segments, 2 apart, the upper with mass `epsilon`, projected onto the first axis.

    >>> round(float(Example31(0.1).shrunk(0.5)), 3), float(Example31(0.1).printed_shrunk(0.5))
    (0.135, 0.045)
    """

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        number_between(self.epsilon, "epsilon", 0, 1)

    def sample(self, n_rows: int, random_state: Any = 0) -> Sample:
        """The points and their projections."""
        along, across = np.random.default_rng(random_state).uniform(size=(2, n_rows))
        return np.column_stack([along, 2.0 * (across < self.epsilon)]), along[:, None]

    def shrunk(self, radius: ArrayLike) -> np.ndarray:
        """f1 at factor 2: the pairs that shrink are those on different segments."""
        return 2 * self.epsilon * (1 - self.epsilon) * _uniform_pair_within(radius)

    def stretched(self, radius: ArrayLike) -> np.ndarray:
        return np.zeros(np.shape(radius))

    def printed_shrunk(self, radius: ArrayLike) -> np.ndarray:
        """The thesis' bound on f1. False."""
        return (self.epsilon - self.epsilon**2) * np.asarray(radius)


@dataclass(frozen=True)
class Example41:
    """The unit interval with the rationals labelled 0, on which PL-Unary's two readings differ."""

    def sample(self, n_rows: int, random_state: Any = 0) -> Sample:
        """Points, which stand for irrationals as almost every draw is one, and their labels."""
        return np.random.default_rng(random_state).uniform(size=(n_rows, 1)), np.ones(n_rows, int)

    def pl_unary(self, radius: ArrayLike, *, count_null_sets: bool = False) -> np.ndarray:
        """Equation 4.1, or with `count_null_sets` the reading in which any offender counts."""
        return (np.asarray(radius) > 0) * float(count_null_sets)


class _Labelled:
    def alpha(self, radius: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def beta(self, radius: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def pl_conditional(self, radius: ArrayLike) -> np.ndarray:
        return self.alpha(radius) / self.beta(radius)


@dataclass(frozen=True)
class Example42(_Labelled):
    """Atoms labelled 1 at multiples of `spacing`, each in a haze labelled 0.

    The haze has mass `gamma` and reaches `gamma` either way. PL-Unary is 1, PL-Conditional small.
    """

    spacing: float = 0.1
    gamma: float = 0.01

    def __post_init__(self) -> None:
        number_between(
            self.gamma, "gamma", 0, number_between(self.spacing, "spacing", 0, 2 / 3) / 2
        )

    @property
    def _n_atoms(self) -> int:
        return math.floor((1 - self.gamma) / self.spacing + _HAIR)

    def sample(self, n_rows: int, random_state: Any = 0) -> Sample:
        """The points and their labels."""
        generator = np.random.default_rng(random_state)
        centres = generator.integers(1, self._n_atoms + 1, n_rows) * self.spacing
        in_haze = generator.uniform(size=n_rows) < self.gamma
        points = centres + in_haze * generator.uniform(-self.gamma, self.gamma, n_rows)
        return points[:, None], (~in_haze).astype(int)

    def alpha(self, radius: ArrayLike) -> np.ndarray:
        return 2 * self.gamma * (1 - self.gamma) * self._close(radius, n_in_haze=1)

    def beta(self, radius: ArrayLike) -> np.ndarray:
        atoms = (1 - self.gamma) ** 2 * self._close(radius, n_in_haze=0)
        return atoms + self.alpha(radius) + self.gamma**2 * self._close(radius, n_in_haze=2)

    def pl_unary(self, radius: ArrayLike) -> np.ndarray:
        return 1 - self.gamma + np.minimum(radius, self.gamma)

    def printed_pl_conditional(self) -> float:
        """Lemma 4.4's bound at radius `spacing`. True, though `4 * gamma` holds too."""
        return 4 * self.gamma / self.spacing

    def _close(self, radius: ArrayLike, n_in_haze: int) -> np.ndarray:
        """The chance that a pair is close, given how many of its two points lie in a haze."""
        count, radii = self._n_atoms, np.asarray(radius, dtype=float)[..., None]
        steps = np.arange(1 - count, count)
        gaps, chances = steps * self.spacing, (count - np.abs(steps)) / count**2
        if n_in_haze == 0:
            return (np.abs(gaps) * (1 + _HAIR) < radii) @ chances
        ends = np.clip(np.stack([radii - gaps, -radii - gaps]) / (n_in_haze * self.gamma), -1, 1)
        # The offset between the two is uniform for one haze, and triangular for two.
        below = ends / 2 if n_in_haze == 1 else ends - ends * np.abs(ends) / 2
        return (below[0] - below[1]) @ chances


@dataclass(frozen=True)
class Example43(_Labelled):
    """Equal atoms labelled 1 at multiples of `spacing`, and one labelled 0 half a step beyond.

    At radius `spacing` the thesis prints a PL-Conditional of 1, leaving out equal draws.

    >>> round(float(Example43(1 / 19).pl_conditional(1 / 19)), 4)
    0.0909
    """

    spacing: float = 0.05

    def __post_init__(self) -> None:
        number_between(self.spacing, "spacing", 0, 1)

    @property
    def _steps(self) -> np.ndarray:
        last = math.floor(1 / self.spacing + _HAIR)
        return np.append(np.arange(1, last + 1), last + 0.5)

    def sample(self, n_rows: int, random_state: Any = 0) -> Sample:
        """The points and their labels."""
        steps = np.random.default_rng(random_state).choice(self._steps, n_rows)
        return steps[:, None] * self.spacing, (steps % 1 == 0).astype(int)

    def alpha(self, radius: ArrayLike) -> np.ndarray:
        return 2 * self._near_the_odd_one(radius) / len(self._steps) ** 2

    def beta(self, radius: ArrayLike) -> np.ndarray:
        apart = np.arange(1, len(self._steps) - 1)
        alike = len(self._steps) + 2 * self._within(apart, radius) @ apart[::-1]
        return alike / len(self._steps) ** 2 + self.alpha(radius)

    def pl_unary(self, radius: ArrayLike) -> np.ndarray:
        near = self._near_the_odd_one(radius)
        return (near + (near > 0)) / len(self._steps)

    def _near_the_odd_one(self, radius: ArrayLike) -> np.ndarray:
        return self._within(self._steps[-1] - self._steps[:-1], radius).sum(axis=-1)

    def _within(self, steps: np.ndarray, radius: ArrayLike) -> np.ndarray:
        return steps * self.spacing * (1 + _HAIR) < np.asarray(radius)[..., None]
