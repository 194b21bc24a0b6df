from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import niceness
from tests import reference

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def cells(digits):
    X, y = digits
    obsm = {"X_pca": niceness.reducer("pca:5").fit_transform(X), "X_umap": X[:, [28, 36]]}
    obs = pd.DataFrame({"digit": y}).rename(index=str)
    return anndata.AnnData(X, obs, obsm=obsm, uns={"neighbors": {"params": {"use_rep": "X_pca"}}})


@pytest.mark.parametrize(
    ("key", "uns", "width", "metric"),
    [
        ("X_umap", {"neighbors": {"params": {"n_pcs": 2}}}, 2, "euclidean"),
        ("X_umap", {"neighbors": {"params": {"n_pcs": 0}}}, 64, "euclidean"),
        ("X_umap", {"neighbors": {"params": {"use_rep": "Z", "metric": "cosine"}}}, 9, "cosine"),
        ("X_umap", {}, 5, "euclidean"),
        ("X_tsne", {"neighbors": {"params": {"n_pcs": 2}}}, 5, "euclidean"),
        ("X_tsne", {"tsne": {"params": {"n_pcs": 3, "use_rep": "Z"}}}, 3, "euclidean"),
        ("X_pca", {"neighbors": {"params": {"use_rep": "Z"}}}, 64, "euclidean"),
    ],
)
def test_a_map_is_compared_with_what_scanpy_made_it_from(cells, run, key, uns, width, metric):
    cells.obsm["Z"] = cells.X[:, 20:29] + 1
    cells.obsm["X_umap"] = cells.obsm["X_tsne"] = cells.obsm["X_pca"][:, :2].copy()
    cells.uns = uns
    cells.write_h5ad("c.h5ad")
    found = niceness.audit(cells, key, scores="recall")
    assert (found.original.dimensions, found.original.metric) == (width, metric)
    assert (found.scores["recall"].value == 1) == (width == 2)
    assert (
        run("audit", "c.h5ad", "--reduced", key, "--scores", "recall", "--json", "a.json")[0] == 0
    )
    assert niceness.load("a.json").scores == found.scores
    assert niceness.audit(cells, key, use_rep="X", scores="recall").original.dimensions == 64


def test_maps_of_different_inputs_are_not_compared(cells):
    with pytest.raises(niceness.InputError, match="X_umap from X_pca; X_pca from X"):
        niceness.compare(cells, ["X_umap", "X_pca"])
    del cells.obsm["X_pca"]
    with pytest.raises(niceness.InputError, match="no longer has"):
        niceness.audit(cells, "X_umap")


def test_keys_work_in_every_function_and_a_wrong_one_lists_them(cells):
    Z, y = cells.obsm["X_pca"], cells.obs["digit"].to_numpy()
    assert niceness.learning_curve(cells, "digit", use_rep="X_pca") == niceness.learning_curve(Z, y)
    profile = niceness.pair_profile(cells, "X_pca", labels="digit", pairs=99)
    assert profile == niceness.pair_profile(cells.X, Z, labels=y, pairs=99)
    assert (
        "accuracy_loss"
        in niceness.shrink(cells, recall=0.5, labels="digit", codecs="float16").certificate
    )
    for arguments in ({"reduced": "X_umpa"}, {"reduced": "pca:2", "use_rep": "pca"}):
        with pytest.raises(niceness.InputError, match="X_pca, X_umap"):
            niceness.audit(cells, **arguments)


def test_an_ivf_spec_says_how_it_is_searched(digits):
    X = load_digits().data
    shrink = partial(niceness.shrink, X, recall=0.3)
    with pytest.warns(UserWarning, match="probes 1 of its 20 lists"):
        assert shrink(codecs="faiss:IVF20,Flat").certificate["recall"] < 0.95
    plan = shrink(codecs="faiss:IVF20,Flat,nprobe=all")
    assert (plan.certificate["recall"].value, plan.to_faiss().nprobe) == (1, 20)
    with pytest.raises(niceness.InputError, match="only some of its lists"):
        niceness.audit(X, "faiss:IVF20,Flat")
    assert niceness.audit(X[:300], plan).scores["recall"].value == 1


def test_a_cosine_plans_faiss_scores_are_as_documented(digits):
    X, Q = np.split(np.float32(digits[0]), [300])
    plan = niceness.shrink(X, recall=0.5, queries=Q, metric="cosine", codecs="faiss:SQfp16")
    scores, rows = plan.to_faiss(plan.encode(X)).search(Q, 3)
    cosines = -np.take_along_axis(reference.query_distances(X, Q, "cosine"), rows, 1)
    assert_allclose(1 - scores / 2, cosines, atol=1e-3)


@pytest.mark.parametrize("pack", [np.asarray, lambda packed: (packed - 128).astype(np.int8)])
def test_packed_bits(rng, pack):
    bits = rng.uniform(size=(200, 64)) < 0.5
    packed = pack(np.packbits(bits, axis=1))
    for metric, count in (("hamming", 5), ("hamming", 3), ("hamming_bits", 5)):
        found = niceness.audit(packed, packed[:, :count], metric=metric, explain=False)
        assert found.scores == niceness.audit(bits, bits[:, : 8 * count], metric="hamming").scores
    whole, wide = (
        niceness.audit(rows, rows[:, :5], metric=metric)
        for rows, metric in ((packed, "hamming_bytes"), (packed + np.int64(1000), "hamming"))
    )
    assert whole.scores == wide.scores != found.scores
    with pytest.raises(niceness.InputError, match="needs bytes"):
        niceness.audit(packed, "pca:5", metric="hamming_bits")


def test_the_scorer_takes_a_fixed_number_of_rows(digits, rng):
    X, pca = rng.permutation(digits[0]), niceness.reducer("pca:2").fit(digits[0])
    plain, fixed = niceness.scorer(), niceness.scorer(n_rows=100)
    assert plain(pca, X[:100]) - plain(pca, X) > 0.1
    assert fixed(pca, X[:100]) == pytest.approx(fixed(pca, X), abs=0.08)
    with pytest.raises(niceness.InputError, match="99 rows"):
        fixed(pca, X[:99])


def test_the_scorer_judges_tsne_and_not_the_step_before_it(digits):
    steps = make_pipeline(StandardScaler(), TSNE(random_state=0, max_iter=300, method="exact"))
    grid = {"tsne__perplexity": [1, 15]}
    search = GridSearchCV(steps, grid, scoring=niceness.scorer(), cv=2, error_score="raise")
    low, high = search.fit(digits[0][:160]).cv_results_["mean_test_score"]
    assert low < high < 0.95
