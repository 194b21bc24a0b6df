"""Built lists and their certified recall, against brute force in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from niceness.base.threads import using_threads
from niceness.engine.passes.tiles import Runner
from niceness.engine.spaces.masked import MaskedSpace
from niceness.engine.spaces.metrics import make_space
from niceness.graphs import building
from niceness.graphs.building import build_knn
from niceness.graphs.knn import GraphGoal
from tests import zoo

N_ROWS = 2400

pytestmark = pytest.mark.usefixtures("approximate")


def all_keys(X, metric, groups=None):
    X, groups = np.asarray(X, float), np.arange(len(X)) if groups is None else groups
    X = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    keys = -X @ X.T if metric == "dot" else cdist(X, X, "sqeuclidean")
    return np.where(groups[:, None] == groups, np.inf, keys)


def true_recalls(keys, members):
    last = np.partition(keys, members.shape[1] - 1)[:, [members.shape[1] - 1]]
    return (np.take_along_axis(keys, members, 1) <= last + 1e-12 * np.abs(last) + 1e-25).mean(1)


def build_and_verify(X, metric, goal, groups=None):
    space = make_space(X, metric, "X")
    knn = build_knn(Runner(), space if groups is None else MaskedSpace(space, groups), goal)
    keys = all_keys(X, metric, groups)
    listed, recalls = np.take_along_axis(keys, knn.members, 1), true_recalls(keys, knn.members)
    assert knn.members.shape == (len(X), goal.k) and np.isfinite(listed).all()
    assert (np.diff(np.sort(knn.candidates)) > 0).all() and (np.diff(knn.keys) >= 0).all()
    assert_allclose(knn.keys * space.unit**2, listed, rtol=1e-9, atol=1e-12)
    assert_array_equal(knn.candidates[:, : goal.k], knn.members)
    assert_allclose(knn.sample.recalls, recalls[knn.sample.rows])
    assert recalls.mean() >= goal.recall and knn.recall.low >= goal.recall
    return knn


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_data_meets_the_goal(kind, rng):
    make, metric = zoo.KINDS[kind]
    knn = build_and_verify(make(rng, N_ROWS, 0)[0], metric, GraphGoal(15))
    assert knn.is_exact == (kind == "two columns")


@pytest.mark.parametrize(("k", "n_candidates"), [(1, 0), (8, 40), (100, 0)])
def test_any_number_of_neighbours(k, n_candidates, rng):
    goal = GraphGoal(k, 0.9, n_candidates=n_candidates)
    knn = build_and_verify(zoo.plain(rng, N_ROWS, 0)[0], "euclidean", goal)
    assert not knn.is_exact and knn.candidates.shape[1] == max(k, n_candidates)


@pytest.mark.parametrize("separation", [1e2, 1e4, 1e9])
def test_far_clusters_get_wider_codes_or_an_exact_search(separation, rng):
    X = rng.normal(size=(N_ROWS, 8)) + separation * rng.normal(size=(3, 8))[np.arange(N_ROWS) % 3]
    assert build_and_verify(X, "euclidean", GraphGoal(10)).is_exact == (separation == 1e9)


def test_a_far_cluster_too_small_to_lower_the_mean_still_gets_its_neighbours(rng):
    X = rng.normal(size=(N_ROWS, 16))
    X[:60] += 1e4
    knn = build_and_verify(X, "euclidean", GraphGoal(5, 0.8))
    assert not knn.is_exact
    assert true_recalls(all_keys(X, "euclidean"), knn.members)[:60].mean() == 1


@pytest.mark.parametrize("share", [0.5, 1])
def test_identical_rows_are_hubs_and_each_other_s_neighbours(share, rng):
    X, are_zero = rng.normal(size=(N_ROWS, 30)), rng.random(N_ROWS) < share
    X[are_zero] = 0
    assert not build_and_verify(X, "euclidean", GraphGoal(10)).keys[are_zero].any()


@pytest.mark.parametrize("by", ["chance", "cluster", "rarity"])
def test_a_mask_leaves_only_rows_of_other_groups(by, rng):
    X, clusters = zoo.clusters(rng, N_ROWS, 16, 6)
    groups = {"chance": np.arange(N_ROWS) % 7, "cluster": clusters}.get(by, np.arange(N_ROWS) < 12)
    build_and_verify(X, "euclidean", GraphGoal(10), groups)


def test_lists_that_fill_with_copies_of_a_near_tie_get_wider_codes(rng):
    """Reranking cannot help a list that holds nothing but copies of the second nearest row."""
    points = np.linalg.qr(rng.normal(size=(60, 60)))[0] * rng.uniform(1, 1.01, (60, 1))
    X, groups = np.repeat(points, 40, axis=0), np.arange(N_ROWS) // 40
    assert not build_and_verify(X, "euclidean", GraphGoal(10), groups).is_exact


@pytest.mark.blas_threads
def test_threads_change_nothing(rng):
    space, found = make_space(rng.normal(size=(6000, 20)).round(), "euclidean", "X"), []
    for count in (1, 4):
        with using_threads(count):
            found.append(build_knn(Runner(), space, GraphGoal(15, 0.9)))
    assert_array_equal(found[0].members, found[1].members)
    assert found[0].recall == found[1].recall and found[0].recall.value < 1


def test_the_bound_holds_even_if_every_step_is_tested(monkeypatch, rng):
    """A forecast that always says yes makes the most attempts, each of which could be lucky."""
    monkeypatch.setattr(building, "sample_size", lambda *_: 150)
    X = rng.normal(size=(N_ROWS, 24))
    space, keys, margins = make_space(X, "euclidean", "X"), all_keys(X, "euclidean"), []
    for seed in range(40):
        knn = build_knn(Runner(), space, GraphGoal(3, 0.6, confidence_level=0.7, seed=seed))
        margins.append(true_recalls(keys, knn.members).mean() - knn.recall.low)
    assert np.mean(np.less(margins, 0)) <= 0.3 and 0 < np.median(margins) < 0.1
