from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from niceness.certifying.goal import Goal
from niceness.certifying.ladder import Rung, descend, rung_costs, screened
from niceness.certifying.pilot import least_passing
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload


@dataclass
class Sloppy:
    """Finds the nearest row with a known chance."""

    chance: float
    rng: object
    name: str = "sloppy"

    def search(self, queries, k):
        return np.where(self.rng.uniform(size=(len(queries), 1)) < self.chance, 0, 1)


TRUTH = Truth(Workload(np.array([[0.0], [9]]), np.zeros((400, 1)), "euclidean", ""), 1)
GOAL = Goal({"recall": 0.8}, 1, 0.1)


def test_the_descent_ends_at_the_first_failure(rng):
    rungs = descend([Sloppy(chance, rng) for chance in (1, 0.99, 0.2, 1)], TRUTH, GOAL)
    assert [rung.passed for rung in rungs] == [True, True, False]


def test_many_rungs_just_short_of_the_goal_do_not_add_up(rng):
    """Picking any that passed would be wrong nine times in ten."""
    ladder = [Sloppy(chance, rng) for chance in (1, *[0.799] * 30)]
    wrong = sum(sum(rung.passed for rung in descend(ladder, TRUTH, GOAL)) > 1 for _ in range(300))
    assert 0 < wrong <= 30


@given(st.integers(0, 15), st.integers(0, 15))
def test_screening_climbs_from_the_cheapest_that_looks_good_until_one_passes(promising, good):
    tested = []

    def test(place):
        tested.append(place)
        return Rung(place, {}, place < good)

    last = screened(range(15), lambda place: place < promising, test)
    assert tested[0] == max(0, promising - 1) and len(tested) <= 5
    assert last.passed == (good > 0) and last.searcher == tested[-1]
    assert all(place >= good for place in tested[:-1])


@given(st.integers(1, 500))
def test_the_pilot_finds_the_least_cost_to_within_its_resolution(least):
    assert least <= least_passing(range(1, 501), lambda cost: cost >= least) <= least * 1.03


def test_rungs_begin_above_the_choice_and_descend():
    assert rung_costs(range(1, 31), 10, GOAL, 0.7) == [30, 20, 14, 12, 8, 5, 3, 2, 1]
