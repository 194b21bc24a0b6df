import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import niceness
from tests.checks import values


@pytest.fixture(autouse=True)
def files(digits, tmp_path):
    X, y = digits
    np.savez(tmp_path / "d.npz", X=X, Z=X[:, :20], y=y, short=y[:9])
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", y)
    np.save(tmp_path / "pickled.npy", np.array([[1], [1, 2]], dtype=object))
    pq.write_table(pa.table({"Label": y, "v": list(X)}), tmp_path / "d.parquet", row_group_size=99)
    wide = pd.DataFrame(X, index=np.arange(500) ** 2).rename(columns=str).assign(label=y, text="a")
    wide.to_parquet(tmp_path / "wide.parquet")
    pq.write_table(pa.table({"v": [[1, 2], None, [3, 4]]}), tmp_path / "null.parquet")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "d.npz").read_bytes()[:999])


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        ("d.npz:X", "y"),
        ("x.npy", "y.npy"),
        ("x.npy", "d.npz:y"),
        ("d.parquet", "label"),
        ("wide.parquet", "label"),
    ],
)
def test_files_give_the_librarys_scores(run, digits, data, labels):
    status, out, _ = run("audit", data, "--labels", labels, "--reduce", "pca:5", "--json", "-")
    (found,) = json.loads(out)["audits"]
    expected = niceness.audit(digits[0], "pca:5", labels=digits[1])
    assert (status, found["name"], found["n_rows"]) == (0, "pca:5", 500)
    assert {n: s["value"] for n, s in found["scores"].items()} == values(expected.scores)
    assert found["reduced"]["scores"]["nn_error"]["low"] == expected.reduced.scores["nn_error"].low


def test_a_comparison_with_every_output(run):
    status, out, err = run(
        *["audit", "d.npz:X", "--labels", "y", "--reduce", "int4", "--reduced", "d.npz:Z"],
        *["--rows", "r.csv", "--json", "a.json", "-k", "3", "--factors", "1.5,3", "--scale", "fit"],
    )
    assert (status, err) == (0, "")
    assert "bytes" in out
    saved, rows = niceness.load("a.json"), pd.read_csv("r.csv")
    assert saved["d.npz:Z"].factors == (1.5, 2, 3)
    means = rows.groupby("reduction")["recall"].mean().to_dict()
    assert means == pytest.approx({name: a.scores["recall"].value for name, a in saved.items()})


@pytest.mark.parametrize(
    ("requirement", "status"),
    [("recall>=0.9", 0), ("recall > 0.9999", 1), ("reduced.nn_error<=0.05", 0), ("stress<1e-9", 1)],
)
def test_requirements_set_the_status(run, requirement, status):
    found = run("audit", "d.npz:X", "--labels", "y", "--reduce", "int4", "--require", requirement)
    assert found[0] == status
    assert ("is not met by int4" in found[2]) == bool(status)


def test_an_undefined_score_meets_no_requirement(run):
    arguments = ["--reduce", "int8", "--metric", "dot", "--require", "stress<1"]
    status, _, err = run("audit", "x.npy", *arguments)
    assert status == 1
    assert "undefined" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.npy", "no file missing.npy"),
        ("d.npz", "choosing from X, Z"),
        ("d.npz:W", "choose from X, Z, y, short"),
        ("d.npz:X --labels nope", "choose from X, Z, y, short"),
        ("d.npz:X --labels short", "9 rows but original has 500"),
        ("d.npz:X --reduce nope", "choose from pca:N"),
        ("pickled.npy", "cannot read pickled.npy"),
        ("cut.npz", "cannot read cut.npz"),
        ("null.parquet", "no vector in row 1"),
        ("x.npy --require recal>=1", "choose from recall"),
        ("x.npy --require recall", "in quotes"),
        ("x.npy --require reduced.nn_error<1", "needs --labels"),
        ("x.npy --json x.npy", "also an input"),
        ("x.npy --json no/where.json", "folder does not exist"),
        ("x.npy --rows r.xlsx", ".csv, .tsv, .parquet"),
        ("x.npy --radii 1,two", "'two'"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, message):
    status, out, err = run("audit", *arguments.split(), "--reduce", "int8")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_names_stay_text_in_a_spreadsheet(run):
    Path("x.npy").rename("=x.npy")
    run("audit", "d.npz:X", "--reduced", "=x.npy", "--rows", "r.tsv")
    assert set(pd.read_csv("r.tsv", sep="\t")["reduction"]) == {"'=x.npy"}


def test_demo(run, cached_tsne):
    status, out, _ = run("demo", "--json", "demo.json", "--html", "demo.html")
    assert status == 0
    assert "1,797 rows" in out
    assert json.loads(Path("demo.json").read_text())["audits"][0]["n_rows"] == 1797
    assert "Shepard" in (page := Path("demo.html").read_text()) and page.count("<img src=") < 10


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "niceness", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--reduce" in done.stdout
    assert not [name for name in ("numpy", "numba", "sklearn", "pyarrow") if name in done.stderr]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(tmp_path, rng):
    np.save(tmp_path / "big.npy", rng.normal(size=(100_000, 32)).astype(np.float32))
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "niceness", "audit", "big.npy", "--reduce", "int4", "--json", "o"],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"Finding reduced neighbours" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"interrupted" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait(60) == 130
    assert b"Traceback" not in shown
    assert not (tmp_path / "o").exists()
