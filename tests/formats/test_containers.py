import tracemalloc
from functools import partial
from pathlib import Path

import anndata
import dask.array
import hdf5storage
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy import sparse

import niceness
from niceness.formats.source import Source
from tests.samples import NAMES, P, Y, nn_error, refusal

TABLE = pa.table({"v": P.tolist(), "label": Y, "n": range(6)})
WIDE = np.column_stack([P, P[:, ::-1]])


@pytest.mark.parametrize("name", ["new.mat", "new.h5", "old.mat"])
def test_matlabs_matrices_keep_their_shape(run, name):
    save = (
        partial(hdf5storage.savemat, store_python_metadata=False)
        if "new" in name
        else scipy.io.savemat
    )
    save(name, {"X": WIDE, "y": (Y == "a")[:, None].astype(float)}, appendmat=False)
    assert_array_equal(Source(name).vectors(), WIDE)
    assert nn_error(run, name, "--labels", "y") == 0


@pytest.mark.parametrize("words", [range(11, 17), ["1e5", "a", "2.5", "-3", "b", "7"]])
def test_word2vecs_words_may_be_numbers(run, words):
    lines = (f"{word} {x} {y}\n" for word, (x, y) in zip(words, P, strict=True))
    Path("w.txt").write_text("6 2\n" + "".join(lines))
    assert_array_equal(Source("w.txt").vectors(), P)
    assert Source("w.txt").column("token").to_pylist() == list(map(str, words))


def retyped(name, kind, nullable=True):
    place = TABLE.schema.get_field_index(name)
    return TABLE.cast(TABLE.schema.set(place, pa.field(name, kind, nullable)))


@pytest.mark.parametrize(
    "other",
    [
        retyped("v", pa.list_(pa.float32(), 2)),
        retyped("v", pa.large_list(pa.field("element", pa.float64(), False)), False),
        retyped("label", pa.large_string(), False),
        retyped("n", pa.int8()),
        TABLE.set_column(1, "label", TABLE["label"].dictionary_encode()),
        TABLE.select(["n", "label", "v"]).append_column("note", pa.nulls(6)),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_parts_may_differ_as_pyarrow_lets_them(run, other, order):
    Path("t").mkdir()
    first, second = (TABLE.append_column("note", [Y]), other)[::order]
    pq.write_table(first[:2], "t/0.parquet", use_compliant_nested_type=False)
    pq.write_table(second[2:], "t/000001_0")
    assert_array_equal(Source("t").vectors(), P)
    assert nn_error(run, "t", "--labels", "label") == 0


def test_parts_of_different_tables_are_refused(run):
    Path("t").mkdir()
    pq.write_table(TABLE, "t/0.parquet")
    for other, message in (
        (retyped("n", pa.string()), "different columns"),
        (TABLE.drop("v"), "row 6"),
    ):
        pq.write_table(other, "t/1.parquet")
        assert message in refusal(run, "audit", "t", "--reduce", "int8")


def test_an_h5ad_without_x_and_with_a_key_in_two_groups(run):
    obs = pd.DataFrame({"spatial": Y}, NAMES)
    anndata.AnnData(
        obs=obs, obsm={"spatial": P, "table": pd.DataFrame(WIDE, NAMES, list("abcd"))}
    ).write_h5ad("c.h5ad")
    for data, labels in (
        ("obsm/spatial", "obs/spatial"),
        ("spatial", "spatial"),
        ("table", "spatial"),
    ):
        assert nn_error(run, f"c.h5ad:{data}", "--labels", labels) == 0


def test_an_h5ads_other_parts_are_left_unread(run):
    layer = np.ones((2000, 2000), np.float32)
    anndata.AnnData(layer, layers={"counts": layer}, obsm={"small": layer[:, :2]}).write_h5ad(
        "c.h5ad"
    )
    tracemalloc.start()
    try:
        assert Source("c.h5ad:small").vectors().shape == (2000, 2)
        assert tracemalloc.get_traced_memory()[1] < layer.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_sparse_dask_array():
    blocks = dask.array.from_array(WIDE, (2, 4)).map_blocks(sparse.csr_matrix)
    assert niceness.audit(blocks, blocks, k=1) == niceness.audit(*[sparse.csr_array(WIDE)] * 2, k=1)


@pytest.mark.parametrize("text", [r"C:\data\x.npy", r"C:\data\x.npz:X", r"C:\data\parts"])
def test_a_missing_windows_path_is_named_whole(run, text):
    assert f"no file {text.removesuffix(':X')};" in refusal(run, "audit", text, "--reduce", "int8")
