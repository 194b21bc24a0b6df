"""The fast paths against the reference, on data chosen to break float32 and ties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.manifold import trustworthiness

import niceness
from niceness.base.executor import ThreadExecutor
from niceness.engine.pairs import kernels
from niceness.engine.spaces.base import upper_bound
from niceness.engine.spaces.dense import DenseSpace
from niceness.engine.spaces.low_dimensional import dense_space
from tests.checks import assert_matches_reference, tiled_audit, values

N = 330


def _cases():
    rng = np.random.default_rng(1)
    plain = rng.normal(size=(N, 20))
    far_clusters = 1e-3 * plain + 1e3 * rng.normal(size=(3, 20))[rng.integers(3, size=N)]
    outlier = plain.copy()
    outlier[7] *= 1e7
    repeats = plain[rng.integers(40, size=N)]
    counts = rng.integers(3, size=(N, 12)).astype(np.uint8)
    wide = rng.normal(size=(N, 1500)).astype(np.float32)
    return {
        "plain": (plain, plain[:, :6]),
        "identity": (plain, plain),
        "nearly identical": (plain, plain.astype(np.float16)),
        "halved exactly": (plain, plain / 2),
        "unrelated": (plain, rng.normal(size=(N, 2))),
        "offset": (plain + 1e8, plain[:, :6] - 1e9),
        "huge": (plain * 1e100, plain[:, :6] * 1e100),
        "tiny": (plain * 1e-100, plain[:, :6] * 1e-100),
        "other units": (plain * 1e-25, plain[:, :6] * 1e25),
        "far clusters": (far_clusters, far_clusters[:, :4]),
        "outlier": (outlier, outlier[:, :6]),
        "repeats": (repeats, repeats[:, :3]),
        "repeats pulled apart": (repeats, plain[:, :5]),
        "ties in both": (counts, counts[:, :5]),
        "signs": (plain, np.sign(plain)),
        "collapse": (plain, np.full((N, 2), 0.1)),
        "all identical": (np.ones((N, 3)), np.ones((N, 1))),
        "simplex": (np.eye(N), plain),
        "wide": (wide, wide[:, :1200]),
    }


CASES = _cases()
LABELS = np.random.default_rng(2).integers(4, size=N)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("tile", "workers"), [(768, 1), (128, 3), (50, 2)])
def test_hard_data_matches_the_reference(name, tile, workers):
    X, Z = CASES[name]
    assert_matches_reference(tiled_audit(X, Z, LABELS, tile=tile, workers=workers), X, Z, LABELS)


@pytest.mark.parametrize("k", [1, 15, 16, 40, 101, 200, N - 1])
@pytest.mark.parametrize("name", ["plain", "ties in both"])
def test_any_k(name, k):
    X, Z = CASES[name]
    assert_matches_reference(tiled_audit(X, Z, LABELS, tile=128, k=k), X, Z, LABELS)


@pytest.mark.parametrize(
    ("name", "metric"), [*((name, "euclidean") for name in CASES), ("plain", "dot")]
)
def test_long_lists_of_hard_data_match_the_reference(name, metric):
    X, Z = CASES[name]
    result = tiled_audit(X, Z, LABELS, tile=128, k=120, metric=metric)
    assert_matches_reference(result, X, Z, LABELS)


def test_long_lists_of_rows_wider_than_a_tile_match_the_reference(rng):
    X, labels = rng.normal(size=(1100, 9)), rng.integers(3, size=1100)
    assert_matches_reference(niceness.audit(X, X[:, :4], labels=labels, k=110), X, X[:, :4], labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("reduced_metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("name", ["plain", "repeats"])
def test_each_space_has_its_own_metric(name, metric, reduced_metric):
    X, Z = (side + 0.5 for side in CASES[name])
    result = tiled_audit(X, Z, LABELS, tile=128, metric=metric, reduced_metric=reduced_metric)
    assert_matches_reference(result, X, Z, LABELS)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_labels_alone(metric):
    X, _ = CASES["plain"]
    result = tiled_audit(X, None, LABELS, tile=128, metric=metric)
    assert_matches_reference(result, X, None, LABELS)
    assert (result.reduced, result.scores) == (None, {})


def test_a_distance_equal_to_a_listed_radius_is_not_close():
    X, Z = CASES["ties in both"]
    factors = [1.01, 1.5, 3, 4, 5]
    result = tiled_audit(X, Z, LABELS, tile=128, radii=[3, 1e-300, 1, 2, 1e9], factors=factors)
    assert result.shrunk().radius.tolist() == [1e-300, 1, 2, 3, 1e9]
    assert result.factors == (1.01, 1.5, 2, 3, 4, 5)
    assert_matches_reference(result, X, Z, LABELS)


@pytest.mark.parametrize("scale", [0.37, "fit"])
def test_scale(scale):
    X, Z = CASES["unrelated"]
    assert_matches_reference(tiled_audit(X, Z, LABELS, tile=128, scale=scale), X, Z, LABELS)


def test_fitted_scale_undoes_a_change_of_unit():
    X, _ = CASES["plain"]
    result = niceness.audit(X, X * 40, scale="fit")
    assert result.scale == pytest.approx(1 / 40)
    assert result.scores["stress"].value < 1e-6


@pytest.mark.parametrize("unit", [0.1, 1 / 255, 7e11])
def test_ties_survive_a_change_of_unit_and_row_order(digits, rng, unit):
    X, y = digits
    order = rng.permutation(len(X))
    before = niceness.audit(X, X[:, 20:40], labels=y)
    after = niceness.audit(X[order] * unit, X[order, 20:40] * unit, labels=y[order])
    assert values(after.scores) == pytest.approx(values(before.scores), rel=1e-6)
    assert values(after.reduced.scores) == pytest.approx(values(before.reduced.scores), abs=1e-12)
    np.testing.assert_allclose(after.rows["continuity"], before.rows["continuity"][order])
    np.testing.assert_allclose(after.shrunk().radius, before.shrunk().radius * unit)
    np.testing.assert_array_equal(after.shrunk().value, before.shrunk().value)


def test_parallel_rows_are_identical_under_cosine(rng):
    X = rng.normal(size=(60, 5))
    X = np.vstack([X, 3 * X])
    scores = values(niceness.audit(X, X * 1.7, metric="cosine").scores)
    assert scores["distortion"] == pytest.approx(1)
    assert scores["recall"] == 1


def test_agrees_with_scikit_learn_without_ties():
    X, Z = CASES["plain"]
    scores = values(niceness.audit(X, Z, k=7).scores)
    assert scores["trustworthiness"] == pytest.approx(trustworthiness(X, Z, n_neighbors=7))
    assert scores["continuity"] == pytest.approx(trustworthiness(Z, X, n_neighbors=7))


def test_real_data_with_uneven_columns_and_repeats(shared):
    with np.load(shared / "spambase.npz") as data:
        X, y = data["X"][::3], data["y"][::3]
    Z = niceness.reducer("pca:5").fit_transform(X)
    assert_matches_reference(niceness.audit(X, Z, labels=y), X, Z, y)


@st.composite
def small_audits(draw):
    n = draw(st.integers(2, 40))
    X, Z = (
        draw(arrays(np.int16, (n, draw(st.integers(1, 4))), elements=st.integers(-top, top)))
        for top in draw(st.tuples(*[st.sampled_from([1, 4, 1000])] * 2))
    )
    y = draw(arrays(np.int64, n, elements=st.integers(0, 2)))
    return X, Z, y, draw(st.integers(1, n - 1)), draw(st.sampled_from([3, 16, 64]))


@settings(max_examples=200)
@given(small_audits(), st.sampled_from(["euclidean", "dot"]))
def test_small_integer_data_matches_the_reference(case, metric):
    X, Z, y, k, tile = case
    assert_matches_reference(tiled_audit(X, Z, y, tile=tile, k=k, metric=metric), X, Z, y)


@given(small_audits())
def test_the_identity_is_perfect_whatever_the_ties(case):
    X, _, _, k, tile = case
    scores = values(tiled_audit(X, X, tile=tile, k=k).scores)
    for name in ("recall", "trustworthiness", "continuity", "distortion"):
        assert scores.get(name, 1) == pytest.approx(1, abs=1e-12)
    assert scores["shrunk"] == scores["stretched"] == scores.get("stress", 0) == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("width", [1, 3, 64, 4096])
@pytest.mark.parametrize("kind", ["float32", "float64", "chosen"])
def test_estimates_bracket_the_exact_keys(rng, metric, width, kind):
    # Equal terms round the same way every time, which is the worst case for a long sum.
    X = np.vstack([rng.normal(size=(50, width)), rng.normal(size=(50, 1)) * np.ones(width)])
    space, rows = (dense_space if kind == "chosen" else DenseSpace)(X, metric), np.arange(100)
    if kind != "chosen":
        space.precision = getattr(np, kind)
    out = np.empty((100, 100), np.float32)
    found = space.estimate(space.row_operand(rows), space.column_operand(rows), out)
    keys = space.keys_to(rows, np.tile(rows, (100, 1)))
    assert (found.low < keys).all()
    assert (keys < upper_bound(found.low, found.row_slack[:, None] + found.column_slack)).all()


def test_the_logarithm_keeps_its_stated_error():
    x = np.linspace(-0.5, 0.5, 100_001)
    assert np.abs(np.polyval(kernels._LOG2, x) - np.log2(1.5 + x)).max() < 2.6e-6


def test_a_failing_job_stops_the_rest():
    done = []

    def job(number):
        done.append(1 / number + np.ones(10**5).sum())

    with pytest.raises(ZeroDivisionError):
        ThreadExecutor(2).map(job, range(20_000), "testing")
    assert len(done) < 19_000
