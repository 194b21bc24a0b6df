from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import niceness
from niceness.certifying.grader import grade
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload
from tests import reference

LINE = np.arange(20.0)[:, None]


@dataclass
class Fixed:
    found: object
    name: str = "fixed"

    def search(self, queries, k):
        return self.found


def truth_of(X, Q, k, **labels):
    return Truth(Workload(X, Q, "euclidean", "", **labels), k)


@pytest.mark.parametrize(
    ("line", "recall"),
    [
        (range(10), 1),
        ([0] * 10, 0.1),
        ([0], 0.1),
        ([], 0),
        ([0, 1, -1, -20, 20, 2**32, 2**32 + 2, 2.5, np.nan, np.inf], 0.2),
        ([*range(10, 20), *range(10)], 0),
    ],
)
def test_only_distinct_known_rows_among_the_first_k_count(line, recall):
    assert grade(Fixed([list(line)]), truth_of(LINE, LINE[:1], 10))["recall"] == recall


def test_a_repeated_row_votes_once():
    truth = truth_of(LINE, LINE[:1], 5, labels=np.arange(20) % 2, query_labels=np.array([0]))
    assert grade(Fixed([[0, 0, 0, 1, 3]]), truth)["accuracy_loss"] == 1


@pytest.mark.parametrize(
    "found", [None, [1, 2], [[1]], [[1]] * 3, [["a"], ["b"]], np.ones((2, 2, 2))]
)
def test_an_answer_of_the_wrong_shape_is_refused(found):
    with pytest.raises(niceness.InputError, match="each of its 2 queries"):
        grade(Fixed(found), truth_of(LINE, LINE[:2], 2))


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 9))
def test_any_answer_is_graded_as_the_reference_grades_it(seed, k, width):
    rng = np.random.default_rng(seed)
    X, Q = np.split(rng.integers(3, size=(18, 2)).astype(float), [12])
    found = rng.integers(-2, 14, (6, width))
    assert_allclose(
        grade(Fixed(found), truth_of(X, Q, k))["recall"],
        reference.search_recall(X, Q, "euclidean", found, k),
    )
