"""`certify`, `tune`, `connect` and `load` on a collection."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import niceness
from niceness.certifying.searcher import SearchRequest
from niceness.collection.collection import Collection
from niceness.collection.search import Kernels
from niceness.collection.searcher import SnapshotSearcher
from tests.samples import refusal

X, Q = np.split(np.random.default_rng(0).normal(size=(9200, 32)).astype(np.float32), [9000])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    with Collection(folder / "docs.db", "cosine", 0.8) as docs:
        ids = [row if row % 2 else f"n{row}" for row in range(len(X))]
        docs.upsert(ids, X, metadata=[{"topic": row % 7} for row in range(len(X))])
    return folder


@pytest.fixture
def docs(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    with Collection(tmp_path / "docs.db") as docs:
        yield docs


def served_recall(docs, k=10):
    Kernels.prepare()
    stored = docs.get()
    nearest = cdist(Q, stored.vectors, "cosine").argsort()[:, :k]
    pairs = zip(nearest, docs.search(Q, k), strict=True)
    return np.mean([stored.ids[row] in hits.ids for rows, hits in pairs for row in rows])


@pytest.mark.parametrize(("n_deleted", "k"), [(0, 10), (50, 3), (500, 10)])
def test_it_judges_the_search_of_a_warm_server(docs, monkeypatch, n_deleted, k):
    monkeypatch.setattr(Kernels, "are_ready", False)
    docs.delete(docs.get(limit=n_deleted).ids)
    measured = niceness.certify(docs, queries=Q, k=k)["recall"].value
    if n_deleted > 100:  # a server would have tested its effort again
        assert docs.certificate.database_rows == len(X) - n_deleted
    assert measured == pytest.approx(served_recall(docs, k)) and measured < 0.99


def test_writes_during_the_run_change_nothing(docs, monkeypatch):
    before, search = niceness.certify(docs, queries=Q), SnapshotSearcher.search

    def after_writes(self, request):
        docs.delete(where={"topic": {"$lt": 5}})
        docs.upsert([f"q{row}" for row in range(len(Q))], Q)
        return search(self, request)

    monkeypatch.setattr(SnapshotSearcher, "search", after_writes)
    during = niceness.certify(niceness.connect(docs.path), queries=Q)
    assert during["recall"] == before["recall"] and len(docs) < len(X) / 2


def test_a_querys_own_row_does_not_make_the_search_exact(docs):
    with niceness.connect(docs.path).open(None, None) as searcher:
        request = SearchRequest(X[:50], 101, None, None, np.arange(50))
        exact, found = searcher.search(request), searcher.search(request._replace(n_own=1))
    assert found != exact and {len(ids) for ids in found} == {101}


def test_a_filter_and_a_missing_index(docs):
    where = {"topic": {"$in": np.array([1, 2])}}
    with pytest.warns(UserWarning, match="rows is searched exactly"):
        certificate = niceness.certify(docs, queries=Q, where=where)
    assert certificate.database_rows == np.isin(np.arange(len(X)) % 7, [1, 2]).sum()
    assert certificate["recall"].value == 1 and certificate.filter == '{"topic": {"$in": [1, 2]}}'
    Path(f"{docs.path}-index").unlink()
    with pytest.warns(UserWarning, match="index is missing"):
        assert niceness.certify(docs, queries=Q)["recall"].value == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"allowed": [1, 3]}, "pass where"),
        ({"where": "topic = 1"}, "filter is a dict"),
        ({"where": {"topic": {"$like": 1}}}, "unknown operator"),
        ({"where": {"topic": 9}}, "no row of the collection passes"),
        ({"metric": "dot"}, "has the metric cosine"),
        ({"effort": 3}, "no effort to set"),
        ({"vectors": X}, "supplies its own vectors"),
    ],
)
def test_refusals(docs, arguments, message):
    with pytest.raises(niceness.InputError, match=message):
        niceness.certify(docs, queries=Q, **arguments)


def test_tune_load_and_connect(docs, tmp_path):
    for search in (docs, niceness.connect(docs.path)):
        with pytest.raises(niceness.InputError, match=r"tunes itself.*optimize\(queries\)"):
            niceness.tune(search, queries=Q, recall=0.9)
    with niceness.load(docs.path) as loaded:
        assert len(loaded) == len(X)
    with pytest.raises(niceness.InputError, match="neither a collection"):
        niceness.connect(tmp_path / "other.db")
    with Collection(tmp_path / "e.db") as empty, pytest.raises(niceness.InputError, match="empty"):
        niceness.certify(empty)


def test_the_commands(run, docs):
    np.save("q.npy", Q)
    line = ["certify", "docs.db", "--queries", "q.npy"]
    status, out, _ = run(*line, "--recall", "0.995")
    assert status == 1 and f"{served_recall(docs):.4f}" in out and "higher --recall" in out
    status, out, _ = run(*line, "--where", '{"topic": 1}')
    assert status == 0 and "recall@10 is 1 " in out and """--where '{"topic": 1}'""" in out
    assert "also an input" in refusal(run, *line, "--json", "docs.db-wal")
    assert "takes no table" in refusal(run, *line, "--table", "t")
    assert "give it as DATA" in refusal(run, "certify", "q.npy", "--index", "docs.db")
    assert "tunes itself" in refusal(run, "tune", "docs.db")
