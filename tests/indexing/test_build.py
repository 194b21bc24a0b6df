import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import niceness
from niceness.base.progress import listening
from niceness.data import memory
from tests import reference
from tests.indexing.conftest import FRESH, QUERIES, X


def recall(index, X, Q, **options):
    return reference.search_recall(X, Q, index.metric, index.search(Q, **options)[0]).mean()


def test_the_certificate_holds_although_everything_was_chosen(rng):
    X, population = np.split(rng.normal(size=(2400, 8)) * 0.9 ** np.arange(8), [400])
    nearest = reference.query_distances(X, population, "euclidean").argsort()[:, :3]
    slacks = []
    for seed in range(200):
        queries = population[rng.integers(len(population), size=150)]
        index = niceness.build_index(
            X, recall=0.8, k=3, queries=queries, confidence_level=0.8, random_state=seed, n_jobs=1
        )
        found = index.search(population, n_jobs=1)[0]
        slacks.append((found[:, :, None] == nearest[:, None]).any(axis=2).mean() - 0.8)
    assert np.mean(np.less(slacks, 0)) <= 0.2
    assert min(slacks) < 0.02, "the efforts chosen must come close to the limit"


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_recall_and_scores(metric):
    index = niceness.build_index(X + 0.5, recall=0.95, metric=metric, queries=QUERIES + 0.5)
    assert index.certificate["recall"].low == 0.95 and index.is_certified
    assert recall(index, X + 0.5, FRESH + 0.5) > 0.94
    estimated, exact = (index.search(FRESH + 0.5, vectors=full) for full in (None, X + 0.5))
    for (ids, scores), tolerance in ((estimated, 0.06), (exact, 1e-9)):
        rows, queries = np.float64(X + 0.5)[ids], np.float64(FRESH + 0.5)[:, None]
        products, norm = (rows * queries).sum(axis=2), np.linalg.norm
        wanted = {
            "euclidean": norm(rows - queries, axis=2),
            "cosine": products / norm(rows, axis=2) / norm(queries, axis=2),
            "dot": products,
        }
        assert_allclose(scores, wanted[metric], rtol=tolerance)


AWKWARD = {
    "far from the origin": lambda X: X.astype(float) + 1e7,
    "tiny": lambda X: X.astype(float) * 1e-30,
    "huge": lambda X: X * 1e13,
    "bytes": lambda X: (X * 20 + 128).clip(0, 255).astype(np.uint8),
    "constant columns": lambda X: np.pad(X[:, :5], [(0, 0), (3, 9)]),
    "columns of all sizes": lambda X: X * 3.0 ** -np.arange(24),
    "one outlier": lambda X: np.vstack([X[:1] * 1e9, X[1:]]),
    "few distinct rows": lambda X: X[np.arange(len(X)) * 7 % 11],
    "one distinct row": lambda X: X * 0 + 1,
    "tight clusters": lambda X: X + 100 * X[np.arange(len(X)) % 5],
    "wider than long": lambda X: np.tile(X[:400], 25),
}


