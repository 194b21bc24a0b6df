"""A plan notices vectors, codes and queries that are not what it takes them for."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import niceness

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*clipped")
X, Q = np.split(load_digits().data + np.random.default_rng(0).uniform(size=(1797, 64)), [1200])
SPECS = ["native:5B", "native:24B", "pca:24+int8", "faiss:PCAR32,SQ4", "float32"]


@pytest.mark.parametrize("spec", SPECS)
def test_rescoring_with_other_rows_is_refused(spec, rng):
    plan = niceness.shrink(X, recall=0.3, queries=Q, rescore=30, codecs=spec)
    codes = plan.encode(X)
    assert plan.search(codes, X[:2], k=1, vectors=np.float16(X)).tolist() == [[0], [1]]
    for order in (rng.permutation(1200), np.r_[:600, 601:1200, 600]):
        with pytest.raises(niceness.InputError, match="same order"):
            plan.search(codes, Q, vectors=X[order])


@pytest.mark.parametrize("spec", SPECS[:4])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_vectors_of_another_space_are_warned_of(spec, metric, rng, tmp_path):
    niceness.shrink(X, recall=0.2, metric=metric, codecs=spec).save(tmp_path / "plan")
    plan, turned = niceness.load(tmp_path / "plan"), Q @ np.linalg.qr(rng.normal(size=(64, 64)))[0]
    plan.encode(Q)
    for rows in (turned, np.vstack([X, turned])):
        with pytest.warns(UserWarning, match="another model"):
            plan.encode_file(rows, tmp_path / "codes.npy")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize(
    "queries",
    [
        np.float32(X[:400]),
        X[:400].round(6),
        X[:400].round(),
        np.vstack([np.float16(X[:80]), Q[:400]]),
    ],
)
def test_queries_that_are_nearly_rows_are_called_out(queries, metric):
    with pytest.warns(UserWarning, match="also rows of the database"):
        plan = niceness.shrink(X, recall=0.8, k=1, queries=queries, metric=metric, codecs="float16")
    with pytest.warns(UserWarning, match="also rows of the database"):
        assert plan.certify(X, queries).notes
    assert not plan.certify(X, Q).notes


@pytest.mark.parametrize("width", [1, 2, 8])
def test_fresh_queries_are_not_even_on_a_line(rng, width):
    plan = niceness.shrink(rng.normal(size=(500, width)), recall=0.5, codecs="float32")
    for _ in range(20):
        assert not plan.certify(*np.split(rng.normal(size=(900, width)), [700])).notes


def test_data_that_has_duplicates_is_not_refused(rng):
    rows = rng.permutation(np.vstack([X, X[:150]]))
    count = (rows[1000:, None] == rows[:1000]).all(axis=2).any(axis=1).sum()
    with pytest.warns(UserWarning, match=f"{count} of the 350 queries are also rows"):
        niceness.shrink(rows[:1000], recall=0.5, queries=rows[1000:], codecs="float16")


def test_a_coarse_code_still_tells_other_rows(rng):
    rows = rng.lognormal(0, 3, (900, 40)) * (rng.uniform(size=(900, 40)) < 0.3)
    plan = niceness.shrink(rows, recall=0.01, rescore=100, codecs="binary")
    with pytest.raises(niceness.InputError, match="same order"):
        plan.search(plan.encode(rows), rows[:2], vectors=rows[::-1])
