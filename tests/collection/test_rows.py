"""Writing rows and reading them back."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import niceness

ONES = np.ones((2, 3))
CIRCULAR = {}
CIRCULAR["self"] = CIRCULAR


def contents(docs):
    rows = docs.get()
    return rows.ids, rows.vectors.tolist(), rows.documents, rows.metadata


def test_everything_comes_back_as_it_was_given(open_collection):
    ids = [-(2**70), "007", "x'); DROP TABLE rows; --", "a\0b", "a", "🙂"]
    vectors = np.array([[0.1, 1], [1, 2], [3, 4], [5, 6], [1e-50, 7], [8, 1e9 + 0.25]])
    documents = ["", None, "it's", "a\0b", "é" * 10**5, "12"]
    records = [{}, None, {"a": [1, {"b": None}]}, {"'": True}, {"n": 2**63 - 1}, {"x": 1.0}]
    open_collection().upsert(ids, vectors, documents, records)
    docs = open_collection()
    assert repr(contents(docs)) == repr((ids, vectors.tolist(), documents, records))
    assert docs.get(["a", "missing", "007", "a"]).ids == ["a", "007"]
    assert docs.get("007").vectors.dtype == np.float32
    assert ["a" in docs, 7 in docs, None in docs, str(-(2**70)) in docs] == [1, 0, 0, 1]
    assert docs.get([]).vectors.shape == (0, 2)


def test_an_upsert_keeps_what_it_leaves_out(open_collection):
    docs = open_collection()
    docs.upsert(7, [1, 0], "seven", {"a": 1, "b": 2})
    docs.upsert(["7", 8], [[2, 0], [3, 0]])
    assert contents(docs)[1:] == ([[2, 0], [3, 0]], ["seven", None], [{"a": 1, "b": 2}, None])
    assert docs.search([0, 0], where={"b": 2}).ids == ["7"]
    docs.upsert(7, [2, 0], [None], {"a": 1})
    assert (docs.get(7).documents, docs.get(where={"b": 2}).ids) == ([None], [])
    docs.upsert([], np.zeros((0, 2)))
    assert len(docs) == 2


@pytest.mark.parametrize("column", [np.array, pd.Series, pa.array, tuple, iter])
def test_any_column_serves(open_collection, column):
    docs = open_collection()
    docs.upsert(column([1, 2]), pd.DataFrame(ONES), column(["a", "b"]), column([{"n": 1}] * 2))
    assert contents(docs) == ([1, 2], ONES.tolist(), ["a", "b"], [{"n": 1}] * 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vectors": np.ones((2, 4))}, "4 columns, but this collection's vectors have 3"),
        ({"vectors": [[1, 2, 3], [1, np.nan, 3]]}, "NaN or a missing value in row 1"),
        ({"vectors": [[1, 2, 3], [1, np.inf, 3]]}, "inf in row 1"),
        ({"vectors": [[1.0, 2, 3], [0, 0, 0]]}, "row 1 of vectors is all zeros"),
        ({"vectors": [[1, 2, 3], [1]]}, "row 1"),
        ({"vectors": ["a text", "another"]}, "only numbers"),
        ({"ids": {1, 2}}, "a set has no order"),
        ({"ids": 1, "vectors": np.ma.masked_equal([1.0, 2, 3], 2)}, "masked value"),
        ({"ids": [1]}, "ids has a length of 1, but vectors has 2"),
        ({"ids": [2, "2"]}, "ids repeats '2'"),
        ({"ids": [1, None]}, "ids has None in row 1"),
        ({"ids": [1, 2.5]}, "integer or non-empty text"),
        ({"ids": [True, False]}, "integer or non-empty text"),
        ({"documents": ["a", 5]}, "documents has 5 in row 1"),
        ({"documents": ["a", "\ud800"]}, "not valid Unicode"),
        ({"metadata": {"a": 1}}, "metadata has a length of 1"),
        ({"metadata": pd.DataFrame({"a": [1, 2]})}, "to_dict"),
        ({"metadata": [{}, "a"]}, "pass a dict or None"),
        ({"metadata": [{}, {"a": float("nan")}]}, "row 1 has nan, which JSON cannot hold"),
        ({"metadata": [{}, {"a": datetime.date(2020, 1, 1)}]}, "JSON cannot hold"),
        ({"metadata": [{}, {"a": [{1, 2}]}]}, "JSON cannot hold"),
        ({"metadata": [{}, {1: 2}]}, "keys must be text"),
        ({"metadata": [{}, {"a": 2**64}]}, "more than 64 bits"),
        ({"metadata": [{}, CIRCULAR]}, "nested more than 32 deep"),
    ],
)
def test_a_bad_upsert_changes_nothing(open_collection, changes, message):
    (docs := open_collection("cosine")).upsert(1, [3, 2, 1], "one", {"n": 1})
    before = contents(docs)
    with pytest.raises(niceness.InputError, match=message):
        docs.upsert(**{"ids": [1, 2], "vectors": ONES} | changes)
    assert contents(docs) == before


@pytest.mark.parametrize(
    ("query", "k", "message"),
    [
        ([1, 2], 1, "queries has 2 columns"),
        (np.array([1, np.nan, 1]), 1, "NaN"),
        (np.zeros(3), 1, "all zeros"),
        ("a text", 1, "array of vectors"),
        (ONES, 0, "k must be"),
        (ONES, 10_001, "10,000 at most"),
    ],
)
def test_a_bad_search_is_refused(open_collection, query, k, message):
    (docs := open_collection("cosine")).upsert([1, 2], ONES)
    with pytest.raises(niceness.InputError, match=message):
        docs.search(query, k)


def test_a_tables_columns_are_matched_by_name(open_collection):
    table = pd.DataFrame({"height": [170, 60], "weight": [60, 170]})
    open_collection().upsert(["a", "b"], table)
    docs, swapped = open_collection(), table[["weight", "height"]]
    assert docs.search(swapped, 1)[0].ids == docs.search(swapped.iloc[0], 1).ids == ["a"]
    docs.upsert(["c", "d"], swapped)
    assert docs.get("c").vectors.tolist() == [[170, 60]]


def test_a_deleted_file_takes_no_more_writes(tmp_path):
    docs = niceness.Collection(tmp_path / "docs.db")
    docs.upsert([1, 2], ONES)
    docs.path.unlink()
    with pytest.raises(niceness.InputError, match="was deleted or replaced"):
        docs.upsert([3, 4], ONES)
    docs.close()


def test_settings_are_checked_and_remembered(open_collection, tmp_path):
    for settings in ({"metric": "hamming"}, {"recall": 95}, {"recall": True}, {"read_only": "no"}):
        with pytest.raises(niceness.InputError, match=next(iter(settings))):
            open_collection(**settings)
    assert not list(tmp_path.iterdir())
    open_collection("Angular", 0.9).close()
    with pytest.raises(niceness.InputError, match="has the metric cosine, not dot"):
        open_collection("dot", 0.5)
    with pickle.loads(pickle.dumps(open_collection(read_only=True))) as docs:
        assert (docs.metric, docs.recall, docs.read_only) == ("cosine", 0.9, True)
    with pytest.raises(niceness.InputError, match="is closed"):
        len(docs)
