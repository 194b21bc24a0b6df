"""The recall of approximate searches, by brute force, and when the index is tested and rebuilt."""

import numpy as np
import pytest

import niceness
from niceness.collection import building, calibration
from niceness.collection.collection import wait_until_idle
from niceness.collection.search import Kernels
from tests import zoo


@pytest.fixture(autouse=True)
def small_efforts(monkeypatch):
    """Without the least effort, which on so few rows would hide a wrong calibration."""
    monkeypatch.setattr(calibration, "MIN_EFFORT", 16)
    monkeypatch.setattr("niceness.collection.upkeep.MIN_INDEXED_ROWS", 2000)
    Kernels.prepare()


@pytest.fixture
def rebuilt(monkeypatch):
    """The number of rows at each rebuild."""
    counts, build = [], building.build_inverted_file
    monkeypatch.setattr(
        building, "build_inverted_file", lambda r, n: counts.append(len(r.serials)) or build(r, n)
    )
    return counts


def recall_of(docs, rows, queries, k=10):
    """Ids are numbers of `rows`, of which only the stored ones count."""
    stored = np.sort(docs.get().ids)
    found = stored.searchsorted([hits.ids for hits in docs.search(queries, k)])
    return zoo.true_recall(rows[stored], queries, docs.metric, found)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_fresh_queries_get_the_recall_at_any_k(open_collection, rng, kind):
    make, metric = zoo.KINDS[kind]
    rows, queries = make(rng, 6000, 600)
    (docs := open_collection(metric, recall=0.9)).upsert(range(6000), rows)
    assert docs.certificate["recall"].low == 0.9
    assert recall_of(docs, rows, queries, 1) > 0.87  # 2.5 standard errors
    assert 0.885 < recall_of(docs, rows, queries, 10) < 1
    assert recall_of(docs, rows, queries[:150], 100) > 0.88


def test_the_certificate_measures_the_search_that_runs(open_collection, monkeypatch, rng):
    rows, queries = zoo.plain(rng, 5000, 500)
    (docs := open_collection(recall=0.8)).upsert(range(4000), rows[:4000])
    docs.optimize(queries, keep_queries=True)
    docs.upsert(range(4000, 5000), rows[4000:])
    docs.delete(range(0, 5000, 7))
    certificate = docs.certificate
    assert (certificate.database_rows, certificate.n_queries) == (len(docs), 500)
    assert certificate.covers == "the given queries"
    assert 0 <= recall_of(docs, rows, queries) - certificate["recall"].value + 1e-9 < 0.01
    number, recall = next(iter(certificate.worst_queries.items()))
    assert recall <= recall_of(docs, rows, queries[[number]]) < 0.8


def test_a_certified_effort_is_too_low_no_more_often_than_the_confidence_allows(rng):
    scales = rng.lognormal(6, 1, size=(50_000, 1))
    population = (scales * rng.lognormal(0, 0.5, size=(50_000, 100))).astype(int)
    efforts = np.array([
        calibration._certified_efforts(population[rng.integers(50_000, size=200)], 0.9, 8000)
        for _ in range(200)
    ])  # fmt: skip
    for k in (1, 10, 100):
        least = np.quantile(population[:, :k], 0.9)
        assert np.mean(efforts[:, k - 1] < least) <= 0.05
        assert np.median(efforts[:, k - 1]) < 2 * least


def test_recall_holds_while_topics_arrive_in_order_at_a_proportional_cost(
    open_collection, rebuilt, rng
):
    rows, topics = zoo.clusters(rng, 13_000, 24, 12, separation=1)
    (queries, rows), (asked, topics) = np.split(rows, [3000]), np.split(topics, [3000])
    rows, topics, docs = rows[topics.argsort()], np.sort(topics), open_collection(recall=0.9)
    for stop in range(100, 10_001, 100):
        docs.upsert(range(stop - 100, stop), rows[stop - 100 : stop])
        if stop % 1500 == 0:
            like_stored = queries[asked <= topics[stop - 1]][:400]
            assert recall_of(docs, rows, like_stored) > 0.885
            wait_until_idle(docs)
            assert recall_of(docs, rows, like_stored) > 0.885
    assert len(rebuilt) > 2 and sum(rebuilt) < 11 * 10_000


def test_recall_holds_after_the_queries_own_cluster_is_deleted(open_collection, rng):
    rows, labels = zoo.clusters(rng, 6000, 24, 8)
    (docs := open_collection()).upsert(range(6000), rows, metadata=[{"c": c} for c in labels])
    docs.delete(where={"c": 0})
    for _ in range(3):  # exact, then while it rebuilds, then with the new index
        assert recall_of(docs, rows, rows[labels == 0][:250]) > 0.94
        wait_until_idle(docs)
    assert docs.certificate.database_rows == np.sum(labels != 0)


