"""A user's program, written against the released library. Add to it; change nothing in it."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import niceness
from niceness import theory

DIGITS, LABELS = load_digits(return_X_y=True)
X, y, Q, QUERY_LABELS = DIGITS[:300], LABELS[:300], DIGITS[300:700], LABELS[300:700]
RECALL = 410 / 1500  # of pca:2, at k = 5
PAIR_OPTIONS = {
    "metric": "euclidean",
    "reduced_metric": "euclidean",
    "factors": [1.5],
    "radii": [20, 40, 90],
    "scale": 1.0,
    "standardize": False,
    "confidence_level": 0.9,
    "random_state": 1,
}


def axes():
    return Figure().add_subplot()


def test_audit(tmp_path):
    result = niceness.audit(
        original=X,
        reduced="pca:2",
        labels=y,
        ids=np.arange(300) + 7,
        k=5,
        scores=None,
        extra=["lcmc"],
        sample=None,
        client=None,
        **PAIR_OPTIONS,
    )
    assert isinstance(result, niceness.Audit)
    assert (result.name, result.n_rows, result.k, result.scale) == ("pca:2", 300, 5, 1)
    assert (result.standardized, result.sample, result.confidence_level) == (False, None, 0.9)
    assert (result.approximate, result.undefined, result.factors) == ((), {}, (1.5, 2))
    assert (result.identical_conflicts, result.positions.shape) == (0, (300, 2))
    assert "--scale fit" in result.notes[0]
    assert set(result.rows) >= {
        *("row", "id", "recall", "trustworthiness", "continuity", "lcmc", "label"),
        *("label_conflict", "suggested_label", "nearest_other_row"),
    }

    recall = result.scores["recall"]
    assert recall == niceness.Estimate(recall.value, recall.low, recall.high)
    assert float(recall) == recall.low == recall.high == pytest.approx(RECALL)

    space = result.reduced
    assert (space.metric, space.dimensions, space.bytes_per_vector) == ("euclidean", 2, 8)
    assert space.scores["nn_error"].value > result.original.scores["nn_error"].value
    curves = [result.shrunk(factor=2), result.stretched(factor=1.5), result.transfer_bound]
    for curve in [*curves, result.pca_bound, space.pl_unary, space.pl_conditional]:
        assert isinstance(curve, niceness.Curve)
        assert curve.radius.tolist() == [20, 40, 90]
        assert_array_equal([curve.low, curve.high], [curve.value] * 2)
    assert curve.plot(ax=axes()).lines and result.plot(ax=axes(), kind="shrunk").lines

    shepard, confusion = result.shepard, result.confusions[0]
    assert shepard.counts.shape == (len(shepard.original_edges) - 1, len(shepard.reduced_edges) - 1)
    assert confusion.first < confusion.second and confusion.n_rows > 0

    result.save(path=tmp_path / "audit.json")
    result.to_html(path=tmp_path / "audit.html")
    assert niceness.load(path=tmp_path / "audit.json") == result
    assert "pca:2" in (tmp_path / "audit.html").read_text()


def test_compare(tmp_path):
    results = niceness.compare(original=X, reductions={"a": "pca:2"}, labels=y, ids=None, k=5)
    results.save(tmp_path / "all.json")
    results.to_html(tmp_path / "all.html")
    assert niceness.load(tmp_path / "all.json")["a"].scores["recall"].value == pytest.approx(RECALL)
    assert results.plot(axes()).lines


def test_pair_profile():
    found = niceness.pair_profile(original=X, reduced=X[:, :9], labels=y, pairs=99, **PAIR_OPTIONS)
    assert (found.n_rows, found.n_pairs, found.confidence_level, found.scale) == (300, 99, 0.9, 1)
    assert (found.factors, found.stretched(factor=2).value.max()) == ((1.5, 2), 0)
    assert found.shrunk(factor=2).value[-1] == found.scores["shrunk"].value
    for curve in (found.original.pl_conditional, found.reduced.pl_conditional):
        assert curve.population_band(confidence_level=0.9).low[-1] < curve.low[-1]
    assert found.plot(axes()).lines


def test_learning_curve():
    curve = niceness.learning_curve(
        vectors=X, labels=y, sizes=[10, 299], metric="euclidean", standardize=False
    )
    exact = niceness.audit(X, labels=y).original.scores["nn_error"].value
    assert (curve.size.tolist(), curve.error[1]) == ([10, 299], pytest.approx(exact))
    assert curve.plot(axes()).lines


def test_scikit_learns_shapes():
    pca = niceness.reducer(spec="pca:2", metric="euclidean", random_state=0).fit(X)
    assert niceness.scorer(name="recall", k=5)(pca, X) == pytest.approx(RECALL)
    found = niceness.trustworthiness(
        X=X, X_embedded=X, n_neighbors=3, metric="cosine", reduced_metric="cosine"
    )
    assert found == 1


def test_shrink(tmp_path):
    labelled = {"queries": Q, "labels": y, "query_labels": QUERY_LABELS, "confidence_level": 0.9}
    plan = niceness.shrink(
        vectors=X,
        recall=0.8,
        accuracy_loss=0.1,
        k=5,
        metric="cosine",
        rescore=10,
        codecs="native:16B",
        random_state=1,
        **labelled,
    )
    assert isinstance(plan, niceness.Plan)
    assert (plan.spec, plan.family, plan.metric) == ("native:16B", "native", "cosine")
    assert (plan.dimensions, plan.bytes_per_vector) == (64, 16)

    found, tried = plan.certificate, plan.frontier[-1]
    assert (found["recall"].low, found["accuracy_loss"].high) == (0.8, 0.1)
    assert (found.confidence_level, found.n_queries, found.database_rows) == (0.9, 320, 300)
    assert (found.k, found.rescore, found.covers, found.notes) == (5, 10, "the given queries", ())
    assert found.worst_recall <= found["recall"].value == tried.scores["recall"]
    assert (tried.family, tried.spec, tried.stage) == ("native", plan.spec, "certification")
    assert (tried.bytes_per_vector, tried.model_bytes) == (16, plan.model_bytes)
    assert (tried.n_queries, tried.database_rows, tried.passed) == (320, 300, True)
    assert plan.certify(vectors=X, **labelled)["recall"].low > 0.8

    plan.save(path=tmp_path / "plan.npz")
    plan.encode_file(vectors=X, path=tmp_path / "codes.npy")
    codes = niceness.load(tmp_path / "plan.npz").load_codes(path=tmp_path / "codes.npy")
    assert_array_equal(codes, plan.encode(vectors=X))
    assert_allclose(np.linalg.norm(plan.decode(codes=codes), axis=1), 1, rtol=1e-6)
    assert plan.search(codes=codes, queries=X[:3], k=1, vectors=X).tolist() == [[0], [1], [2]]
    plan.to_html(path=tmp_path / "plan.html")
    assert plan.plot(ax=axes(), kind="accuracy_loss").lines


def test_plans_for_other_stores():
    plan = niceness.shrink(X, recall=0.8, queries=Q, codecs="float16")
    assert_array_equal(plan.stored_values(codes=plan.encode(X)), plan.transform_queries(queries=X))
    plan = niceness.shrink(X, recall=0.8, queries=Q, codecs="faiss:SQ8")
    assert plan.to_faiss(codes=plan.encode(X)).ntotal == 300


def test_errors():
    with pytest.raises(niceness.TargetNotMet) as failure:
        niceness.shrink(X, recall=0.9, queries=Q, codecs="pca:1")
    assert failure.value.closest == failure.value.frontier[-1]
    assert isinstance(failure.value, niceness.InputError) and isinstance(failure.value, ValueError)


def identity(radius):
    return radius


CURVE = {"dimensions": 1, "radius": 0.01, "k": 1}
WISH = {"epsilon": 0.5, "delta": 0.5}
THEORY = [
    ("conditional_error_bound", CURVE | {"n_train": 10_000, "alpha": 1e-6}, 0.0201),
    ("unary_error_bound", CURVE | {"n_train": 10_000, "pl_unary": 0.01}, 0.0201),
    ("conditional_sample_size", CURVE | WISH | {"alpha": 0}, 404),
    ("unary_sample_size", CURVE | WISH | {"pl_unary": 0}, 404),
    ("printed_conditional_sample_size", WISH | {"dimensions": 1, "inverse": identity, "k": 1}, 24),
    ("printed_unary_sample_size", WISH | {"dimensions": 1, "inverse": identity, "k": 2}, 256),
    ("empty_cell_mass_bound", {"n_cells": 1, "n_train": 10}, 0.03679),
    ("sparse_cell_mass_bound", {"n_cells": 1, "n_train": 10, "k": 2}, 0.4),
    ("disagreement_bound", {"k": 4, "count": 2, "alpha": 0.1}, 0.2),
    ("printed_disagreement_bound", {"k": 4, "count": 2, "pl_conditional": 0.1}, 0.2),
    ("pca_gap_bound", {"discarded_variance": 0.01, "gap": 1}, 0.02),
    ("pca_shrunk_bound", {"discarded_variance": 0.03, "radius": 1, "shrunk": 0, "factor": 2}, 0.02),
    ("printed_pca_gap_bound", {"n_discarded": 1, "variance_each": 0.1, "gap": 1}, 0.08),
    (
        "printed_pca_shrunk_bound",
        {"n_discarded": 1, "variance_each": 0.01, "radius": 1, "shrunk": 0},
        0.01707,
    ),
    ("transferred_alpha", {"radius": 0.1, "alpha": identity, "shrunk": identity, "factor": 2}, 0.3),
    (
        "transferred_beta",
        {"radius": 0.5, "beta": np.sqrt, "stretched": identity, "factor": 2},
        0.25,
    ),
    (
        "transferred_pl_conditional",
        {"radius": 0.02, "alpha": identity, "beta": np.sqrt, "shrunk": identity}
        | {"stretched": identity, "factor": 2},
        0.6667,
    ),
]


@pytest.mark.parametrize(("name", "arguments", "expected"), THEORY)
def test_bounds(name, arguments, expected):
    found = getattr(theory, name)(**arguments)
    assert isinstance(found, theory.Bound | theory.SampleSize)
    assert (found.value, found.vacuous) == (pytest.approx(expected, rel=1e-3), False)


def test_the_rest_of_the_theory():
    assert theory.SampleSize(log10=2).value == 100
    assert theory.cover_hart_range(nn_error=0, n_classes=2) == (0, 0)
    assert theory.johnson_lindenstrauss_dimension(n_rows=60_000, epsilon=0.1, delta=None) == 9431
    lines, line = theory.Example31(epsilon=0.1), theory.Example41()
    assert (lines.shrunk(radius=1), lines.printed_shrunk(radius=1)) == pytest.approx((0.18, 0.09))
    assert lines.stretched(radius=1) == line.pl_unary(radius=1, count_null_sets=False) == 0
    haze, atoms = theory.Example42(spacing=0.1, gamma=0.01), theory.Example43(spacing=0.1)
    assert haze.printed_pl_conditional() == pytest.approx(0.4)
    for example in (haze, atoms):
        assert example.pl_conditional(radius=2) == pytest.approx(example.alpha(radius=2))
        assert (example.beta(radius=2), example.pl_unary(radius=2)) == pytest.approx((1, 1))
    for example in (lines, line, haze, atoms):
        assert len(example.sample(n_rows=5, random_state=0)[0]) == 5


def test_the_types_of_results_and_threads():
    plan = niceness.shrink(X, recall=0.8, queries=Q, codecs="int8", n_jobs=1)
    assert isinstance(plan.certificate, niceness.Certificate)
    assert isinstance(plan.frontier[0], niceness.Candidate)
    assert isinstance(niceness.compare(X, {"plan": plan}, n_jobs=-1), niceness.Comparison)
    assert isinstance(niceness.pair_profile(X, labels=y, pairs=9, n_jobs=1), niceness.PairProfile)
    assert isinstance(niceness.learning_curve(X, y), niceness.LearningCurve)


def test_names_and_gaps():
    import anndata

    cells = anndata.AnnData(X, obs={"y": np.where(y, y, -1)}, obsm={"Z": X[:, 20:40]})
    result = niceness.audit(cells, labels="y", use_rep="Z", unlabelled=-1, align=True)
    assert (result.n_unlabelled, result.original.dimensions) == ((y == 0).sum(), 20)
    assert niceness.shrink(cells, recall=0.5, codecs="float16").columns[:2] == ("0", "1")
    assert niceness.scorer(n_rows=50)(niceness.reducer("float16").fit(X), X) == 1


def test_certify_and_tune(tmp_path):
    def search(queries, k, effort=64):
        return cdist(queries[:, :effort], X[:, :effort]).argsort()[:, :k] + 7

    given = {"vectors": X, "queries": Q, "k": 5, "metric": "euclidean", "ids": np.arange(300) + 7}
    given |= {"allowed": None, "where": None, "qrels": search(Q, 1)[:, 0], "query_ids": None}
    found = niceness.certify(search=search, effort=40, **given)
    assert (found.verdict(recall=0.99), found.verdict(ndcg_loss=0.9)) == ("missed", "met")
    assert found.queries_needed(recall=found["recall"].value - 0.001) > 400
    assert (found.search, found.metric, found.filter) == (
        "the search function at effort = 40",
        "euclidean",
        None,
    )
    assert found.poor_share.low < found.poor_share.high and len(found.worst_queries) == 10

    tuning = niceness.tune(search, recall=0.7, ndcg_loss=0.5, margin=0.01, efforts=[8, 64], **given)
    assert isinstance(tuning, niceness.Tuning) and isinstance(tuning.frontier[0], niceness.Measured)
    assert (tuning.effort, tuning.settings) == (64, {"effort": 64})
    assert tuning.frontier[0].seconds_per_query > 0
    for result in (found, tuning):
        result.save(tmp_path / "result.json")
        assert niceness.load(tmp_path / "result.json") == result


def test_a_plan_in_a_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = niceness.shrink(X, max_bytes=64, store="lancedb")
    plan.save("saved.npz")
    np.save("vectors.npy", X)
    np.save("queries.npy", Q)
    exec(plan.recipe(path="saved.npz"), {})
    store = niceness.connect(
        url="lancedb", table="items", column="vector", id_column="id", refine_factor=None
    )
    assert isinstance(store, niceness.Store) and plan.store == "lancedb"
    with pytest.warns(UserWarning, match="no index"):
        assert niceness.certify(store, queries=plan.transform_queries(Q))["recall"] > 0.99


def test_an_index(tmp_path):
    index = niceness.build_index(
        vectors=X,
        recall=0.8,
        metric="euclidean",
        queries=Q,
        k=5,
        ids=np.arange(300) + 7,
        max_bytes=200,
        rescore=None,
        confidence_level=0.9,
        random_state=1,
        n_jobs=1,
    )
    assert (
        isinstance(index, niceness.Index) and index.is_certified and index.frontier[0].effort == 1
    )
    assert (index.metric, index.dimensions, len(index)) == ("euclidean", 64, 300)
    assert index.effort >= 1 and index.bytes_per_vector <= 200
    ids, scores = index.search(queries=X[0], k=5, allowed=[7, 8], vectors=X, n_jobs=1)
    assert ids.tolist() == [7, 8, -1, -1, -1] and scores[0] == 0
    index.add(vectors=Q[:2], ids=[1, 2], n_jobs=1)
    index.remove(ids=[1, 2])
    given = {"vectors": X, "queries": Q, "ids": index.ids, "n_jobs": 1}
    assert index.certify(**given)["recall"] > 0.8 and index.tune(**given, recall=0.7).k == 5
    index.save(path=tmp_path / "index.nice")
    index.to_html(tmp_path / "index.html")
    assert niceness.load(tmp_path / "index.nice").certificate["recall"].low == 0.7


def test_a_plan_s_scores():
    plan = niceness.shrink(X, recall=0.8, queries=Q, codecs="float16")
    rows, scores = plan.search(plan.encode(X), Q[0], return_scores=True)
    assert scores == pytest.approx(np.linalg.norm(X[rows] - Q[0], axis=1))


def test_an_explanation():
    import anndata

    results = niceness.compare(X, ["pca:2", "pca:5"], labels=y, explain=True)
    result, cells = results["pca:2"], anndata.AnnData(X)
    assert "pca:5 is best" in results.verdict and result.verdict and result.source is None
    assert isinstance(finding := result.findings[0], niceness.Finding)
    assert (
        (finding.kind, len(finding.labels)) == ("merged", 2) and finding.text and len(finding.rows)
    )
    assert {"chance", "pca", "clusters"} == set(result.baselines) and result.rnx.radius[0] == 1
    columns = "label size recall error_before error_after islands lands_among share_among"
    assert list(result.by_label) == columns.split() and 0 < result.scores["rnx_auc"] < 1
    assert isinstance(near := result.neighbors(row=0), niceness.Neighbors)
    assert len(near.original) == len(near.reduced) == 10
    assert {"misplaced", "rows_between"} <= set(result.to_frame()) and len(results.to_frame()) == 2
    result.annotate(adata=cells, key="map")
    results.annotate(adata=cells)
    assert {"map_recall", "pca:5_recall"} <= set(cells.obs) and cells.uns["niceness"]["map"][
        "verdict"
    ]


def test_a_check(tmp_path):
    rows, labels, groups = np.vstack([X, X[:5]]), np.append(y, y[:5]), np.arange(305) % 4
    result = niceness.check(
        vectors=rows,
        labels=labels,
        split=np.arange(305) > 250,
        groups=groups,
        metric="cosine",
        k=5,
        twin_threshold=0.999,
        pred_probs=np.full((305, 10), 0.1),
        ids=np.arange(305),
        show=labels.astype(str),
        standardize=False,
        unlabelled=None,
        use_rep=None,
        align=None,
        confidence_level=0.9,
        client=None,
        random_state=1,
        n_jobs=1,
    )
    assert result.standardized in (True, False) and result.by_part and result.by_threshold
    assert isinstance(result, niceness.Check) and result.verdict and result.findings[0].text
    assert (result.name, result.source, result.n_rows, result.k) == ("vectors", None, 305, 5)
    assert result.twin_threshold == pytest.approx(0.999) and result.scores["leaked"].value == 5 / 54
    columns = "label_score label_issue suggested_label duplicate_group leaked nearest_train_row"
    assert {*columns.split(), "outlier_score"} <= set(result.rows) == set(result.to_frame())
    assert len(result.by_label["size"]) == 10 and result.pl_unary and result.pl_conditional
    results = niceness.check({"a": X, "b": X[:, :9]}, y)
    assert isinstance(results, niceness.CheckComparison) and results.gaps["b"].low > 0
    grouped = niceness.audit(rows, labels=labels, groups=groups).original.scores
    assert grouped["nn_error_ungrouped"] <= grouped["nn_error"]
    assert niceness.learning_curve(rows, labels, groups=groups).error_ungrouped is not None


def test_changing_and_mapping(tmp_path):
    index = niceness.build_index(X, recall=0.8, queries=Q, rescore=20)
    assert index.search(X[0], rescore=False)[0].shape == (10,) and index.n_exact == 0
    assert index.rebuild(vectors=X, queries=Q, recall=0.9, ids=None, n_jobs=1)["recall"].low >= 0.9
    index.save(tmp_path / "index.nice")
    assert len(niceness.load(tmp_path / "index.nice", mmap=True)) == 300


class Scan(niceness.Searcher):
    name, metric, knob, k, dimensions, columns = "a scan", "euclidean", "width", 5, 64, None
    can_filter, is_exhaustive, is_graph = False, True, False

    def __init__(self, url):
        self.url = url

    def contents(self):
        return X, self.ids()

    def ids(self):
        return np.arange(300)

    def search(self, request):
        assert isinstance(request, niceness.SearchRequest) and request.allowed is None
        assert len(request.numbers) == len(request.queries) and request.n_own < request.k
        width = request.effort or self.current_effort()
        return cdist(request.queries[:, :width], X[:, :width]).argsort()[:, : request.k]

    def efforts(self, k):
        return [8, 64]

    def current_effort(self):
        return 64

    def environment(self):
        return {"url": self.url}

    def instruction(self, request):
        return f"use {request.effort} columns"

    def notes(self, request):
        return []


def test_a_searcher_of_one_s_own():
    niceness.register_store(scheme="scan", opener=Scan)
    scan = niceness.connect("scan://digits")
    assert niceness.certify(scan, queries=Q).settings == {"width": 64, "url": "scan://digits"}
    assert "use 64 columns" in " ".join(str(niceness.tune(scan, queries=Q, recall=0.9)).split())
    with scan.open(metric=None, where=None) as opened:
        assert opened.variants() == [scan] and opened.rescore(effort=8) is None
        assert opened.prepare_queries(queries=Q) is Q and opened.settings(8) == {"width": 8}


def test_saving_and_pickling(tmp_path):
    for result in (niceness.pair_profile(X, X[:, :9], pairs=99), niceness.learning_curve(X, y)):
        result.save(path=tmp_path / "saved.json")
        assert niceness.load(tmp_path / "saved.json") == result
        function, (document, checksum) = result.__reduce_ex__(5)
        assert function is niceness.restore
        assert niceness.restore(document=document, checksum=checksum) == result
