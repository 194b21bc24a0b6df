import numpy as np
import pytest
from numpy.testing import assert_allclose

from niceness.stats.betting import betting_lower
from tests import reference


@pytest.mark.parametrize("population", [None, 70, 1000])
def test_the_betting_bound_matches_the_reference_and_covers(rng, population):
    values = rng.beta(4, 0.5, population or 10**5)
    draws = np.array([rng.choice(values, 60, replace=not population) for _ in range(2000)])
    bounds = betting_lower(draws, 0.1, population)
    assert_allclose(
        bounds[:5], [reference.betting_lower(x, 0.1, population) for x in draws[:5]], atol=1e-4
    )
    assert np.mean(bounds > values.mean()) <= 0.1
