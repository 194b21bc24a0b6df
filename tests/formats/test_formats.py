import base64
import json
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import feather
from safetensors.numpy import save_file
from scipy import sparse

import niceness
from niceness.formats.source import Source
from tests.checks import values

X = np.random.default_rng(0).integers(0, 120, (40, 5)).astype(np.float32)
y, ids = np.array(list("ab") * 20), np.array([f"cell {row}" for row in range(40)])
FRAME = pd.DataFrame({"id": ids, "v": list(X), "label": y})


def cells(matrix=X):
    return anndata.AnnData(matrix, pd.DataFrame({"label": y}, ids), obsm={"X_two": X[:, :2]})


def write_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("train", data=X, **options)
        file["neighbors"], file.attrs["distance"] = np.zeros((3, 4), int), "angular"


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))


def write_vecs(path, kind):
    path.write_bytes(b"".join(np.int32(5).tobytes() + row.astype(kind).tobytes() for row in X))


def write_folder(path):
    path.mkdir()
    for part in range(20):
        FRAME[2 * part : 2 * part + 2].to_parquet(path / f"part-{part}.parquet")


def write_bfloat16(path):
    header = json.dumps(
        {"v": {"dtype": "BF16", "shape": [40, 5], "data_offsets": [0, 400]}}
    ).encode()
    path.write_bytes(np.uint64(len(header)).tobytes() + header + X.view("<u2")[:, 1::2].tobytes())


WORDS = [f'"new york{n} ' + " ".join(map(str, row)) for n, row in enumerate(X)]
WRITERS = {
    "d.csv": lambda p: pd.DataFrame(X).to_csv(p),
    "d.tsv": lambda p: np.savetxt(p, X, delimiter="\t"),
    "d.txt": lambda p: np.savetxt(p, X),
    "d.parquet": FRAME.to_parquet,
    "folder": write_folder,
    "d.feather": lambda p: feather.write_feather(pa.table(FRAME), p, chunksize=7),
    "d.arrow": pl.from_pandas(FRAME).write_ipc_stream,
    "d.jsonl": lambda p: FRAME.to_json(p, orient="records", lines=True),
    "base64.jsonl": lambda p: write_lines(
        p,
        (
            json.dumps({"id": "0123456789ab", "data": {"e": base64.b64encode(r).decode()}})
            for r in X
        ),
    ),
    "glove.txt": lambda p: write_lines(p, WORDS),
    "word2vec.vec": lambda p: write_lines(p, ["40 5", *(f"{line} " for line in WORDS)]),
    "d.fvecs": lambda p: write_vecs(p, "<f4"),
    "d.bvecs": lambda p: write_vecs(p, "u1"),
    "d.ivecs": lambda p: write_vecs(p, "<i4"),
    "d.fbin": lambda p: p.write_bytes(np.uint32(X.shape).tobytes() + X.tobytes()),
    "d.hdf5": write_hdf5,
    "zipped.h5": lambda p: write_hdf5(p, compression="gzip", chunks=(7, 2)),
    "d.h5ad:X": lambda p: cells().write_h5ad(p),
    "csc.h5ad:X": lambda p: cells(sparse.csc_matrix(X)).write_h5ad(p),
    "sparse.npz": lambda p: sparse.save_npz(p, sparse.coo_array(X)),
    "d.safetensors": lambda p: save_file({"v": X, "bias": X[0]}, p),
    "bf16.safetensors": write_bfloat16,
}


def scores(run, *arguments):
    status, out, err = run("audit", *arguments, "--json", "-")
    assert status == 0, err
    (found,) = json.loads(out)["audits"]
    return {n: s["value"] for n, s in (found["scores"] | found["reduced"]["scores"]).items()}


