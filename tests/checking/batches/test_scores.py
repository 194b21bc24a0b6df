"""The scores of batches against their slow versions, and their intervals against the truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import niceness
from niceness.checking.batches import neighbors
from tests import integrations
from tests.checking.batches import reference

pytestmark = pytest.mark.filterwarnings("ignore:With only")


def values(result):
    return {name: score.value for name, score in result.scores.items()}


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(70, 300), st.integers(2, 5), st.sampled_from([1, 1e6]))
def test_the_scores_equal_the_reference(seed, n_rows, n_batches, unit):
    rng = np.random.default_rng(seed)
    X, labels, batches = integrations.cells(rng, n_rows, 3, n_batches, 4, 0.5, separation=1)
    result = niceness.check(X := X * unit, labels, batch=batches, k=7)
    rows, scores = result.rows, values(result)
    for name, classes in {"ilisi": batches, "clisi": labels}.items():
        assert_allclose(rows[name], reference.lisi(X, classes), rtol=1e-4)
    assert scores["ilisi"] == pytest.approx((np.median(rows["ilisi"]) - 1) / (n_batches - 1))
    assert scores["clisi"] == pytest.approx((3 - np.median(rows["clisi"])) / 2)
    passes, silhouettes = [], []
    for own in labels == np.arange(3)[:, None]:
        silhouettes.append(reference.bras(X[own], batches[own]))
        assert_allclose(rows["bras"][own], silhouettes[-1], atol=1e-9)
        if own.sum() >= 10:
            passes.append((p_values := reference.kbet_p_values(X[own], batches[own])) >= 0.05)
            assert_allclose(rows["kbet_p_value"][own], p_values, atol=1e-6)
    assert scores["bras"] == pytest.approx(np.mean(list(map(np.mean, silhouettes))))
    assert scores["kbet"] == pytest.approx(np.mean(list(map(np.mean, passes))))
    assert scores["graph_connectivity"] == pytest.approx(reference.connectivity(X, labels))
    assert scores["conservation"] == pytest.approx(max(0, reference.conservation(X, labels, 7)))
    shares = scores["label_variance"], scores["batch_variance"]
    assert shares == pytest.approx(reference.variance_shares(X, labels, batches))


def test_mixing_is_the_overlap_over_that_after_shuffling(rng):
    X, _, batches = integrations.cells(rng, 300, 1, 4, 3, effect=1)
    batches[:6] = 4
    shuffled = [reference.overlaps(X, rng.permutation(batches), 10) for _ in range(40)]
    expected = reference.overlaps(X, batches, 10) / np.mean(shuffled, axis=0)
    assert expected.min() < 0.6
    found = niceness.check(X, batch=batches).by_batch["mixing"]
    assert_allclose(found, expected.clip(max=1), rtol=0.03)


def test_the_scores_of_scib_metrics_on_cell_lines(shared):
    """`benchmarks/batches.py` runs that library itself; these are its figures in release 0.5.10."""
    pca, harmony, labels, batches = integrations.cell_lines(shared)
    results = niceness.check({"pca": pca, "harmony": harmony}, labels, batch=batches)
    scores = results.to_frame()[["ilisi", "clisi", "bras", "graph_connectivity"]]
    assert_allclose(scores.loc["pca"], [0.0091, 1, 0.7015, 0.9777], atol=1e-4)
    assert_allclose(scores.loc["harmony"], [0.3824, 1, 0.9599, 0.9801], atol=1e-4)
    assert results.ranks == {"harmony": 1, "pca": 2}
    assert not results["harmony"].findings and len(results["pca"].findings) == 2


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_score_as_dense_ones(rng, metric):
    X, labels, batches = integrations.cells(rng, 200, effect=0.5)
    dense, sparse = (
        niceness.check(V, labels, batch=batches, metric=metric) for V in (X, csr_array(X))
    )
    assert values(sparse) == pytest.approx(values(dense))


def test_unlabelled_rows_count_only_in_ilisi(rng):
    X, labels, batches = integrations.cells(rng, 400, effect=0.5, separation=1)
    known = rng.random(400) < 0.6
    result = niceness.check(X, np.where(known, labels, np.nan), batch=batches)
    part = niceness.check(X[known], labels[known], batch=batches[known])
    assert_allclose(result.rows["ilisi"], reference.lisi(X, batches), rtol=1e-4)
    for name in ("clisi", "bras", "kbet_p_value", "conservation", "mixing"):
        assert_allclose(result.rows[name][known], part.rows[name])
        assert np.isnan(result.rows[name][~known]).all()


def test_intervals_cover_the_exact_scores_despite_a_poor_graph(rng, monkeypatch):
    X, labels, batches = integrations.cells(rng, 2500, 3, 2, 6, effect=0.7, separation=1)
    exact, misses = values(niceness.check(X, labels, batch=batches)), []
    graph = niceness.neighbor_graph(X + 0.3 * rng.normal(size=X.shape), 89, recall=1)
    # Left as it is, since the check would mend it from its neighbours' neighbours.
    monkeypatch.setattr("niceness.checking.approximate.lists.JOINED_NEIGHBORS", 1)
    for seed in range(10):
        scores = niceness.check(X, labels, batch=batches, graph=graph, random_state=seed).scores
        assert scores["kbet"].low < scores["kbet"].high
        names = ("overall", "mixing", "conservation", "ilisi", "clisi", "kbet")
        misses += [n for n in names if not scores[n].low <= exact[n] <= scores[n].high]
    assert len(misses) <= 4, misses


def test_a_label_gets_a_graph_of_its_own_where_many_lists_are_short(rng, monkeypatch):
    X, labels, batches = integrations.cells(rng, 1500, effect=0.5, separation=0.3)
    monkeypatch.setattr(neighbors, "MAX_EXACT_QUERIES", 10)
    approximate, exact = (niceness.check(X, labels, batch=batches, exact=e) for e in (False, True))
    assert approximate.graph and not exact.graph
    for name in ("mixing", "kbet"):
        assert approximate.scores[name].value == pytest.approx(exact.scores[name].value, abs=0.01)