@pytest.mark.filterwarnings("ignore:.*of the .*queries", "ignore:.*stored exactly")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data(name):
    rows = AWKWARD[name](X)
    rows, queries, fresh = np.split(rows, [len(rows) * 6 // 10, len(rows) * 9 // 10])
    assert recall(niceness.build_index(rows, recall=0.9, queries=queries), rows, fresh) > 0.87


def test_without_queries_every_row_is_in_the_index_that_is_certified():
    index = niceness.build_index(X, recall=0.9, ids=[f"r{row}" for row in range(len(X))])
    assert index.is_certified and index.certificate.database_rows == 3000
    assert index.ids.tolist() == [f"r{row}" for row in range(len(X))]
    assert_array_equal(index.search(X)[0][:, 0], index.ids)


def test_marked_queries_stay_out():
    is_query = np.arange(len(X)) % 4 == 0
    index = niceness.build_index(X, recall=0.9, queries=is_query)
    assert_array_equal(index.ids, np.flatnonzero(~is_query))
    assert np.mean(index.search(X[~is_query], vectors=X)[0][:, 0] == index.ids) > 0.99
    assert niceness.certify(index, X, is_query)["recall"] > 0.9
    assert index.certify(X, is_query)["recall"] > 0.9


@pytest.mark.parametrize("ids", [None, [f"document-{row}" for row in range(len(X))]])
def test_max_bytes_counts_the_whole_file(ids, tmp_path):
    most = 34 + 14 * (ids is not None)
    index = niceness.build_index(X, recall=0.9, queries=QUERIES, max_bytes=most, ids=ids)
    index.save(tmp_path / "index")
    assert most - 8 < index.bytes_per_vector == (tmp_path / "index").stat().st_size / len(X) <= most


@pytest.mark.parametrize("seed", range(3))
def test_a_low_target(seed, rng):
    rows, queries = np.split(rng.normal(size=(4000, 32)), [3000])
    index = niceness.build_index(rows, recall=0.5, queries=queries[:700], random_state=seed)
    assert recall(index, rows, queries[700:]) > 0.47 and index.bytes_per_vector < 25


def test_too_few_bytes():
    with pytest.raises(niceness.InputError, match="even the shortest code may need"):
        niceness.build_index(X, queries=QUERIES, max_bytes=8)
    with pytest.raises(niceness.TargetNotMet, match="raise max_bytes") as failure:
        niceness.build_index(X, queries=QUERIES, max_bytes=21)
    assert failure.value.closest.scores["recall"] < 0.95


def test_rescoring_from_disk(built, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    index = niceness.build_index(mapped, recall=0.9, queries=QUERIES, rescore=50)
    assert index.bytes_per_vector < built.bytes_per_vector - 3
    assert recall(index, X, FRESH, vectors=mapped) > 0.89
    assert_array_equal(*(index.search(FRESH, vectors=v)[0] for v in (mapped, X.__getitem__)))
    again = niceness.certify(index, X, FRESH)
    assert again.rescore == 50 and again["recall"] > 0.89
    with pytest.raises(niceness.InputError, match=r"pass vectors=.*rescore=False"):
        index.search(FRESH)
    assert recall(index, X, FRESH, rescore=False) < 0.85
    assert recall(index, X, FRESH, vectors=X, rescore=15) < again["recall"]
    with pytest.raises(niceness.InputError, match="not the one that the index holds"):
        built.search(FRESH, vectors=X[::-1])
    with pytest.raises(niceness.InputError, match="do not match"):
        index.search(FRESH, vectors=X[:100])


@pytest.mark.blas_threads  # as when `built` was made, since they change the rounding
def test_a_mapped_file_is_streamed_to_the_same_index(built, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MAX_FROM_DISK", 1000)
    np.save(tmp_path / "X.npy", X)
    stages = set()
    with listening(lambda stage, share: stages.add(stage)):
        index = niceness.build_index(np.load(tmp_path / "X.npy", "r"), recall=0.9, queries=QUERIES)
    assert memory.underlying_memmap(index._state.storage.coded.segments[0].tails) is not None
    assert_array_equal(index.search(FRESH)[1], built.search(FRESH)[1])
    assert {"Forming lists", "Encoding"} <= stages


def test_columns_go_by_name(built):
    frame = pd.DataFrame(X, columns=[f"c{n}" for n in range(24)])
    index = niceness.build_index(frame, recall=0.9, queries=QUERIES)
    queries = pd.DataFrame(FRESH, columns=frame.columns).iloc[:, ::-1]
    assert_array_equal(index.search(queries)[0], built.search(FRESH)[0])
    assert_array_equal(index.search(queries.iloc[3])[0], built.search(FRESH[3])[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "manhattan"}, "metric for an index"),
        ({"recall": 1}, "between 0 and 1"),
        ({"queries": QUERIES[:20], "max_bytes": 90}, "needs at least"),
        ({"queries": QUERIES[:, :5]}, "has 5 columns"),
        ({"k": 4000, "max_bytes": 90}, "exceeds the 3,000 rows"),
        ({"ids": np.arange(3000) // 2}, "repeats 0"),
        ({"ids": np.arange(3000) - 1}, "reserved for a missing result"),
        ({"ids": np.arange(3000) + 0.5}, "ids must be whole"),
        ({"ids": np.arange(30)}, "has 30 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(niceness.InputError, match=message):
        niceness.build_index(X, **{"queries": QUERIES} | options)


def test_bad_queries(built):
    for bad, message in (
        (np.float32([np.nan] * 24), "NaN"),
        (np.vstack([FRESH, FRESH[:1] * np.inf]), "row 400"),
        (FRESH[0, :5], "has 5 columns"),
        (FRESH[None], "two dimensions"),
        (FRESH[:0], "empty"),
    ):
        with pytest.raises(niceness.InputError, match=message):
            built.search(bad)
    with pytest.raises(niceness.InputError, match="k must be"):
        built.search(FRESH, 0)
    with pytest.warns(UserWarning, match="k=3 is uncertified"):
        assert built.search(FRESH, 3)[0].shape == (400, 3)