@pytest.mark.parametrize("data", WRITERS)
def test_every_format_gives_the_same_rows_and_scores(run, data):
    WRITERS[data](Path(data.partition(":")[0]))
    found = Source(data).vectors()
    assert_array_equal(found.toarray() if sparse.issparse(found) else found, X)
    expected = values(niceness.audit(X, "pca:2").scores)
    assert scores(run, data, "--reduce", "pca:2") == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "name", [n for n in WRITERS if not n.endswith(("csv", "tsv", "txt", "der"))]
)
def test_a_file_cut_short_is_refused(run, name):
    WRITERS[name](path := Path(name.partition(":")[0]))
    path.write_bytes(path.read_bytes()[:-53])
    status, _, err = run("audit", name, "--reduce", "pca:2")
    assert (status, err.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("d.jsonl", ['{"v": [1, 2]}', '{"v": null}', '{"v": [3, 4]}'], "no vector in row 1"),
        ("d.jsonl", ['{"v": [1, 2]}', '{"v": [1]}'], "1 values in row 1"),
        ("d.jsonl", ['{"v": [1, 2]}', '{"v": [1, "2"]}'], "row 1, column 1"),
        ("d.jsonl", ['{"v": [1], "w": [2]}'], "choosing from v, w"),
        ("d.txt", ["a 1.5 2", "b 3 4", "c 5", "d 6 7"], "line 3"),
        ("d.txt", ["a 1.5 2", "b 3 4", "c 0.5 5 6", "d 6 7"], "line 3"),
    ],
)
def test_bad_lines_are_named(run, name, lines, message):
    write_lines(Path(name), lines)
    assert message in run("audit", name, "--reduce", "int8")[2]


@pytest.mark.parametrize(("name", "module"), [("d.hdf5", "h5py"), ("d.safetensors", "safetensors")])
def test_a_missing_extra_gives_its_pip_line(run, monkeypatch, name, module):
    WRITERS[name](Path(name))
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install 'niceness[" in run("audit", name, "--reduce", "int8")[2]


def test_partition_folders_become_columns(run):
    FRAME.to_parquet("d", partition_cols=["label"])
    expected = niceness.audit(X, "truncate:2", labels=y).reduced.scores["nn_error"].value
    assert scores(run, "d", "--labels", "label", "--reduce", "truncate:2")["nn_error"] == expected


def test_files_with_ids_are_matched_by_them(run):
    FRAME.to_parquet("d.parquet")
    other = pd.DataFrame({"ID": ids, "x": X[:, 0], "y": X[:, 1], "label": y}).sample(
        frac=1, random_state=0
    )
    other.to_csv("other.csv", index=False)
    beside = ["d.parquet", "--reduced", "other.csv", "--labels", "other.csv:label"]
    expected = scores(
        run, "d.parquet", "--reduce", "truncate:2", "--labels", "label", "--scale", "fit"
    )
    assert scores(run, *beside, "--rows", "rows.csv") == pytest.approx(expected)
    assert_array_equal(pd.read_csv("rows.csv")["id"], ids)
    other.replace("cell 0", "stranger").to_csv("other.csv", index=False)
    assert "lacks 1 of the ids" in run("audit", *beside)[2]


def test_a_shuffled_index_is_ambiguous_until_named(run):
    pd.DataFrame(X).to_csv("d.csv")
    pd.DataFrame(X).sample(frac=1, random_state=0).to_csv("shuffled.csv")
    assert "different orders" in run("audit", "d.csv", "--reduced", "shuffled.csv")[2]
    pd.DataFrame(X).rename_axis("n").to_csv("d.csv")
    pd.DataFrame(X).rename_axis("n").sample(frac=1, random_state=0).to_csv("shuffled.csv")
    assert scores(run, "d.csv", "--reduced", "shuffled.csv", "--id", "n")["recall"] == 1


def test_objects_give_the_same_scores():
    expected = niceness.audit(X, X[:, :2], labels=y)
    frame = pl.from_pandas(FRAME)
    for original, labels in [
        (frame["v"], frame["label"]),
        (pl.DataFrame(X), frame["label"].cast(pl.Categorical)),
    ]:
        assert niceness.audit(original, X[:, :2], labels=labels).reduced == expected.reduced
    found = niceness.audit(cells(), "X_two", labels="label")
    assert (found.scores, found.rows["id"][3]) == (expected.scores, "cell 3")


def test_the_single_cell_file(run, shared):
    path = shared / "pbmc68k_reduced.h5ad"
    assert "choosing from X, X_pca, X_umap" in run("audit", path, "--reduce", "int8")[2]
    found = scores(run, f"{path}:X_pca", "--reduced", "X_umap", "--labels", "bulk_labels")
    assert found["recall"] < 0.6 < found["trustworthiness"]
