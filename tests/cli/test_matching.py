import json
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import niceness
from tests.samples import MIXED, NAMES, P, Y, audited, nn_error, refusal

VECTORS = pd.DataFrame({"sample_name": NAMES, "x": P[:, 0], "y": P[:, 1]})
LABELS = pd.DataFrame({"sample_name": NAMES, "label": Y}).iloc[MIXED]


def write_h5(frame, path):
    with h5py.File(path, "w") as file:
        for name, column in frame.items():
            file[name] = column.tolist()


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.reset_index(drop=True).to_csv(path),
    "parquet": lambda frame, path: frame.astype("category").to_parquet(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "npz": lambda frame, path: np.savez(path, **{n: c.to_numpy(str) for n, c in frame.items()}),
    "h5": write_h5,
}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("key", ["sample_name", "barcode"])
@pytest.mark.parametrize("named", ["", ":label"])
def test_a_column_of_the_same_names_is_an_id(run, ending, key, named):
    VECTORS.to_csv("p.csv", index=ending.startswith("indexed"))
    WRITERS[ending](LABELS.rename(columns={"sample_name": key}), f"labels.{ending}")
    assert nn_error(run, "p.csv", "--labels", f"labels.{ending}{named}") == 0


def test_reduced_vectors_and_an_anndatas_names_are_matched_too(run):
    anndata.AnnData(P, obs=pd.DataFrame(index=NAMES)).write_h5ad("p.h5ad")
    VECTORS.assign(sample_name=np.char.upper(NAMES)).iloc[MIXED].to_csv("map.csv", index=False)
    assert audited(run, "p.h5ad", "--reduced", "map.csv")["scores"]["recall"]["value"] == 1


def test_names_outrank_ids_that_only_count(run):
    VECTORS.assign(id=range(6)).to_csv("p.csv", index=False)
    LABELS.assign(id=range(6)).to_csv("labels.csv", index=False)
    assert nn_error(run, "p.csv", "--labels", "labels.csv") == 0
    assert nn_error(run, "p.csv", "--labels", "labels.csv:label", "--id", "id") == 1


def test_what_is_ambiguous_is_refused(run):
    VECTORS.assign(well=list("uvwxyz")).to_csv("p.csv", index=False)
    arguments = ["audit", "p.csv", "--labels", "labels.csv:label", "-k", "1"]
    LABELS.assign(well=list("uvwxyz")).to_csv("labels.csv", index=False)
    assert "--id" in refusal(run, *arguments)
    LABELS.replace("s5", "stranger").to_csv("labels.csv", index=False)
    assert "lacks 1 of the ids" in refusal(run, *arguments)
    LABELS.sort_index().replace("s5", "s05").to_csv("labels.csv", index=False)
    assert nn_error(run, *arguments[1:4]) == 0


BIG = [7, 9007199254740993, 9223372036854775809, 1, 2, 3]


@pytest.mark.parametrize("ids", [BIG, [-7, *BIG[1:]], [10**30, *BIG[1:]], [0.5, *BIG[1:]]])
@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_ids_come_out_as_they_went_in(run, ids, ending):
    lines = {
        "jsonl": [json.dumps({"id": i, "v": row}) for i, row in zip(ids, P.tolist(), strict=True)],
        "csv": ["id,x,y", *(f"{i},{x},{y}" for i, (x, y) in zip(ids, P, strict=True))],
    }
    Path(f"p.{ending}").write_text("\n".join(lines[ending]))
    audited(run, f"p.{ending}", "--reduce", "int8", "--rows", "rows.csv")
    assert pd.read_csv("rows.csv", dtype=str)["id"].tolist() == list(map(str, ids))


def test_ids_with_thousands_and_binary_ids_stay_apart(run):
    ids = ["1", "1.000", "2", "2.000", "3", "3.000"]
    VECTORS.assign(id=ids).to_csv("p.csv", index=False)
    audited(run, "p.csv", "--reduce", "int8", "--rows", "rows.csv")
    assert pd.read_csv("rows.csv", dtype=str)["id"].tolist() == ids
    found = niceness.audit(P, P, k=1, ids=[bytes([200 + row]) for row in range(6)]).rows["id"]
    assert found.tolist() == ["c8", "c9", "ca", "cb", "cc", "cd"]


@pytest.mark.parametrize(
    "names", [[f"00{row}" for row in range(6)], range(1, 7), [9, 70, 5, 31, 2, 44]]
)
def test_names_may_be_digits(run, names):
    VECTORS.assign(sample_name=names).to_parquet("p.parquet")
    LABELS.assign(sample_name=np.array(names)[MIXED]).to_csv("labels.csv", index=False)
    assert nn_error(run, "p.parquet:x,y", "--labels", "labels.csv:label") == 0


def test_a_repeated_name_is_refused_only_where_order_depends_on_it(run):
    VECTORS.replace("s1", "s0").to_csv("p.csv", index=False)
    LABELS.replace("s1", "s0").to_csv("labels.csv", index=False)
    assert "repeats" in refusal(run, "audit", "p.csv", "--labels", "labels.csv:label")
    LABELS.replace("s1", "s0").sort_index().to_csv("labels.csv", index=False)
    assert nn_error(run, "p.csv", "--labels", "labels.csv:label") == 0
