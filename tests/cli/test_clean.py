"""`niceness clean`: its copy, its record, and the check that follows."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import niceness
from niceness.data.labels import check_labels
from niceness.outputs.fingerprint import fingerprint_of

RNG = np.random.default_rng(0)
Y = np.arange(150) % 3
X = (RNG.normal(size=(150, 10)) + 4 * np.eye(10)[Y]).astype(np.float32)
# Row 120 is a test row that leaked, 30 repeats 3, and 31 is near 6 but has another label.
X[120], X[30], X[31] = X[0], X[3], X[6] + 0.01
SPLIT = np.where(np.arange(150) < 110, "train", "test")
KEEP = ~np.isin(np.arange(150), [0, 30, 31])
FRAME = pd.DataFrame({"id": [f"=r{row}" for row in range(150)], "y": Y, "part": SPLIT})


def succeed(run, line):
    status, out, err = run(*shlex.split(line.removeprefix("niceness ")))
    assert status == 0, err
    assert "clean" not in line.split()[:2] or len(out.splitlines()) <= 30
    return " ".join(out.split()), re.findall(r"^    (niceness .*)", out, re.MULTILINE)


def write(name):
    """Write the data in this format, and return the arguments that read it."""
    table = FRAME.assign(vector=[row.tolist() for row in X])
    if name.endswith(".parquet"):
        table.to_parquet(name)
    elif name.endswith(".csv"):
        FRAME.join(pd.DataFrame(X).add_prefix("x")).assign(size=Y * 99).to_csv(name, index=False)
        return f"{name} --labels y --split part --show size"
    elif name.endswith(".jsonl"):
        table.to_json(name, orient="records", lines=True)
    elif name.endswith(".npz"):
        np.savez(name, X=X, y=Y, part=SPLIT)
    elif name.endswith(".h5ad"):
        cells = pytest.importorskip("anndata").AnnData(obs=FRAME.set_index("id"), obsm={"X_pca": X})
        cells.write_h5ad(name)
        name += ":X_pca"
    else:
        np.save(name, X), np.save("y.npy", Y), np.save("part.npy", SPLIT)
        return f"{name} --labels y.npy --split part.npy"
    return f"{name} --labels y --split part"


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl", "npz", "h5ad", "npy"])
def test_a_check_leads_to_clean_and_then_finds_nothing(run, ending):
    arguments = write(name := f"data.{ending}")
    before = Path(name).read_bytes()
    step = succeed(run, f"check {arguments}")[1][0]
    assert step.startswith("niceness clean")
    out, (step,) = succeed(run, step)
    assert "147 of the 150 rows" in out and "1 dropped row had another label" in out
    succeed(run, f"{step} --json again.json")
    again = niceness.load("again.json")
    assert again.n_rows == 147
    assert again.scores["near_twins"].value == again.scores["leaked"].value == 0
    assert Path(name).read_bytes() == before


def test_the_copy_and_the_record(run):
    succeed(run, f"clean {write('data.parquet')} -o out.parquet")
    wanted = pd.read_parquet("data.parquet")[KEEP].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), wanted)
    assert np.array_equal(niceness.check(X, Y, split=SPLIT).rows["keep"], KEEP)
    record = pd.read_csv("out.parquet.changes.csv")
    assert record[
        ["row", "id", "reason", "duplicate_of", "label", "kept_label"]
    ].values.tolist() == [
        [0, "'=r0", "leak", 120, 0, 0],
        [30, "'=r30", "duplicate", 3, 0, 0],
        [31, "'=r31", "near_duplicate", 6, 1, 0],
    ]
    assert record["distance"].tolist() == pytest.approx([0, 0, 0.01 * 10**0.5], rel=1e-3)


def write_decisions(listed, answers=None, sampled=()):
    data = fingerprint_of(X, check_labels(Y, 150))

    def entries(actions):
        return [
            {"row": row, "action": a}
            if a in ("accept", "drop")
            else {"row": row, "action": "relabel", "label": a}
            for row, a in actions.items()
        ]

    document = {"format": 1, "kind": "decisions", "page": "check", "decisions": entries(listed)}
    document["data"] = {"n_rows": 150, "vectors": [data.vectors], "labels": data.labels}
    if answers:
        sample = {"n_rows": 150, "confidence_level": 0.95, "rows": list(sampled or answers)}
        document["sample"] = sample | {"answers": entries(answers)}
    Path("decisions.json").write_text(json.dumps(document))


def test_decisions_apply_before_duplicates_are_dropped(run):
    answers = dict.fromkeys(range(50, 100), "accept") | {50: "7"}
    write_decisions({120: "drop", 31: "accept", 10: "2", 11: "2"}, answers)
    line = f"clean {write('data.parquet')} --decisions decisions.json -o out.parquet"
    out = succeed(run, line)[0]
    labels = pd.read_parquet("out.parquet").set_index("id")["y"]
    assert set(FRAME["id"]) - set(labels.index) == {"=r120", "=r30", "=r6"}
    assert labels[["=r10", "=r50"]].tolist() == [2, 7] and labels.dtype == Y.dtype
    record = pd.read_csv("out.parquet.changes.csv").set_index("row")
    assert record["action"].to_dict() == dict.fromkeys([6, 30, 120], "drop") | dict.fromkeys(
        [10, 50], "relabel"
    )
    high = niceness.LabelCertificate(150, 50, 49)["wrong"].high - 2
    assert f"at most {high:.0f} of its 147 labels" in out
    counts = json.loads(succeed(run, f"{line} --json -")[0])
    assert (counts["max_wrong_labels"], counts["n_relabelled"]) == (high, 2)
    assert counts["dropped"] == {"reviewer": 1, "leak": 0, "duplicate": 1, "near_duplicate": 1}
    write_decisions({}, answers, range(50, 102))
    out = succeed(run, line)[0]
    assert "lacks a decision on 2 rows" in out and "at most" not in out


def test_labels_from_another_file_go_into_the_copy(run):
    write_decisions({10: "cat"})
    succeed(run, f"clean {write('data.npy')} --decisions decisions.json -o out.npz")
    found = np.load("out.npz")
    assert np.array_equal(found["vectors"], X[KEEP]) and np.array_equal(found["split"], SPLIT[KEEP])
    assert found["label"][7:11].tolist() == ["2", "0", "cat", "2"]


def test_clean_data_is_copied_whole(run):
    sparse.save_npz("data.npz", sparse.csr_array(X[KEEP]))
    succeed(run, "clean data.npz -o out.npz")
    assert np.array_equal(sparse.load_npz("out.npz").toarray(), X[KEEP])
    assert len(pd.read_csv("out.npz.changes.csv")) == 0


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("data.npy", "-o out.npy", "--labels and --split must go into OUT"),
        ("data.npy", "-o y.npy", "also an input"),
        ("data.npz", "-o data.npz", "also an input"),
        ("data.npz", "-o out.npz --decisions decisions.json", "cannot take 'cat'"),
        ("data.npz", "-o out.npz --decisions decisions.json --unlabelled 1", "other data"),
        ("data.npz", "-o out.npz --metric precomputed", "needs vectors"),
    ],
)
def test_a_failure_writes_nothing(run, name, more, message):
    write_decisions({10: "cat"})
    arguments = write(name)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run("clean", *shlex.split(f"{arguments} {more}"))
    assert status == 2 and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
