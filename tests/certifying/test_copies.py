"""A query that is a row of the database gets no credit for finding itself."""

import numpy as np
import pytest

import niceness
from tests import reference
from tests.samples import clustered

X, Q = clustered(1000, 400)
pytestmark = pytest.mark.filterwarnings("ignore:.*are also rows", "ignore:The queries are")


def nearest(queries, k, width=18, rows=X):
    keys = reference.query_distances(rows[:, :width], queries[:, :width], "euclidean")
    return keys.argsort(kind="stable")[:, :k]


def hits(found, exact):
    return (found[:, :, None] == exact[:, None]).any(axis=2).mean(axis=1)


WITHOUT_OWN = hits(nearest(X, 11)[:, 1:], nearest(X, 11, 24)[:, 1:])
FRESH = hits(nearest(Q, 10), nearest(Q, 10, 24))


@pytest.mark.parametrize("stored", [np.float64, np.float16])
@pytest.mark.parametrize("count", [100, 400])
def test_each_copy_s_own_row_is_left_out_and_counted(count, stored):
    queries = np.vstack([X[:count].astype(stored), Q[count:]])
    found = niceness.certify(nearest, X, queries)
    assert found["recall"].value == pytest.approx(
        np.mean([*WITHOUT_OWN[:count], *FRESH[count:]]), abs=2e-3 * (stored is np.float16)
    )
    assert f"{count} of the 400 queries are also rows" in found.notes[0]


def test_even_one_exact_copy_is_noticed():
    assert "1 of the 401" in niceness.certify(nearest, X, np.vstack([Q, X[:1]])).notes[0]


def test_a_search_that_finds_only_the_query_itself_has_no_recall():
    found = niceness.certify(lambda queries, k: nearest(queries, 1, 24), X, X[:300], k=1)
    assert found["recall"].value == 0


def test_given_answers_are_judged_on_the_places_that_are_left():
    roomy, full = (niceness.certify(nearest(X[:300], width), X, X[:300]) for width in (11, 10))
    assert (roomy.k, roomy["recall"].value) == (10, pytest.approx(WITHOUT_OWN[:300].mean()))
    expected = hits(nearest(X[:300], 10)[:, 1:], nearest(X[:300], 10, 24)[:, 1:]).mean()
    assert (full.k, full["recall"].value) == (9, pytest.approx(expected))
    mixed = np.vstack([Q, X[:20]])
    found = niceness.certify(nearest(mixed, 10), X, mixed)
    assert (found.k, found.n_queries) == (10, 400)
    assert found["recall"].value == pytest.approx(FRESH.mean())
    with pytest.raises(niceness.InputError, match="room for nothing else"):
        niceness.certify(nearest(X[:300], 1), X, X[:300], k=1)


def test_a_stand_in_s_duplicates_are_left_out_with_it():
    rows = np.repeat(X[:300], 12, axis=0)
    found = niceness.certify(lambda queries, k: nearest(queries, k, 18, rows), rows)
    expected = np.mean(
        nearest(X[:300], 2, 18, X[:300])[:, 1] == nearest(X[:300], 2, 24, X[:300])[:, 1]
    )
    assert (found.n_queries, found["recall"].value) == (300, pytest.approx(expected))


@pytest.mark.parametrize("make", [niceness.build_index, niceness.shrink])
def test_what_is_built_on_copies_serves_fresh_queries(make):
    options = {"codecs": "native"} if make is niceness.shrink else {}
    made = make(X, recall=0.9, k=1, queries=X[:500], **options)
    found = made.search(made.encode(X), Q) if options else made.search(Q)[0]
    assert reference.search_recall(X, Q, "euclidean", found).mean() > 0.88


def test_without_real_queries_the_first_sentence_says_so():
    index = niceness.build_index(X)
    plan = niceness.shrink(X, recall=0.9, codecs="native")
    for result in (index, index.certificate, plan, niceness.tune(index, X, recall=0.8)):
        title = " ".join(str(result).partition("\n\n")[0].split())
        assert "for queries like the database's own rows" in title
    assert "own rows" not in str(niceness.build_index(X, queries=Q))
