"""The rule that ends each query's search, against the reference and against a fixed budget."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import niceness
from niceness.engine.search import nearest_rows
from niceness.indexing.quantization.stopping import NO_STOPPING
from tests.indexing.reference import SavedIndex

RNG = np.random.default_rng(0)
# Clusters of unequal spread, so that some queries need far more lists than others.
CLUSTERS = RNG.integers(30, size=6000)
ROWS = RNG.normal(size=(6000, 20)) * np.geomspace(0.2, 2, 30)[CLUSTERS, None]
X, Q, FRESH = np.split(ROWS + RNG.normal(size=(30, 20))[CLUSTERS], [3000, 5000])


@pytest.fixture(scope="module")
def built():
    return niceness.build_index(X, recall=0.9, queries=Q)


@pytest.fixture(scope="module")
def saved(built, tmp_path_factory):
    built.save(path := tmp_path_factory.mktemp("index") / "index")
    return SavedIndex(path)


def without_rule(index):
    index = copy.deepcopy(index)
    scanner = index._state.storage.coded.scanner
    scanner.model = scanner.model._replace(stopping=NO_STOPPING)
    return index


def recalls(index):
    truth = nearest_rows(X, FRESH, "euclidean", 10)
    return (index.search(FRESH)[0][:, :, None] == truth[:, None]).any(axis=2).mean(axis=1)


def test_a_search_stops_where_the_saved_rule_says(built, saved):
    assert saved.header["stopping"][1] < 0
    per_list, n_as_ruled, n_as_fixed = len(X) / len(saved.centroids), 0, 0
    for query, found in zip(FRESH[:100], built.search(FRESH[:100])[0].tolist(), strict=True):
        # The kernel refines a list's rows while it scans the next.
        stops = {saved.rows_by_rule(query, 10, built.effort, lag) for lag in (0, 1, 2)}
        n_as_ruled += any(saved.search(query, 10, (n - 0.5) / per_list)[0] == found for n in stops)
        n_as_fixed += saved.search(query, 10, built.effort)[0] == found
    assert n_as_ruled >= 90 > n_as_fixed


def test_it_finds_as_much_as_a_fixed_budget_in_fewer_rows(built, saved):
    ruled, fixed = recalls(built), recalls(without_rule(built))
    assert ruled.mean() >= max(0.9, fixed.mean() - 0.01)
    assert np.mean(ruled < 0.5) <= np.mean(fixed < 0.5)
    rows = [saved.rows_by_rule(query, 10, built.effort, 1) for query in FRESH[:100]]
    assert np.mean(rows) < built.effort * len(X) / len(saved.centroids)


@pytest.mark.filterwarnings("ignore:this index was certified for k")
@pytest.mark.parametrize("k", [1, 9])
def test_fewer_results_are_the_first_of_the_certified_ones(built, k):
    assert_array_equal(built.search(FRESH, k)[0], built.search(FRESH)[0][:, :k])


def test_it_is_off_for_filters_and_at_the_highest_effort(built, saved):
    ruled, fixed, even = copy.deepcopy(built), without_rule(built), np.arange(len(X)) % 2 == 0
    assert_array_equal(ruled.search(FRESH, allowed=even)[0], fixed.search(FRESH, allowed=even)[0])
    ruled.effort = fixed.effort = len(saved.centroids)
    assert_array_equal(ruled.search(FRESH)[0], fixed.search(FRESH)[0])


def test_a_query_stops_alike_alone_in_a_batch_and_after_loading(built, tmp_path):
    built.save(tmp_path / "index")
    together = niceness.load(tmp_path / "index").search(FRESH[:71])
    for at in (0, 31, 32, 69, 70):
        assert_array_equal(built.search(FRESH[at]), (together[0][at], together[1][at]))
