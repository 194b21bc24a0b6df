"""Copies of data files, read back with each format's own library."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from niceness import InputError
from niceness.formats.rewriting.copy import write_copy
from niceness.formats.rewriting.edits import Edits
from niceness.formats.source import Source

X = np.arange(12, dtype=np.float32).reshape(4, 3) / 8
KEEP = np.array([True, False, True, True])
FOLDS = {"fold": np.array([0, 1, 2, 3])}


def copy(path, name, **edits):
    before = path.read_bytes() if path.is_file() else None
    write_copy(Source(str(path)), out := path.parent / name, Edits(KEEP, **edits))
    assert before is None or path.read_bytes() == before
    return out


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow"])
def test_a_table_keeps_its_types_categories_and_index(tmp_path, name):
    frame = pd.DataFrame(
        {
            "vector": list(X),
            "label": pd.Categorical(["b", "a", "b", None], ["b", "a"]),
            "small": pd.array([1, None, 3, 4], "Int8"),
            "part": pd.array([1, 2, 3, 4], "Int64"),
            "when": pd.date_range("2020-01-01", periods=4, tz="UTC"),
        },
        index=pd.Index(list("wxyz"), name="key"),
    )
    frame.to_parquet(tmp_path / "in.parquet")
    cells = {"label": {3: "new", 0: "a"}, "small": {2: "7"}}
    columns = FOLDS | {"part": np.array(["p", "q", None, "s"], object)}
    out = copy(tmp_path / "in.parquet", name, cells=cells, columns=columns)
    found = pd.read_parquet(out) if name.endswith("parquet") else pd.read_feather(out)
    assert list(found) == [*frame, "fold"] and list(found.index) == list("wyz")
    assert list(found["label"]) == ["a", "b", "new"]
    assert list(found["label"].cat.categories) == ["b", "a", "new"]
    assert found["small"].dtype == "Int8" and list(found["small"]) == [1, 7, 4]
    assert list(found["part"].fillna("")) == ["p", "", "s"]
    assert found["when"].equals(frame["when"][KEEP])
    assert np.stack(found["vector"]).tobytes() == X[KEEP].tobytes()


def test_a_folder_becomes_one_file_with_its_splits(tmp_path):
    (folder := tmp_path / "data").mkdir()
    pq.write_table(pa.table({"vector": list(X[:2])}), folder / "test.parquet")
    pq.write_table(pa.table({"vector": list(X[2:])}), folder / "train.parquet")
    found = pq.read_table(copy(folder, "out.parquet")).to_pydict()
    assert found == {"vector": X[KEEP].tolist(), "split": ["test", "train", "train"]}


def test_csv_cells_stay_as_typed(tmp_path):
    text = 'id;x;y;note\n007;1,50;2;"a;b"\n008;2,5;3;c\n\n009;3,5;4e0;"d\ne"\n010;4,5;5;f\n'
    (path := tmp_path / "in.csv").write_text(text)
    out = copy(path, "out.csv.gz", columns=FOLDS, cells={"note": {3: "g"}})
    wanted = 'id;x;y;note;fold\n007;1,50;2;"a;b";0\n009;3,5;4e0;"d\ne";2\n010;4,5;5;g;3\n'
    assert gzip.decompress(out.read_bytes()).decode() == wanted


def test_a_csv_without_a_header_gets_one_only_for_new_columns(tmp_path):
    np.savetxt(path := tmp_path / "in.csv", X, delimiter=",")
    assert np.array_equal(np.loadtxt(copy(path, "out.tsv")), X[KEEP])
    assert Source(str(copy(path, "b.csv", columns=FOLDS))).contents.names == [*"012", "fold"]


def test_json_lines_keep_their_nesting(tmp_path):
    records = [{"v": row, "meta": {"label": 1, "id": 2**70}} for row in X.tolist()]
    (path := tmp_path / "in.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    out = copy(path, "out.jsonl", cells={"meta.label": {2: "5"}})
    records[2]["meta"]["label"] = 5
    assert list(map(json.loads, out.read_text().splitlines())) == [records[0], *records[2:]]


def test_arrays(tmp_path):
    np.savez(tmp_path / "in.npz", X=X, y=list("abab"), n=np.int8([1, 2, 3, 4]), classes=["a", "b"])
    cells = {"y": {0: "longer"}, "n": {3: 9}}
    found = np.load(copy(tmp_path / "in.npz", "out.npz", cells=cells, columns=FOLDS))
    assert found["y"].tolist() == ["longer", "a", "b"] and found["classes"].tolist() == ["a", "b"]
    assert found["n"].dtype == np.int8 and found["n"].tolist() == [1, 3, 9]
    np.save(path := tmp_path / "in.npy", np.asfortranarray(X))
    assert np.load(copy(path, "out.npy")).tobytes() == X[KEEP].tobytes()
    assert list(np.load(copy(path, "both.npz", columns=FOLDS))) == ["vectors", "fold"]
    sparse.save_npz(path := tmp_path / "sparse.npz", sparse.csc_array(X))
    assert np.array_equal(sparse.load_npz(copy(path, "less.npz")).toarray(), X[KEEP])


def test_anndata_keeps_every_part(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"kind": pd.Categorical(list("abab"))}, index=list("wxyz"))
    cells = anndata.AnnData(sparse.csr_matrix(X), obs, obsm={"X_pca": X}, uns={"note": "kept"})
    cells.write_h5ad(path := tmp_path / "in.h5ad")
    found = anndata.read_h5ad(copy(path, "out.h5ad", cells={"kind": {0: "c"}}, columns=FOLDS))
    assert found.obs.to_dict("list") == {"kind": ["c", "a", "b"], "fold": [0, 2, 3]}
    assert list(found.obs_names) == list("wyz") and found.uns["note"] == "kept"
    assert np.array_equal(found.obsm["X_pca"], found.X.toarray())


@pytest.mark.parametrize(
    ("name", "edits", "message"),
    [
        ("in.npz", {}, "also an input"),
        ("out.csv", {}, "ends in .npz"),
        ("out.npz.gz", {}, "only text"),
        ("out.npz", {"cells": {"y": {0: "cat"}}}, "cannot take 'cat'"),
        ("out.npz", {"cells": {"y": {0: 1.5}}}, "cannot take 1.5"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, name, edits, message):
    np.savez(path := tmp_path / "in.npz", X=X, y=[1, 2, 3, 4])
    with pytest.raises(InputError, match=message):
        copy(path, name, **edits)
    assert list(tmp_path.iterdir()) == [path]
