"""`where`, against a plain evaluation of each row's metadata."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import niceness

ORDERED = [0, 1, 1.0, -2.5, 2**53, 2**53 + 1, "", "1", "a", "a\0b", "é", "' OR 1=1 --"]
SCALARS = [*ORDERED, True, False, None]
KEYS = ["a", "A", "it's", '"); DROP TABLE rows; --']
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def kind(value):
    return float if type(value) is int else type(value)


def allows(where, record):
    def meets(stored, name, operand):
        listed = operand if name in ("$in", "$nin") else [operand]
        is_listed = any(kind(v) is kind(w) and v == w for v in stored for w in listed)
        return is_listed == (name in ("$eq", "$in"))

    def part(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(allows(each, record) for each in value)
        stored = record.get(key, [])
        stored = stored if isinstance(stored, list) else [stored]
        tests = value if isinstance(value, dict) else {"$eq": value}
        if tests.keys() <= ORDERS.keys():
            return any(
                all(kind(v) is kind(w) and ORDERS[n](v, w) for n, w in tests.items())
                for v in stored
            )
        return all(meets(stored, *test) for test in tests.items())

    return all(part(*item) for item in where.items())


scalars = st.sampled_from(SCALARS)
operators = st.one_of(
    st.dictionaries(st.sampled_from(list(ORDERS)), st.sampled_from(ORDERED[:6]), min_size=1),
    st.dictionaries(st.sampled_from(list(ORDERS)), st.sampled_from(ORDERED[6:]), min_size=1),
    st.dictionaries(st.sampled_from(["$eq", "$ne"]), scalars, min_size=1),
    st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(scalars, max_size=3), min_size=1),
)
filters = st.recursive(
    st.dictionaries(st.sampled_from(KEYS), scalars | operators, min_size=1, max_size=2),
    lambda parts: st.dictionaries(
        st.sampled_from(["$and", "$or"]), st.lists(parts, min_size=1, max_size=3), min_size=1
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    rng, values = np.random.default_rng(0), [*SCALARS, [], [0, "a"], [1, -2.5, 1]]
    records = [
        {key: values[rng.integers(len(values))] for key in KEYS if rng.random() < 0.8}
        for _ in range(200)
    ]
    with niceness.Collection(tmp_path_factory.mktemp("filters") / "docs.db") as docs:
        docs.upsert(range(200), np.arange(200.0)[:, None], metadata=records)
        yield docs, records


@settings(max_examples=300)
@given(filters)
def test_search_and_get_allow_the_same_rows_as_the_definition(filled, where):
    docs, records = filled
    expected = [row for row, record in enumerate(records) if allows(where, record)]
    assert docs.search([0.0], 200, where).ids == docs.get(where=where).ids == expected


def test_nested_keys_long_lists_and_deleting_by_filter(open_collection):
    records = [{"author": {"name": f"n{n}", "born": np.int64(n)}} for n in range(3000)]
    (docs := open_collection()).upsert(range(3000), np.ones((3000, 1)), metadata=records)
    assert docs.get(where={"author.name": "n7"}).metadata == [{"author": {"name": "n7", "born": 7}}]
    assert docs.delete([0, 1, 2], where={"author.born": {"$gt": 1}}) == 1
    assert docs.delete(where={"author.born": {"$nin": np.arange(0, 3000, 2)}}) == 1500
    assert docs.get(limit=3, offset=1).ids == [4, 6, 8]


def nested(depth):
    return {"a": 1} if depth == 1 else {"$or": [nested(depth - 1)]}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"a": {"$like": "x"}}, r"unknown operator '\$like'"),
        ({"a": {"b": 1}}, "nested key"),
        ({"$not": {"a": 1}}, r"\$and or \$or"),
        ({"a": [1, 2]}, r"list several with \$in"),
        ({"a": {"$in": "ab"}}, "takes a list"),
        ({"a": {"$gt": None}}, "a number or text"),
        ({"a": float("nan")}, "JSON cannot hold"),
        ({"a": {"$gt": 1, "$lt": "z"}}, "both a number and text"),
        ({"a": {}}, "give one value"),
        ({"$and": []}, "one or more filters"),
        ({"$or": [{}]}, "must be a dict"),
        ("a = 1", "must be a dict"),
        (nested(17), "more than 16 deep"),
        ({"$or": [{"a": n} for n in range(1001)]}, "more than 1,000 conditions"),
        ({}, "needs ids or a filter"),
        (None, "needs ids or a filter"),
    ],
)
def test_a_bad_filter_deletes_nothing(filled, where, message):
    docs, records = filled
    with pytest.raises(niceness.InputError, match=message):
        docs.delete(where=where)
    assert len(docs) == len(records) and docs.get(where=nested(16)).ids
