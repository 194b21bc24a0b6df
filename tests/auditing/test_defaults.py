import warnings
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


def test_an_embedding_is_compared_with_x_unless_use_rep_says_otherwise(cells, run):
    with pytest.warns(UserWarning, match="compared with X.*came from X_pca.*use_rep='X_pca'"):
        assert niceness.audit(cells, "X_umap").original.dimensions == 64
    found = niceness.audit(cells, "X_umap", use_rep="X_pca", labels="digit")
    assert found.scores == niceness.audit(cells.obsm["X_pca"], cells.obsm["X_umap"]).scores
    assert niceness.audit(cells, "X_umap", use_rep="X").original.dimensions == 64
    cells.write_h5ad("c.h5ad")
    with warnings.catch_warnings(action="default"):
        assert "c.h5ad:X_pca" in run("audit", "c.h5ad:X", "--reduced", "X_umap")[2]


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


def test_cosine_on_a_map(digits):
    X, Z = digits[0], niceness.reducer("pca:2").fit_transform(digits[0])
    for call in (niceness.audit, partial(niceness.pair_profile, pairs=9)):
        with pytest.warns(UserWarning, match="reduced_metric"):
            call(X, Z, metric="cosine")
        call(X, Z, metric="cosine", reduced_metric="cosine")


def test_an_ivf_spec_says_how_it_is_searched(digits):
    X = load_digits().data
    shrink = partial(niceness.shrink, X, recall=0.3)
    with pytest.warns(UserWarning, match="probes 1 of its 20 lists"):
        assert shrink(codecs="faiss:IVF20,Flat").certificate["recall"] < 0.95
    plan = shrink(codecs="faiss:IVF20,Flat,nprobe=all")
    assert (plan.certificate["recall"].value, plan.to_faiss().nprobe) == (1, 20)
    with pytest.warns(UserWarning, match="codes alone"):
        niceness.audit(X, "faiss:IVF20,Flat")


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
    with pytest.warns(UserWarning, match="hamming_bits"):
        niceness.audit(packed, packed[:, :5], metric="hamming")
    found = niceness.audit(packed, packed[:, :5], metric="hamming_bits")
    assert found.scores == niceness.audit(bits, bits[:, :40], metric="hamming").scores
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
