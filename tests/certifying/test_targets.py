import numpy as np
import pytest

from niceness.certifying.targets.catalog import TARGETS


def test_the_bounds_known_answers():
    assert TARGETS["recall"].limit(np.ones(100), 10, 0.05) == pytest.approx(0.969137, abs=1e-6)
    assert TARGETS["recall"].limit(np.tile([1, 0.8], 500), 10, 0.05) == pytest.approx(
        0.892291, abs=1e-6
    )
    assert TARGETS["accuracy_loss"].limit(np.zeros(1000), 10, 0.05) == pytest.approx(
        0.006082, abs=1e-6
    )
    assert TARGETS["recall"].limit(np.ones(100), 1, 0.05) == pytest.approx(0.05**0.01)


def test_the_limits_on_lost_accuracy_and_on_recall_at_1_cover(rng):
    losses = rng.choice([-1.0, 0, 1], (1000, 200), p=[0.1, 0.75, 0.15])
    assert np.mean([TARGETS["accuracy_loss"].limit(x, 10, 0.05) < 0.05 for x in losses]) <= 0.05
    assert np.mean([TARGETS["recall"].limit(x == 0, 1, 0.05) > 0.75 for x in losses]) <= 0.06
