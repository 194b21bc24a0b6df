import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import SpectralEmbedding
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import niceness
from tests.checks import values

SPECS = ["pca:1", "pca:0.9", "random:1", "truncate:1", "float16", "int8", "int4", "binary"]
SPECS += ["pca:auto", "float32", "int8:shared", "native:3B", "faiss:SQ8"]
LEARNED = [niceness.reducer("kmeans:2"), niceness.reducer("autoencoder:1").set_params(n_steps=20)]
UNDER_COSINE = [niceness.reducer(spec, metric="cosine") for spec in ("pca:0.9", "int8:shared")]


@parametrize_with_checks([*map(niceness.reducer, SPECS), *LEARNED, *UNDER_COSINE])
@pytest.mark.filterwarnings("ignore:int. clipped", "ignore:pca.auto could not choose")
def test_reducers_are_ordinary_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize("size", [5, 0.98])
@pytest.mark.parametrize("n_rows", [40, 500])
def test_pca_agrees_with_scikit_learn(digits, size, n_rows):
    X = digits[0][:n_rows]
    expected = PCA(size, svd_solver="full").fit_transform(X)
    assert_allclose(niceness.reducer(f"pca:{size}").fit_transform(X + 1e6), expected, atol=1e-6)


def test_pca_centres_first():
    assert pdist(niceness.reducer("pca:1").fit_transform([(-1, 10), (1, 10)])) == pytest.approx(2)


def test_a_random_projection_is_seeded_and_keeps_mean_squares(rng):
    X = rng.normal(size=(200, 400))
    first, again, other = (
        niceness.reducer("random:100", random_state=seed).fit_transform(X) for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert np.mean(pdist(first) ** 2) / np.mean(pdist(X) ** 2) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("width", [64, 9000])
def test_a_random_projection_has_nearly_orthogonal_axes_at_any_width(width):
    axes = niceness.reducer("random:8").fit(np.zeros((2, width))).components_
    assert_allclose(axes @ axes.T * 8 / width, np.eye(8), atol=1e-12 if width == 64 else 0.06)


@pytest.mark.parametrize("spec", ["pca:5", "pca:0.8+int8", "random:5", "truncate:9+float16"])
def test_under_cosine_the_lengths_of_rows_make_no_difference(digits, rng, spec):
    X, reducer = digits[0][:200], niceness.reducer(spec, metric="cosine")
    expected = reducer.fit_transform(X)
    assert_allclose(reducer.fit_transform(X * 2.0 ** rng.integers(20, size=(200, 1))), expected)
    if "truncate" not in spec:
        assert_allclose(reducer.fit_transform(sparse.csr_array(X)), expected, atol=1e-9)


def test_a_map_under_cosine_is_the_ordinary_pca(digits):
    found = niceness.reducer("pca:2", metric="cosine").fit_transform(digits[0])
    assert_array_equal(found, niceness.reducer("pca:2").fit_transform(digits[0]))


def test_int8_saturates_with_a_warning_and_keeps_a_constant_column():
    quantizer = niceness.reducer("int8").fit([(0, 5), (1, 5)])
    with pytest.warns(UserWarning, match="clipped 1 of 4"):
        assert_allclose(quantizer.transform([(1.2, 5), (0.5, 5)]), [(1, 5), (128 / 255, 5)])


def test_int4_has_sixteen_levels_that_span_each_column(rng):
    X = rng.uniform(size=(2000, 2)) * [1, 1000]
    for decoded, column in zip(niceness.reducer("int4").fit_transform(X).T, X.T, strict=True):
        assert_allclose(np.unique(decoded), np.linspace(column.min(), column.max(), 16))


def test_bytes_per_vector(digits):
    expected = {"pca:10": 40, "float16": 128, "pca:9+int4": 5, "binary": 8, " PCA:9 + Binary": 2}
    results = niceness.compare(digits[0], list(expected))
    assert {name: result.reduced.bytes_per_vector for name, result in results.items()} == expected


@pytest.mark.parametrize("reduction", ["pca:17", "random:17", PCA(17)])
def test_identical_rows_stay_identical(rng, reduction):
    X = rng.normal(size=(37, 101))[rng.integers(37, size=1003)]
    assert niceness.audit(X, reduction).scores["expansion"].value < 3


def test_transformers_fitted_or_not(digits):
    X, y = digits
    unfitted, fitted = PCA(5, svd_solver="full"), PCA(5).fit(X[:50])
    supervised = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(n_components=3))
    for transformer, expected in [
        (unfitted, "pca:5"),
        (fitted, fitted.transform(X)),
        (FunctionTransformer(np.sqrt), np.sqrt(X)),
        (StandardScaler(copy=False), StandardScaler().fit_transform(X)),
        (supervised, LinearDiscriminantAnalysis(n_components=3).fit_transform(X, y)),
    ]:
        found = values(niceness.audit(X, transformer, labels=y).scores)
        assert found == pytest.approx(values(niceness.audit(X, expected).scores), rel=1e-5)
    assert not hasattr(unfitted, "components_")
    assert X.max() == 16


def test_an_embedding_with_no_transform(digits):
    result = niceness.audit(digits[0], SpectralEmbedding(random_state=0), scale="fit")
    assert (result.name, result.reduced.dimensions) == ("SpectralEmbedding", 2)


def test_kmeans_gives_the_distance_to_each_centroid():
    reduced = niceness.reducer("kmeans:2").fit_transform([[0.0], [2.0], [10.0], [12.0]])
    assert_allclose(np.sort(reduced, axis=1), [[1, 11], [1, 9], [1, 9], [1, 11]])


def test_an_autoencoder_keeps_more_than_a_random_map(digits):
    results = niceness.compare(digits[0], ["autoencoder:8", "random:8"])
    learned, random = (result.scores["recall"].value for result in results.values())
    assert learned > random + 0.15
