"""Every certificate, with default arguments, against brute force on the object as delivered.

The limits leave room for the luck of 600 fresh queries. `benchmarks/coverage.py` counts exactly.
"""

import copy
from functools import partial

import faiss
import numpy as np
import pytest

import niceness
from tests import zoo
from tests.zoo import true_recall

pytestmark = pytest.mark.filterwarnings("ignore:The queries are the database's own rows")
LUCK = 0.01
SETS = {
    **{name: (make, 1400, metric) for name, (make, metric) in zoo.KINDS.items()},
    **{f"{n} rows": (zoo.KINDS["embeddings"][0], n, "cosine") for n in (1, 7, 100, 200, 400)},
    "3,072 columns": (partial(zoo.plain, width=3072), 120, "cosine"),
}


def drawn(name):
    make, n_rows, metric = SETS[name]
    return *make(np.random.default_rng(19), n_rows, 600), metric


@pytest.mark.parametrize("name", SETS)
def test_an_index(name, tmp_path):
    X, Q, metric = drawn(name)
    niceness.build_index(X, metric=metric).save(tmp_path / "index")
    index = niceness.load(tmp_path / "index")
    assert index.is_certified and index.certificate.database_rows == len(index) == len(X)
    recall = true_recall(X, Q, metric, index.search(Q)[0])
    assert recall >= index.certificate["recall"].low - LUCK * (index.n_exact == 0) >= 0.95 - LUCK
    assert index.n_exact == 0 or len(X) <= 400 or X.shape[1] == 2
    measured = niceness.certify(index, X, Q)["recall"]
    assert measured.value == pytest.approx(recall, abs=1e-3)
    if len(X) > 400:
        assert index.tune(X)["recall"].low >= 0.95
        assert true_recall(X, Q, metric, index.search(Q)[0]) >= 0.95 - LUCK


@pytest.mark.parametrize("name", SETS)
def test_a_plan(name, tmp_path):
    X, Q, metric = drawn(name)
    niceness.shrink(X, recall=0.95, metric=metric).save(tmp_path / "plan")
    plan = niceness.load(tmp_path / "plan")
    recall = true_recall(X, Q, metric, plan.search(plan.encode(X), Q))
    assert recall >= plan.certificate["recall"].low - LUCK * (plan.family != "exact") >= 0.95 - LUCK
    assert plan.certificate.database_rows == len(X) and str(plan)
    assert plan.certify(X, Q)["recall"].value == pytest.approx(recall, abs=1e-3)


@pytest.mark.parametrize("name", zoo.KINDS)
def test_another_library_s_index(name):
    X, Q, metric = drawn(name)
    X, Q = np.float32(X), np.float32(Q)
    prefix, kind = "L2norm," * (metric == "cosine"), faiss.METRIC_L2
    index = faiss.index_factory(
        X.shape[1], f"{prefix}IVF8,Flat", faiss.METRIC_INNER_PRODUCT if metric == "dot" else kind
    )
    index.train(X)
    index.add(X)
    bounds = niceness.certify(index, X)["recall"]
    recall = true_recall(X, Q, metric, index.search(Q, 10)[1])
    assert bounds.low - 3 * LUCK <= recall <= bounds.high + 3 * LUCK
    faiss.extract_index_ivf(index).nprobe = niceness.tune(index, X, recall=0.95).effort
    assert true_recall(X, Q, metric, index.search(Q, 10)[1]) >= 0.95 - LUCK


@pytest.mark.filterwarnings("ignore:.*stored exactly")
@pytest.mark.parametrize("batch", [1, 5000])
@pytest.mark.parametrize("growth", ["new clusters", "denser", "drifting"])
def test_growing(growth, batch, rng):
    n_rows = 1800 if batch == 1 else 6000
    rows, labels = zoo.clusters(rng, n_rows + 600, 6 if growth == "denser" else 32, 24)
    if growth == "new clusters":
        rows = rows[labels.argsort(kind="stable")]
    elif growth == "drifting":
        rows = rows + np.float32(np.linspace(0, 20, len(rows)))[:, None]
    is_query = rng.permutation(len(rows)) < 600
    X, Q = rows[~is_query], rows[is_query]
    index = niceness.build_index(X[:1000])
    for start in range(1000, n_rows, batch):
        index.add(X[start : start + batch])
    assert true_recall(X, Q, "euclidean", index.search(Q)[0]) >= 0.93
    assert index.tune(X)["recall"].low >= 0.95 and index.is_certified
    assert true_recall(X, Q, "euclidean", index.search(Q)[0]) >= 0.95 - LUCK


@pytest.fixture(scope="module", params=[1, 4], ids=["overlapping", "apart"])
def in_clusters(request):
    rows, labels = zoo.clusters(np.random.default_rng(19), 9000, 48, 80, request.param)
    return niceness.build_index(rows[:8000]), *np.split(rows, [8000]), *np.split(labels, [8000])


@pytest.mark.parametrize("way", ["filtered", "removed"])
@pytest.mark.parametrize("n_left", [8, 40, 70])
def test_queries_from_clusters_that_are_gone(in_clusters, n_left, way):
    index, X, Q, labels, query_labels = in_clusters
    is_left, Q = labels < n_left, Q[query_labels >= n_left]
    if way == "filtered":
        found = index.search(Q, allowed=is_left)[0]
    else:
        (index := copy.deepcopy(index)).remove(np.flatnonzero(~is_left))
        found = index.search(Q)[0]
    assert is_left[found].all()
    assert true_recall(X[is_left], Q, "euclidean", is_left.cumsum()[found] - 1) >= 0.93


@pytest.mark.parametrize("seed", range(2))
def test_a_filter_that_leaves_a_small_far_cluster_under_cosine(seed):
    rows, labels = zoo.clusters(np.random.default_rng(seed), 6600, 32, 2, 6, [0.95, 0.05])
    X, Q, is_left = rows[600:], rows[:600], labels[600:] == 1
    found = niceness.build_index(X, metric="cosine").search(Q, allowed=is_left)[0]
    assert true_recall(X[is_left], Q, "cosine", is_left.cumsum()[found] - 1) >= 0.93


def test_rows_with_many_duplicates_still_get_codes(rng):
    X, Q = np.repeat(rng.normal(size=(300, 24)), 20, axis=0), rng.normal(size=(600, 24))
    index = niceness.build_index(X)
    assert index.n_exact == 0 and true_recall(X, Q, "euclidean", index.search(Q)[0]) >= 0.95 - LUCK


def test_removing_nine_rows_in_ten(rng):
    X, Q = zoo.plain(rng, 5000, 600)
    index = niceness.build_index(X)
    index.remove(range(500, 5000))
    assert true_recall(X[:500], Q, "euclidean", index.search(Q)[0]) >= 0.93
    index.remove(range(50, 500))
    assert index.tune(X)["recall"].low == 1 and index.n_exact == 50
    assert true_recall(X[:50], Q, "euclidean", index.search(Q)[0]) == 1
