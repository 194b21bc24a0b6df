"""The rows that a check keeps, against a slow reference and against a second check."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import niceness
from niceness.checking.cleaning import greedy
from niceness.checking.cleaning.remaining import remaining_graph
from niceness.checking.cleaning.reviewed import apply_decisions
from niceness.checking.neighbors import knn_graph
from niceness.data.labels import check_labels
from niceness.inputs.dataset import check_dataset
from niceness.inputs.options import check_options
from niceness.inputs.raw import RawInputs
from niceness.outputs.decisions import Decision, Decisions, Sample


def reference_keep(distances, threshold, is_test):
    kept = []
    for row in np.argsort(~is_test, kind="stable"):
        if not (distances[row, kept] <= threshold).any():
            kept.append(row)
    return np.isin(np.arange(len(distances)), kept)


def with_copies(rng, n_rows=400, width=12, n_copies=150):
    """Rows and copies of them, whose noise runs from none to the distance between rows."""
    X = rng.normal(size=(n_rows, width))
    sources = rng.integers(n_rows // 4, size=n_copies)
    noise = rng.uniform(-0.1, 0.7, (n_copies, 1)).clip(min=0) * rng.normal(size=(n_copies, width))
    X = rng.permutation(np.vstack([X, X[sources] + noise]))
    return X, (X[:, 0] > 0).astype(int), np.where(rng.random(len(X)) < 0.3, "test", "train")


def assert_clean(X, y, split, **options):
    rows = niceness.check(X, y, split=split, **options).rows
    keep, keepers = rows["keep"], rows["duplicate_of"]
    assert np.array_equal(keep, keepers < 0) and keep[keepers[~keep]].all() and not keep.all()
    assert (split[keepers[~keep & (split == "test")]] == "test").all()
    rest = X[np.ix_(keep, keep)] if options.get("metric") == "precomputed" else X[keep]
    again = niceness.check(rest, None if y is None else y[keep], split=split[keep], **options)
    assert again.scores["near_twins"].value == again.scores["leaked"].value == 0
    return rows


@settings(max_examples=25)
@given(
    st.integers(0, 999), st.integers(1, 4), st.sampled_from([0, 1, 1.5, 2, 4, 50]), st.booleans()
)
def test_one_threshold_keeps_what_the_reference_keeps(seed, width, threshold, is_sparse):
    rng = np.random.default_rng(seed)
    X, is_test = rng.integers(7, size=(120, width)).astype(float), np.arange(120) % 3 == 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(greedy, "TILE_SIZE", 16)
        vectors, split = sparse.csr_array(X) if is_sparse else X, np.where(is_test, "test", "train")
        rows = niceness.check(vectors, split=split, twin_threshold=threshold).rows
    distances, keep = cdist(X, X), rows["keep"]
    assert np.array_equal(keep, reference_keep(distances, threshold, is_test))
    keepers = rows["duplicate_of"][~keep]
    assert keep[keepers].all() and (distances[~keep, keepers] <= threshold).all()


@settings(max_examples=15)
@given(st.integers(0, 999), st.booleans(), st.sampled_from([0.03, 0.3, 0.9]))
def test_the_remaining_lists_are_those_of_a_new_search(seed, has_ties, share):
    rng, options = np.random.default_rng(seed), check_options(k=1)
    X = rng.integers(3, size=(200, 12)) + (0 if has_ties else rng.random((200, 12)))
    X[0] *= 9  # without this row, the space has another unit
    whole = check_dataset(RawInputs(X, {}), options)
    part = whole.subset(rows := 1 + np.flatnonzero(rng.random(199) > share))
    found = remaining_graph(whole, knn_graph(whole, options), part, rows, options)
    wanted = knn_graph(part, options)
    assert np.array_equal(found.indices, wanted.indices) and np.array_equal(found.keys, wanted.keys)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine"},
        {"metric": "mahalanobis"},
        {"standardize": True},
        {"standardize": True, "twin_threshold": 2.4},
    ],
    ids=str,
)
def test_a_second_check_finds_nothing(seed, options):
    X, _, split = with_copies(np.random.default_rng(seed))
    assert_clean(X, None, split, **options)


def test_later_rounds_drop_what_the_first_reveals_and_no_ordinary_rows(rng):
    X = rng.normal(size=(600, 40))
    # Ten identical rows fill a row's list, which hides its near duplicate until they are gone.
    X = np.vstack([X, np.repeat(X[:20], 10, axis=0), X[:20] + rng.normal(0, 0.4, (20, 40))])
    rows = assert_clean(X, None, np.array(["test"] * 100 + ["train"] * 720))
    assert (rows["duplicate_group"][-20:] < 0).any()
    assert np.array_equal(rows["keep"], np.arange(820) < 600)


def test_other_kinds_of_input(rng):
    X, y, split = with_copies(rng)
    assert_clean(sparse.csr_array(X * (np.abs(X) > 0.1)), None, split)
    assert_clean(cdist(X, X), None, split, metric="precomputed")
    X[:, 1] *= 1000
    assert niceness.check(X, y).standardized
    assert_clean(X, np.where(np.arange(len(y)) % 5, y, None), split)


def test_a_chain_is_not_dropped_for_its_first_row():
    X = np.arange(30.0)[:, None]
    assert np.array_equal(niceness.check(X, twin_threshold=1).rows["keep"], np.arange(30) % 2 == 0)


def test_which_duplicate_is_kept(rng):
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 8)) + 9 * y[:, None]
    cases = [  # the labels and parts of some copies of a row of class 0, and the one to keep
        ([0, 0, 0], ["train", "val", "test"], 2),
        ([0, None], ["train", "val"], 1),
        ([None, 0], ["train"] * 2, 1),
        ([0, 1, 1], ["train"] * 3, 1),
        ([1, 0], ["train"] * 2, 1),
    ]
    copies = [np.repeat(rng.normal(size=(1, 8)), len(labels), axis=0) for labels, *_ in cases]
    labels = [label for case in cases for label in case[0]] + y.tolist()
    split = [part for case in cases for part in case[1]] + ["train"] * 200
    keep = niceness.check(np.vstack([*copies, X]), labels, split=split).rows["keep"]
    assert keep[:-200].tolist() == [at == best for own, _, best in cases for at in range(len(own))]


def test_with_a_graph_a_large_group_keeps_one_row(rng):
    X = rng.normal(size=(1100, 16))
    X = np.vstack([X, X[0] + rng.normal(0, 0.01, (80, 16)), X[1:30]])
    for threshold in (None, 0.5):
        result = niceness.check(X, exact=False, twin_threshold=threshold)
        assert result.graph and not result.rows["keep"][1100:].any()
        assert result.rows["keep"][:1100].all()


def test_the_bound_on_wrong_labels_covers_the_kept_rows():
    """Only right labels are dropped, so the share of wrong ones rises, as a lazy bound forgets."""
    n_rows, n_wrong, misses, highs = 1000, 100, 0, []
    labels = check_labels(np.arange(n_rows) % 2, n_rows)
    for seed in range(200):
        rows = np.random.default_rng(seed).permutation(n_rows)[:150].tolist()
        verdicts = [Decision("relabel", "7"), Decision("drop")]
        answers = {row: verdicts[row % 2] if row < n_wrong else Decision("accept") for row in rows}
        listed = dict.fromkeys(range(30), verdicts[0]) | dict.fromkeys(range(800, 900), verdicts[1])
        decisions = Decisions(listed, Sample(n_rows, 0.9, tuple(rows), answers))
        review = apply_decisions(decisions, labels, n_rows)
        highs.append(review.remaining_errors(~review.is_dropped & (np.arange(n_rows) < 500)).high)
        misses += highs[-1] < np.sum(~review.is_reviewed[:n_wrong])
    assert 0 < misses <= 0.1 * 200 + 6 and np.mean(highs) < 110


def test_banking77(shared):
    import pyarrow.parquet as pq

    table = pq.read_table(shared / "banking77_minilm.parquet")[::2]
    X, split = np.stack(table["embedding"].to_numpy()), table["split"].to_numpy()
    rows = assert_clean(X, None, split, metric="cosine")
    assert np.sum(~rows["keep"]) < 0.75 * np.sum(rows["duplicate_group"] >= 0)
