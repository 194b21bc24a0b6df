"""`propagate_labels`: its labels, its confidence, and the certificate of its accuracy."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import hypergeom
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression

import niceness
from niceness.inputs.dataset import check_dataset
from niceness.inputs.options import check_options
from niceness.inputs.raw import RawInputs
from niceness.labelling.geometry import ALPHA, Geometry
from niceness.outputs.label_certificate import rows_needed
from tests import zoo


def only(labels, rows):
    known = np.full(len(labels), None)
    known[rows] = labels[rows]
    return known


@pytest.fixture(scope="module")
def spread_digits():
    X, y = load_digits(return_X_y=True)
    return niceness.propagate_labels(X, only(y, np.arange(0, len(y), 23))), X, y


def test_spreading_and_smoothing_match_dense_algebra(digits):
    options = check_options()
    geometry = Geometry(check_dataset(RawInputs(digits[0], {}), options), options)
    normalized, roots = geometry.normalized.toarray().astype(float), geometry.roots
    rows, sources = np.array([3, 50, 400]), np.zeros((500, 3))
    sources[rows] = np.eye(3)
    expected = np.linalg.solve(np.eye(500) - ALPHA * normalized, sources) / roots
    np.testing.assert_allclose(geometry.spread(rows, np.eye(3)), expected, atol=1e-5)
    walk = normalized * roots.T / roots
    np.testing.assert_allclose(walk.sum(axis=1), 1, atol=1e-5)
    expected = np.linalg.matrix_power(walk, 4) @ sources
    np.testing.assert_allclose(geometry.smooth(sources), expected, atol=1e-6)


def test_it_beats_a_classifier_of_the_labelled_rows_and_keeps_those(spread_digits):
    spread, X, y = spread_digits
    given = ~spread.propagated
    assert given.sum() == 79 and (spread.labels[given] == y[given]).all()
    assert (spread.confidence[given] == 1).all() and (spread.confidence[~given] < 1).all()
    baseline = LogisticRegression(max_iter=1000).fit(X[given], y[given]).predict(X)
    assert np.mean(spread.labels != y) < 0.6 * np.mean(baseline != y)


def test_the_labels_decide_how_far_the_graph_is_trusted(rng):
    X, y = make_moons(1500, noise=0.06, random_state=0)
    assert np.mean(niceness.propagate_labels(X, only(y, np.arange(20))).labels == y) > 0.98
    X = rng.normal(size=(1500, 30))
    y = (X[:, 0] > 0).astype(int)
    assert np.mean(niceness.propagate_labels(X, only(y, np.arange(200))).labels == y) > 0.9


@pytest.mark.parametrize("separation", [0, 0.4, 1])
def test_the_confidence_is_calibrated(rng, separation):
    X, y = zoo.clusters(rng, 3000, 12, 4, separation)
    spread = niceness.propagate_labels(X, only(y, np.arange(300)))
    confidence, is_right = spread.confidence[300:], (spread.labels == y)[300:]
    for third in np.array_split(confidence.argsort(), 3):
        assert abs(confidence[third].mean() - is_right[third].mean()) < 0.08


def test_rows_of_a_class_with_no_label_get_no_confident_one(rng):
    X, y = zoo.clusters(rng, 1500, 10, 5)
    spread = niceness.propagate_labels(X, only(y, np.flatnonzero(y < 4)[:200]))
    assert spread.confidence[y == 4].max() <= 0.5 < 0.9 < np.median(spread.confidence[y < 4])
    assert set(spread.findings[0].rows) == set(np.flatnonzero(y == 4))


@pytest.mark.parametrize("missing", [None, np.nan, "", -1, "NA"])
def test_every_spelling_of_no_label_gives_the_same_labels(missing):
    X = [[0], [1], [2], [7], [8], [9]]
    spread = niceness.propagate_labels(X, [0, *[missing] * 4, 2])
    assert [int(label) for label in spread.labels] == [0, 0, 0, 2, 2, 2]
    assert len(niceness.rows_to_label(X, [missing] * 6, n=2)) == 2


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "sparse"])
def test_other_metrics_and_sparse_rows(digits, metric):
    X, y = digits
    X, metric = (csr_array(X), "euclidean") if metric == "sparse" else (X, metric)
    spread = niceness.propagate_labels(X, only(y, np.arange(0, 500, 7)), metric=metric)
    assert np.mean(spread.labels == y) > 0.88


def test_every_output_marks_the_propagated_labels(digits, tmp_path):
    X, y = digits
    cells = anndata.AnnData(X, pd.DataFrame(index=[f"cell {n}" for n in range(500)]))
    cells.obs["kind"] = pd.Categorical(only(np.char.add("d", y.astype(str)), np.arange(40)))
    spread = niceness.propagate_labels(cells, "kind")
    spread.annotate(cells)
    spread.save(tmp_path / "labels.json")
    assert niceness.load(tmp_path / "labels.json") == pickle.loads(pickle.dumps(spread)) == spread
    marks = (np.arange(500) >= 40).tolist()
    assert (
        spread.to_frame()["propagated"].tolist() == cells.obs["labels_propagated"].tolist() == marks
    )
    assert "460 rows got a propagated label" in repr(spread)


def test_the_certificate_counts_the_sample(spread_digits, tmp_path):
    spread, _, y = spread_digits
    rows = spread.sample(200)
    assert len(set(rows)) == 200 and spread.propagated[rows].all()
    certificate = spread.certify(y[rows].astype(str))
    assert certificate["accuracy"].value == np.mean(spread.labels[rows] == y[rows])
    assert f"at most {certificate['wrong'].high:.0f} are" in repr(certificate).replace("\n", " ")
    certificate.save(tmp_path / "certificate.json")
    assert niceness.load(tmp_path / "certificate.json") == certificate
    everything = spread.certify(y[spread.sample(10**6)])["accuracy"]
    assert everything.low == everything.high == np.mean((spread.labels == y)[spread.propagated])
    for bad, message in ((y, "1,797 values"), ([1, None], "no value"), (["a"] * 20, "none of")):
        with pytest.raises(niceness.InputError, match=message):
            spread.certify(bad)


def test_a_series_of_true_labels_is_matched_by_its_index(digits, rng):
    names = rng.permutation(500) + 1000
    truth = pd.Series(digits[1], names)
    spread = niceness.propagate_labels(pd.DataFrame(digits[0], names), only(digits[1], range(50)))
    checked = truth.iloc[spread.sample(100)]
    assert spread.certify(checked.sort_index()) == spread.certify(checked.to_numpy())
    assert spread.certify(checked.reset_index(drop=True)) == spread.certify(checked)


@given(st.integers(1, 60), st.data())
def test_the_bounds_fail_no_more_often_than_their_confidence_allows(n_rows, data):
    n_right, n_checked = (
        data.draw(st.integers(0, n_rows)),
        data.draw(st.integers(1, min(n_rows, 8))),
    )
    failures = np.zeros(2)
    for found in range(max(0, n_checked - n_rows + n_right), min(n_checked, n_right) + 1):
        wrong = niceness.LabelCertificate(n_rows, n_checked, found, 0.8)["wrong"]
        misses = np.array([wrong.low > n_rows - n_right, wrong.high < n_rows - n_right])
        failures += hypergeom.pmf(found, n_rows, n_right, n_checked) * misses
    assert failures.max() <= 0.2 + 1e-9


@pytest.mark.parametrize(("wanted", "true"), [(0.9, 0.95), (0.95, 1), (0.5, 0.55)])
def test_the_rows_needed_succeed_four_times_in_five_and_half_as_many_do_not(wanted, true):
    def succeeds(size):
        unlucky = int(hypergeom.ppf(0.2, 5000, round(true * 5000), size))
        return niceness.LabelCertificate(5000, size, unlucky)["accuracy"].low >= wanted

    size = rows_needed(wanted, true, 5000, 0.95)
    assert succeeds(size) and not succeeds(size // 2)
    assert rows_needed(wanted, wanted - 0.01, 5000, 0.95) is None


@pytest.mark.parametrize("labels", [None, [None] * 4, ["a", "a", None, None]])
def test_two_classes_are_needed(labels):
    with pytest.raises(niceness.InputError, match="two classes are needed"):
        niceness.propagate_labels(np.eye(4), labels)
