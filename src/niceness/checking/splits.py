"""Whether the other rows can test a model that the training rows made."""

import numpy as np

from niceness.base.values import Estimate, exactly
from niceness.engine.closest import CLOSEST_WIDTH, closest
from niceness.engine.masked import Masked
from niceness.engine.shortlist import Among, Shortlist
from niceness.engine.space import Space
from niceness.engine.tiles import Runner
from niceness.stats.fractions import binomial_interval

SHUFFLES = 499


def training_finder(space: Space, is_training: np.ndarray) -> Shortlist:
    return Shortlist(
        space, space.n_rows, CLOSEST_WIDTH, Among.OTHER_LABELS, is_training.astype(np.int32)
    )


def predicted_labels(
    runner: Runner, space: Space, labels: np.ndarray, is_training: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Of each row's nearest training row that has one. `nearest` may name one that has none."""
    nearest, again = nearest.copy(), np.flatnonzero((nearest >= 0) & (labels[nearest] < 0))
    if len(again):
        known = Masked(space, is_training & (labels >= 0))
        finder = Shortlist(known, len(again), CLOSEST_WIDTH)
        candidates = runner.sweep([finder], again, "Finding labelled rows")[finder]
        nearest[again] = closest(runner, finder, candidates, again)["member"]
    return np.where(nearest >= 0, labels[nearest], -1)


def accuracy(is_right: np.ndarray, confidence_level: float) -> Estimate:
    """For further rows like these, against these training rows."""
    low, high = binomial_interval(is_right.sum(), len(is_right), 1 - confidence_level)
    return Estimate(float(is_right.mean()), float(low), float(high))


def shift_scores(members: np.ndarray, is_training: np.ndarray, seed: int) -> dict[str, Estimate]:
    """Schilling's test: do the other rows have each other as neighbours more than chance allows?

    The split is shuffled over the same neighbours, so the p-value needs no approximation.
    """

    def togetherness(is_other: np.ndarray) -> float:
        return is_other[members[is_other]].mean()

    generator, is_other = np.random.default_rng([seed, 6]), ~is_training
    found, by_chance = togetherness(is_other), (is_other.sum() - 1) / (len(is_other) - 1)
    n_higher = sum(togetherness(generator.permutation(is_other)) >= found for _ in range(SHUFFLES))
    return {
        "shift": exactly((found - by_chance) / (1 - by_chance)),
        "shift_p_value": exactly((1 + n_higher) / (1 + SHUFFLES)),
    }