@pytest.mark.parametrize("kind", ["random", "by cluster"])
def test_a_wide_filter_is_tested_once_it_is_in_use(open_collection, monkeypatch, rng, kind):
    for module in ("upkeep", "retesting"):
        monkeypatch.setattr(f"niceness.collection.{module}.MIN_FILTERED_ROWS", 2000)
    rows, labels = zoo.clusters(rng, 9000, 24, 10, separation=0.7)
    is_allowed = (rng.integers(10, size=9000) if kind == "random" else labels) < 7
    docs, kept = open_collection(recall=0.9), np.flatnonzero(is_allowed[:7000])
    docs.upsert(range(7000), rows[:7000], metadata=[{"ok": ok} for ok in is_allowed[:7000]])

    def recall(queries):
        found = kept.searchsorted([hits.ids for hits in docs.search(queries, 10, {"ok": True})])
        return zoo.true_recall(rows[kept], queries, "euclidean", found)

    assert recall(rows[7000:7400]) == 1
    wait_until_idle(docs)
    like_allowed, like_others = (rows[7000:][is_allowed[7000:] == ok][:500] for ok in (1, 0))
    assert 0.89 < recall(like_allowed) < 1 and recall(like_others) > 0.89
    docs.delete(kept[:200])
    kept = kept[200:]
    assert recall(like_others[:100]) == 1


@pytest.mark.parametrize("n_copies", [12, 120])
def test_near_copies_do_not_hide_the_misses_of_new_queries(open_collection, rng, n_copies):
    copies = rng.normal(size=(6000 // n_copies, 24)).repeat(n_copies, axis=0)
    rows = np.vstack([copies + 0.05 * rng.normal(size=(6000, 24)), rng.normal(size=(2000, 24))])
    (docs := open_collection("cosine")).upsert(range(8000), rows)
    assert recall_of(docs, rows, rng.normal(size=(600, 24))) > 0.935


def test_queries_unlike_any_row_are_searched_exactly(open_collection, rng):
    rows = zoo.clusters(rng, 6000, 32, 100, separation=3)[0]
    (docs := open_collection()).upsert(range(6000), rows)
    assert docs.certificate.settings["indexed rows scanned"] < 300
    assert recall_of(docs, rows, 3 * rng.normal(size=(200, 32))) == 1


def test_queries_that_are_not_kept_still_raise_the_effort(open_collection, rng):
    rows = zoo.plain(rng, 9000, 1, width=48)[0]
    queries = 2 * rng.normal(size=(1200, 48))
    (docs := open_collection("cosine", 0.9)).upsert(range(5000), rows[:5000])
    assert docs.optimize(queries[:600]).covers == "the given queries"
    assert recall_of(docs, rows, queries[600:]) > 0.885
    docs.upsert(range(5000, 9000), rows[5000:])
    assert "were not kept" in docs.certificate.summary(verbose=True)
    assert "optimize(queries=...)" in docs.certificate.summary()
    assert recall_of(docs, rows, queries[600:]) > 0.885


def test_searches_alone_bring_back_a_lost_index(open_collection, rebuilt, rng):
    rows, queries = zoo.plain(rng, 3000, 300)
    open_collection().upsert(range(3000), rows)
    reader, server = open_collection(read_only=True), open_collection()
    server.path.with_name("docs.db-index").unlink()
    assert recall_of(reader, rows, queries) == 1
    assert (reader.certificate.covers, rebuilt) == ("any query", [3000])
    server.search(queries)
    wait_until_idle(server)
    assert rebuilt == [3000, 3000] and reader.certificate.n_queries > 0


def test_a_reader_tests_changed_rows_by_itself(open_collection, rebuilt, rng):
    rows, queries = zoo.plain(rng, 3200, 150)
    (writer := open_collection(recall=0.7)).upsert(range(3000), rows[:3000])
    writer.upsert(range(3000, 3200), rows[3000:])
    reader = open_collection(read_only=True)
    assert recall_of(reader, rows, queries) == 1
    reader.search(queries)
    wait_until_idle(reader)
    assert 0.68 < recall_of(reader, rows, queries) < 0.9 and rebuilt == [3000]


def test_a_higher_recall_takes_effect_at_once_and_is_recorded(open_collection, rng):
    rows, queries = zoo.plain(rng, 4000, 150)
    open_collection(recall=0.6).upsert(range(4000), rows)
    server = open_collection(read_only=True)
    assert recall_of(server, rows, queries) < 0.9
    assert recall_of(open_collection(recall=0.99), rows, queries) > 0.985
    assert recall_of(server, rows, queries) > 0.985
    assert open_collection().recall == open_collection().certificate["recall"].low == 0.99


def test_too_few_queries_are_refused(open_collection, rng):
    rows, queries = zoo.plain(rng, 9000, 20)
    (docs := open_collection()).upsert(range(9000), rows)
    with pytest.raises(niceness.InputError, match=r"at least \d+ queries, and there are 20"):
        docs.optimize(queries)
