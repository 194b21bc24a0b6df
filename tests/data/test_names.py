from functools import partial

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import niceness
from tests.samples import MIXED, NAMES, P, Y

pytestmark = pytest.mark.filterwarnings("error")
FRAME, LABELS = pd.DataFrame(P, NAMES), pd.Series(Y, NAMES)
CELLS = anndata.AnnData(P, obs=pd.DataFrame(index=NAMES))
CALLS = {
    "reduced": lambda **a: niceness.audit(FRAME, FRAME.iloc[MIXED], k=1, **a).scores["stress"],
    "labels": lambda **a: niceness.audit(
        FRAME, labels=LABELS.iloc[MIXED], k=1, **a
    ).original.scores["nn_error"],
    "anndata": lambda **a: niceness.compare(CELLS, {"": CELLS[MIXED]}, k=1, **a)[""].scores[
        "stress"
    ],
    "learning": lambda **a: niceness.learning_curve(FRAME, LABELS.iloc[MIXED], [5], **a).error[0],
    "profile": lambda **a: niceness.pair_profile(FRAME, FRAME.iloc[MIXED], **a).scores["shrunk"],
    "trust": lambda **a: 1 - niceness.trustworthiness(FRAME, FRAME.iloc[MIXED], 1, **a),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_index_in_another_order_is_aligned(name):
    assert float(CALLS[name]()) == float(CALLS[name](align=True)) < 1e-6
    assert float(CALLS[name](align=False)) > 0.1


@pytest.mark.parametrize("is_shuffle_first", [False, True])
def test_a_default_index_is_read_as_the_data_shows(digits, is_shuffle_first):
    frame, labels = pd.DataFrame(digits[0]), pd.Series(digits[1])
    shuffled = frame.sample(frac=1, random_state=0)
    afresh = pd.DataFrame(shuffled.to_numpy())
    for other, how in ((frame, "by index"), (afresh, "by position")):
        result = niceness.audit(*(shuffled, other)[:: 1 if is_shuffle_first else -1])
        assert result.scores["recall"].value == 1 and how in result.notes[0]
    for vectors in (frame, afresh):
        result = niceness.audit(vectors, labels=labels[shuffled.index])
        assert result.original.scores["nn_error"] < 0.05


def test_each_object_s_order_is_judged_by_itself(digits):
    shuffled, labels = pd.DataFrame(digits[0]).sample(frac=1, random_state=0), pd.Series(digits[1])
    result = niceness.audit(shuffled, pd.DataFrame(shuffled.to_numpy()), labels=labels)
    assert result.scores["recall"].value == 1 and result.original.scores["nn_error"] < 0.05


def test_frames_and_files_are_matched_by_a_column_of_ids(digits, run):
    frame = pd.DataFrame(digits[0]).add_prefix("x").assign(id=range(len(digits[0])))
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    assert niceness.audit(frame, shuffled).scores["recall"].value == 1
    shuffled.to_parquet("shuffled.parquet")
    for rows in (frame, shuffled):
        np.save("rows.npy", rows.drop(columns="id"))
        assert (
            run("audit", "shuffled.parquet", "--reduced", "rows.npy", "--require", "recall>=1")[0]
            == 0
        )


def test_a_counting_column_stays_if_the_reduction_was_made_with_it(rng):
    frame = pd.DataFrame(rng.normal(size=(100, 4))).add_prefix("x").assign(t=range(100))
    assert niceness.audit(frame, frame.to_numpy()).scores["recall"].value == 1


def test_a_filtered_frame_takes_its_labels_from_the_whole(digits):
    frame, labels = pd.DataFrame(digits[0]), pd.Series(digits[1])
    result = niceness.audit(frame[labels > 4], labels=labels)
    assert_array_equal(result.rows["label"], labels[labels > 4])


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
def test_row_numbers_are_no_part_of_the_vectors(rng, wrap):
    labels, noise = np.arange(150) // 50, {name: rng.normal(size=150) for name in "abc"}
    result = niceness.audit(wrap(noise | {"n": 3 * np.arange(150) + 7}), labels=labels)
    assert result.original.scores["nn_error"] > 0.5 and "'n'" in result.notes[0]
    ranks = {name: values.argsort().argsort() for name, values in noise.items()}
    prices = noise | {"price": np.arange(150) ** 4}
    assert niceness.audit(wrap(ranks), labels=labels).original.dimensions == 3
    assert niceness.audit(wrap(prices), labels=labels).original.dimensions == 4


def test_aligning_needs_every_name_once():
    for labels, message in ((LABELS[1:], "such as 's0'"), (LABELS.iloc[[0] * 6], "repeats")):
        with pytest.raises(niceness.InputError, match=message):
            niceness.audit(FRAME, labels=labels, k=1, align=True)
    assert niceness.audit(FRAME, pd.DataFrame(P), k=1).scores["recall"].value == 1


@pytest.fixture(scope="module")
def boxes():
    rows = np.random.default_rng(0).uniform(size=(900, 3)) * [1, 10, 100]
    return pd.DataFrame(rows, columns=["width", "height", "depth"]).rename(index=str)


def test_shrink_aligns_labels_and_masks(boxes):
    labels, mask = boxes["depth"] > 50, pd.Series(np.arange(900) < 300, boxes.index)
    shrink = partial(niceness.shrink, boxes, accuracy_loss=0.1, codecs="native:4B")
    assert shrink(labels=labels[::-1], queries=mask[::-1]) == shrink(labels=labels, queries=mask)


@pytest.mark.parametrize(
    "wrap", [pd.DataFrame, pl.from_pandas, partial(pa.Table.from_pandas, preserve_index=False)]
)
def test_a_plan_puts_its_columns_in_order(boxes, wrap, tmp_path):
    moved = wrap(boxes[["depth", "width", "height"]])
    niceness.shrink(wrap(boxes), recall=0.5, codecs="float16").save(tmp_path / "plan")
    plan = niceness.load(tmp_path / "plan")
    assert_array_equal(codes := plan.encode(moved), plan.encode(boxes.to_numpy()))
    assert_array_equal(plan.search(codes, moved, k=1, vectors=moved).ravel(), np.arange(900))
    assert niceness.audit(moved, plan).scores["recall"] > 0.99
    with pytest.warns(UserWarning, match="'width' has moved"):
        other = plan.encode(wrap(boxes.set_axis(["a", "width", "b"], axis=1)))
    assert_array_equal(other, codes)


def test_queries_and_fitted_reducers_follow_the_columns_too(boxes):
    moved = boxes[["depth", "width", "height"]]
    shrink = partial(niceness.shrink, boxes[:600], recall=0.5, codecs="native:4B")
    assert shrink(queries=moved[600:]) == shrink(queries=boxes[600:])
    reducer = niceness.reducer("pca:2").fit(boxes)
    assert (
        niceness.audit(moved, reducer).scores["recall"]
        == niceness.audit(boxes, reducer).scores["recall"]
    )


def test_the_command_puts_columns_in_order(run, boxes):
    boxes.to_csv("a.csv", index=False)
    boxes[["depth", "width", "height"]].to_parquet("b.parquet", index=False)
    run("shrink", "a.csv", "--recall", "0.5", "--codecs", "float16", "-o", "plan.npz")
    run("apply", "plan.npz", "b.parquet", "-o", "codes.npy")
    assert_array_equal(np.load("codes.npy"), niceness.load("plan.npz").encode(boxes.to_numpy()))


def test_names_are_taken_from_the_reduction_if_the_original_has_none():
    found = niceness.audit(P, FRAME, labels=LABELS.iloc[MIXED], k=1, align=True)
    assert found.original.scores["nn_error"].value == 0
