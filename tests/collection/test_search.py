"""Exact searches and scores, against float64 brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests import zoo

METRICS = ("euclidean", "cosine", "dot")


def true_scores(rows, query, metric):
    """Return every row's score, best first."""
    rows, query = np.asarray(rows, float), np.asarray(query, float)
    if metric == "euclidean":
        return np.sort(cdist(query[None], rows)[0])
    return -np.sort(-rows @ query if metric == "dot" else cdist(query[None], rows, "cosine")[0] - 1)


def assert_exact(docs, rows, queries, k, **options):
    for query, hits in zip(queries, docs.search(queries, k, **options), strict=True):
        expected = true_scores(rows, query, docs.metric)[:k]
        scale = 1 if docs.metric == "cosine" else np.abs(expected).max()
        np.testing.assert_allclose(hits.scores, expected, rtol=0, atol=1e-12 * scale)
        own = true_scores(docs.get(hits.ids).vectors, query, docs.metric)
        np.testing.assert_allclose(hits.scores, own, rtol=0, atol=1e-12 * scale)


AWKWARD = {
    "plain": lambda rng, n: rng.normal(size=(n, 70)).astype(np.float32),
    "one column": lambda rng, n: rng.normal(size=(n, 1)),
    "far from the origin": lambda rng, n: 1.7e9 + rng.normal(size=(n, 3)),
    "tight clusters": lambda rng, n: zoo.clusters(rng, n, 8, 5, separation=1e5)[0],
    "tiny": lambda rng, n: 1e-40 * rng.normal(size=(n, 5)),
    "huge": lambda rng, n: 1e14 * rng.normal(size=(n, 5)),
    "heavy tails": lambda rng, n: rng.standard_cauchy(size=(n, 6)),
    "bits": lambda rng, n: rng.integers(1, 3, size=(n, 6)),
    "identical": lambda rng, n: np.ones((n, 4)),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_the_index_and_the_tail_hide_no_neighbour(
    open_collection, either_scan, monkeypatch, rng, kind, metric
):
    monkeypatch.setattr("niceness.collection.upkeep.MIN_INDEXED_ROWS", 300)
    queries, rows = np.split(AWKWARD[kind](rng, 706), [6])
    docs = open_collection(metric, recall=1)
    docs.upsert(range(600), rows[:600])
    docs.upsert(range(600, 700), rows[600:])
    docs.delete(range(0, 700, 9))
    assert docs.path.with_name("docs.db-index").exists()
    for k in (1, 12):
        assert_exact(docs, np.delete(rows, slice(0, 700, 9), 0), np.vstack([queries, rows[1]]), k)


def test_wide_rows_do_not_overflow_a_product(open_collection, either_scan, rng):
    rows = rng.choice([-1.0, 1.0], size=(40, 20_000))
    (docs := open_collection("dot")).upsert(range(40), rows)
    assert_exact(docs, rows, rows[:3], 2)


def test_a_narrow_filter_and_a_large_k_are_exact_beside_an_approximate_index(open_collection, rng):
    rows, queries = zoo.plain(rng, 9000, 40, width=64)
    docs = open_collection("cosine", recall=0.5)
    docs.upsert(range(9000), rows, metadata=[{"n": n % 1000} for n in range(9000)])
    assert docs.certificate["recall"].value < 1
    assert_exact(docs, rows, queries, 101)
    for limit in (1, 100, 999):
        assert_exact(
            docs, rows[np.arange(9000) % 1000 < limit], queries, 10, where={"n": {"$lt": limit}}
        )


def test_an_empty_or_small_collection_returns_what_it_has(open_collection, either_scan):
    docs = open_collection()
    assert len(docs.search([1, 2])) == len(docs.search([1, 2], where={"a": 1})) == 0
    assert docs.certificate["recall"].low == 1
    docs.upsert(["a", 7], [[0, 0], [3, 4]], ["first", None], [None, {"n": 1}])
    hits = docs.search([0, 0])
    assert (hits.ids, hits.scores.tolist()) == (["a", 7], [0, 5])
    assert (hits.documents, hits.metadata) == (["first", None], [None, {"n": 1}])
    assert docs.search([0, 0], where={"n": 2}).ids == []
    docs.delete(["a", 7])
    assert [hits.ids for hits in docs.search([[0, 0], [1, 1]])] == [[], []]


@pytest.mark.parametrize("n_tombstones", [3, 10_000])
def test_a_reader_follows_any_writes(open_collection, either_scan, monkeypatch, rng, n_tombstones):
    monkeypatch.setattr("niceness.collection.upkeep.MIN_INDEXED_ROWS", 400)
    monkeypatch.setattr("niceness.collection.rows.MAX_TOMBSTONES", n_tombstones)
    monkeypatch.setattr("niceness.collection.snapshot.MAX_EXTRA_DELETED", 5)
    writer, reader, stored = open_collection(recall=1), open_collection(read_only=True), {}
    for _ in range(80):
        ids = rng.choice(900, rng.choice([1, 5, 200]), replace=False).tolist()
        if rng.random() < 0.7:
            vectors, colours = rng.normal(size=(len(ids), 3)), rng.integers(3, size=len(ids))
            writer.upsert(ids, vectors, metadata=[{"colour": colour} for colour in colours])
            stored |= dict(zip(ids, zip(vectors, colours, strict=True), strict=True))
        else:
            assert writer.delete(ids) == sum(stored.pop(name, None) is not None for name in ids)
        query, colour = rng.normal(size=3), rng.integers(3)
        ranked = sorted(stored, key=lambda name: np.linalg.norm(stored[name][0] - query))
        assert reader.search(query, 20).ids == ranked[:20]
        others = [name for name in ranked if stored[name][1] != colour]
        assert reader.search(query, 20, {"colour": {"$ne": colour}}).ids == others[:20]
        limit = colour + rng.choice([0, -rng.random()])
        higher = [name for name in ranked if stored[name][1] >= limit]
        assert reader.search(query, 20, {"colour": {"$gte": limit}}).ids == higher[:20]
        assert len(reader) == len(stored)
