import json
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import niceness
from niceness import choose_components
from niceness.components import errors, sample, scores
from niceness.components.neighbors import nested_neighbors


def planted(rng, n_rows=300, width=60, rank=4, noise=1.0):
    signal = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, width))
    return signal + noise * rng.normal(size=signal.shape)


def nearest(points, k):
    distances = cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))
    return distances.argsort(kind="stable")[:, :k]


def pca(X, count):
    return PCA(count, svd_solver="full").fit_transform(X.astype(float))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(8, 1100), st.integers(1, 7), st.integers(0, 99))
def test_neighbours_are_those_of_brute_force_even_with_ties(n_rows, k, seed):
    rng = np.random.default_rng(seed)
    points, queries = rng.integers(-9, 9, (n_rows, 6)), rng.permutation(n_rows)[:70]
    found = nested_neighbors(points, queries, np.array([1, 2, 6]), k)
    for place, size in enumerate([1, 2, 6]):
        assert_array_equal(found[:, place], nearest(points[:, :size], k)[queries])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("shape", "limit"), [((90, 40), 99), ((30, 90), 99), ((90, 40), 9)])
def test_every_way_to_the_scores_is_a_pca_of_the_other_columns(
    rng, monkeypatch, form, shape, limit
):
    monkeypatch.setattr(scores, "MAX_PRODUCT_SIZE", limit)
    X = planted(rng, *shape).astype(np.float32)
    X = X - X.mean(axis=0) if form is np.asarray else X.clip(0)
    (found,) = scores.component_scores(form(X), [slice(0, 8)], 4)
    for size in (1, 4):
        assert_allclose(pdist(found[:, :size]), pdist(pca(X[:, 8:], size)), atol=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_held_out_error_is_as_defined(rng, form):
    X, sizes, expected = planted(rng, 70, 20), np.array([1, 3, 9]), np.zeros(3)
    X -= X.mean(axis=0)
    for held in np.split(np.arange(20), 5):
        for place, size in enumerate(sizes):
            neighbors = nearest(pca(np.delete(X, held, axis=1), size), 5)
            expected[place] += np.square(X[:, held] - X[:, held][neighbors].mean(axis=1)).sum()
    found = errors.held_out_errors(form(X.astype(np.float32)), sizes, 5).error
    assert_allclose(found / found[0], expected / expected[0], rtol=1e-4)
    assert found[0] == pytest.approx(expected[0] / (1.2 * np.square(X).sum()), rel=0.25)


def test_the_label_error_is_as_defined_when_labels_are_missing(rng):
    X = planted(rng)
    y = np.where(np.arange(300) % 3, X[:, 0] > 1, np.nan)
    choice, known = choose_components(X, y, k=7), np.isfinite(y)
    for size, error in zip(choice.curve.radius[:6], choice.curve.value, strict=False):
        wrong = y[known][nearest(pca(X, size)[known], 7)] != y[known, None]
        assert error == pytest.approx(np.mean([wrong[y[known] == c].mean() for c in (0, 1)]))
    assert "100 rows with no label" in choice.summary()


@pytest.mark.parametrize("rank", [3, 9, 20])
def test_a_planted_rank_is_found_under_either_noise(rng, rank):
    signal = planted(rng, 500, 150, rank, noise=0)
    for X in (signal + 2 * rng.normal(size=signal.shape), rng.poisson((9 + signal).clip(0))):
        assert choose_components(X, max_components=40).n_components == pytest.approx(rank, rel=0.25)


@pytest.mark.parametrize("uses_labels", [False, True])
def test_the_range_covers_the_best_number_and_rules_others_out(rng, uses_labels):
    axes, choices = np.linalg.qr(rng.normal(size=(20, 20)))[0], []
    for _ in range(40):
        hidden = rng.normal(size=(200, 20))
        X = hidden * 4 * 0.7 ** np.arange(20) @ axes + rng.normal(size=hidden.shape)
        y = hidden[:, :4].sum(axis=1) > 0
        choices.append(choose_components(X, y if uses_labels else None, max_components=12))
    best = choices[0].curve.radius[np.mean([c.curve.value for c in choices], axis=0).argmin()]
    assert np.mean([c.low <= best <= c.high for c in choices]) >= 0.95
    assert np.mean([c.low > 1 for c in choices]) > 0.8
    assert all(c.low <= c.n_components <= c.high for c in choices)


NOISE = {
    "gaussian": lambda rng: [rng.normal(size=(150, 20))],
    "heavy tails": lambda rng: [rng.standard_t(2, size=(150, 20))],
    "duplicates": lambda rng: [rng.normal(size=(60, 20)).repeat(20, axis=0)],
    "sorted labels": lambda rng: [rng.normal(size=(150, 20)), np.arange(150) // 50],
    "a rare label": lambda rng: [rng.normal(size=(150, 20)), np.arange(150) < 4],
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_has_no_structure(rng, kind):
    choices = [choose_components(*NOISE[kind](rng), max_components=6) for _ in range(20)]
    assert sum(choice.has_structure for choice in choices) <= 2
    assert choices[0].verdict.startswith("No structure") and choices[0].n_components == 6


AWKWARD = {
    "sorted": lambda X: X[X[:, 0].argsort()],
    "duplicated": lambda X: X.repeat(20, axis=0),
    "constant columns": lambda X: np.c_[X, np.ones((len(X), 400))],
    "huge": lambda X: X * 1e200,
    "far from zero": lambda X: X + 1e9,
    "sparse and far from zero": lambda X: sparse.coo_array(X + 1e9),
    "sparse and hashed": lambda X: sparse.hstack([X, sparse.csr_array((len(X), 10**8))]),
    "wide": lambda X: planted(np.random.default_rng(0), 60, 3000, noise=3),
    "no noise": lambda X: planted(np.random.default_rng(0), noise=0),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_keep_their_rank(rng, kind):
    assert choose_components(AWKWARD[kind](planted(rng))).n_components == 4


def test_an_outlier_takes_a_component_and_hides_nothing(rng):
    choice = choose_components(np.r_[planted(rng), 1000 * rng.normal(size=(1, 60))])
    assert choice.has_structure and choice.n_components == 5


def test_a_rare_class_in_a_late_component_counts_even_in_a_sample(rng, monkeypatch):
    monkeypatch.setattr(errors, "MAX_TEST_ROWS", 40)
    X, y = rng.normal(size=(2000, 20)) * np.r_[np.full(5, 9), np.ones(15)], np.arange(2000) < 30
    X[y, 10] += 20
    choice = choose_components(X, y)
    assert (choice.low, choice.n_tested) == (6, 200)


def test_many_rows_are_sampled_from_all_of_a_sorted_set(rng, monkeypatch):
    monkeypatch.setattr(sample, "MAX_SAMPLE_ROWS", 300)
    X = rng.normal(size=(6, 60)).repeat(300, axis=0) + rng.normal(size=(1800, 60))
    choice = choose_components(X)
    assert choice.n_components == 5 and "random 300 of the 1,800" in choice.summary()


def test_weak_components_before_a_gap_are_kept_though_clusters_need_fewer(rng):
    hidden = rng.normal(size=(40, 14)).repeat(25, axis=0) + rng.normal(size=(1000, 14)) / 2
    X = hidden * np.geomspace(6, 0.3, 14) @ rng.normal(size=(14, 200))
    choice = choose_components(X + rng.normal(size=X.shape), max_components=30)
    assert choice.low < choice.n_components == 14 <= choice.high


def test_a_curve_that_still_falls_is_said_to(rng):
    choice = choose_components(planted(rng, rank=12), max_components=6)
    assert choice.best == 6 and "largest number tried; raise max_components" in choice.verdict
    assert "allow no more" in choose_components(planted(rng, width=3, noise=0.1, rank=2)).verdict


def test_a_long_slow_fall_is_not_followed_to_its_end(rng):
    X = rng.normal(size=(1000, 100)) * 0.9 ** np.arange(100) @ rng.normal(size=(100, 300))
    choice = choose_components(X, max_components=26)
    assert choice.tolerance and choice.n_components <= 18 < choice.best


@pytest.mark.parametrize(
    ("shape", "labels", "message"),
    [
        ((9, 20), None, "10 distinct rows"),
        ((50, 2), None, "3 columns"),
        ((50, 9), np.zeros(50), "two labels"),
        ((50, 9), np.arange(50), "two labels"),
        ((50, 9), np.linspace(0, 1, 50), "like a measurement"),
        ((50, 9), [0, 1], "50"),
    ],
)
def test_too_little_to_choose_from_is_refused(rng, shape, labels, message):
    with pytest.raises(niceness.InputError, match=message):
        choose_components(rng.normal(size=shape), labels)


def test_anndata_and_frames_give_the_same_as_arrays_on_any_threads(rng):
    X = planted(rng).clip(0)
    y = pd.Series(np.where(X[:, 0] > 0, "a", "b"), [f"cell {n}" for n in range(300)])
    cells = anndata.AnnData(sparse.csr_matrix(X), y.to_frame("type"), layers={"dense": X})
    expected = choose_components(X, y.to_numpy(), n_jobs=1)
    assert choose_components(cells, "type", use_rep="dense") == expected
    assert choose_components(pd.DataFrame(X, y.index), y[::-1]).curve == expected.curve
    assert_allclose(choose_components(cells, "type").curve.value, expected.curve.value, atol=2e-3)


def test_the_result_is_saved_pickled_printed_and_plotted(rng, tmp_path):
    choice = choose_components(planted(rng))
    choice.save(tmp_path / "choice.json")
    assert niceness.load(tmp_path / "choice.json") == choice == pickle.loads(pickle.dumps(choice))
    assert "Keep 4 components" in choice._repr_html_() and len(str(choice).splitlines()) <= 30
    for plotted in (choice, choice.curve):
        axes = plotted.plot(Figure().add_subplot())
        assert axes.get_xlabel() == "principal components"
        assert_array_equal(axes.lines[0].get_ydata(), choice.curve.value)


def labelled(rng):
    """Rank 4, with labels that need only the first component."""
    X = planted(rng)
    y = np.arange(300) % 2
    return X + 20 * y[:, None] * rng.normal(size=60), y


def test_a_pipeline_chooses_by_classes_but_not_by_a_quantity(rng):
    (X, y), reducer = labelled(rng), niceness.reducer("pca:auto")
    assert make_pipeline(reducer, KNeighborsClassifier()).fit(X, y)[0].n_components_ == 1
    for target in (X[:, 0], (99 * X[:, 0]).round(), X[:, :2]):
        assert make_pipeline(reducer, Ridge()).fit(X, target)[0].n_components_ == 5
    assert_allclose(clone(reducer).fit_transform(X), niceness.reducer("pca:5").fit_transform(X))
    assert niceness.reducer("pca:auto", metric="dot").fit(X).n_components_ == 6
    assert niceness.reducer("pca:auto", metric="cosine").fit(X, y).n_components_ == 2


def test_the_reducer_warns_when_it_cannot_choose(rng):
    with pytest.warns(UserWarning, match="No structure"):
        niceness.reducer("pca:auto").fit(rng.normal(size=(99, 9)))


def test_audits_and_plans_do_not_choose_with_the_labels_that_score_them(rng):
    X, y = labelled(rng)
    results = niceness.compare(X, ["pca:auto", "pca:auto+int8"], labels=y)
    assert [audit.reduced.dimensions for audit in results.values()] == [5, 5]
    assert "pca:auto kept 5 dimensions" in str(results)
    plan = niceness.shrink(X, recall=0.2, codecs="pca:auto+float16", store="pgvector")
    assert plan.spec == "pca:5+float16"


def test_the_command(run, rng):
    X, y = labelled(rng)
    np.savez("rows.npz", X=X, y=y)
    assert "Keep 5 components" in run("components", "rows.npz:X")[1]
    status, output, _ = run("components", "rows.npz:X", "--labels", "y", "--json", "-")
    assert (status, json.loads(output)["component_choice"]["n_components"]) == (0, 1)
    assert run("components", "rows.npz:X", "--max-components", "0")[0] == 2


def test_small_classes_keep_the_components_that_tell_them_apart(rng):
    labels = np.arange(100) % 20
    X = 3 * rng.normal(size=(20, 200))[labels] + rng.normal(size=(100, 200))
    assert niceness.choose_components(X, labels).n_components >= 4
