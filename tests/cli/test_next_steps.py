"""Each command's summary is short, and the next step that it prints runs as printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import niceness
from niceness.cli.command_lines import _without_password

DATA = "'my digits.csv'"
MARKED = f"{DATA} --labels digit --queries split=test"


@pytest.fixture(autouse=True)
def files(tmp_path):
    X, y = load_digits(return_X_y=True)
    table = pd.DataFrame(X).add_prefix("p").assign(digit=y, weight=np.arange(len(y)) % 7)
    table.insert(0, "name", [f"d{row}" for row in range(len(y))])
    table["split"] = np.where(np.arange(len(y)) % 3, "train", "test")
    table[:900].to_csv(tmp_path / "my digits.csv", index=False)
    table[900:1300].to_csv(tmp_path / "new.csv", index=False)
    np.savez(tmp_path / "d.npz", X=X[:600], Q=X[600:900])


def follow(run, line, statuses=(0,)):
    """Run a command and then every step that it leads to. Return the lines that were run."""
    lines = [f"niceness {line}"]
    while len(lines) < 5:
        status, out, err = run(*shlex.split(lines[-1])[1:])
        assert status in (statuses if len(lines) == 1 else (0,)), (lines, err)
        assert len(out.splitlines()) <= 30 or "--help" in lines[-1], out
        step = re.findall(r"^    (\S.*)", out.partition("Next: ")[2], re.MULTILINE)
        if not step or step[0] in lines:
            break
        lines += step[:1]
        if step[0].startswith("import"):
            exec(step[0], {})
        if not step[0].startswith("niceness "):
            break
    return lines


@pytest.mark.parametrize(
    ("line", "last"),
    [
        ("demo", "niceness audit --help"),
        (f"audit {DATA} --labels digit --leave-out weight --reduce pca:2 -k 5", "--rows"),
        (f"audit {DATA} --labels digit --reduce pca:3 --scores recall", "--rows"),
        (f"audit {DATA} --labels digit --reduce float16", "--require 'recall>="),
        (f"audit {DATA} --labels digit --groups weight --metric cosine", "niceness check"),
        (f"check {DATA} --labels weight --split split --no-standardize", "niceness check"),
        (f"check {DATA} --labels digit --batch weight", "--rows"),
        ("neighbors d.npz:X --metric dot", "niceness.load('graph.npz')"),
        (f"neighbors {DATA} --labels digit --id name --metric cosine", "niceness check"),
        (f"neighbors {DATA} --labels digit --id name -k 5", "niceness.load('graph.npz')"),
        ("shrink d.npz:X --queries Q --recall 0.8 --store lancedb -o p.npz", "recipe p.npz"),
        ("index d.npz:X --queries Q --recall 0.8 -o i.nice", "search i.nice d.npz:Q"),
        ("index d.npz:X --recall 0.8 -o i.nice", "search i.nice d.npz:X"),
        (f"index {DATA} --leave-out weight --labels digit --queries new.csv -o i", "new.csv"),
    ],
)
def test_the_steps_run(run, cached_tsne, line, last):
    assert last in follow(run, line)[-1]


def test_a_plan_is_applied_to_the_database_and_not_to_its_queries(run):
    lines = follow(run, f"shrink {MARKED} --leave-out weight --recall 0.8 --codecs native")
    assert [line.split()[1] for line in lines] == ["shrink", "shrink", "apply", "niceness;"]
    assert len(np.load("codes.npy")) == 600 and niceness.load("plan.npz").dimensions == 64


def test_a_rescored_index_is_searched_with_its_vectors(run):
    lines = follow(run, f"index {MARKED} --leave-out weight --id name --rescore 20 -o i.nice")
    found = pd.read_csv("found.csv")
    assert "--vectors" in lines[-1] and set(found["query"]) == {f"d{n}" for n in range(0, 900, 3)}
    assert not set(found["id"]) & set(found["query"])


def test_a_missed_target_leads_to_tune_and_shows_on_the_page(run):
    run(*shlex.split(f"shrink {MARKED} --recall 0.7 --codecs native -o p.npz"))
    lines = follow(run, f"certify {MARKED} --plan p.npz --recall 0.9 --html c.html", [1])
    assert lines[1].startswith("niceness tune") and "--recall 0.9" in lines[1]
    page = Path("c.html").read_text()
    assert "recall&gt;=0.9 is missed" in page and "my digits.csv" in page
    assert "--recall" in follow(run, f"certify {MARKED} --plan p.npz")[-1]


def test_a_step_overwrites_nothing(run):
    Path("audit.html").write_text("mine")
    assert "audit-2.html" in follow(run, "audit d.npz:X --reduce pca:3")[1]
    assert Path("audit.html").read_text() == "mine"


def test_verbose_adds_the_other_scores(run):
    brief, full = (run("audit", "d.npz:X", "--reduce", "pca:3", *v)[1] for v in ([], ["-v"]))
    assert "continuity" in full and "continuity" not in brief


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:s@cr/t@host/db", "postgresql://me@host/db"),
        ("postgresql://host/db?password=x&user=me", "postgresql://host/db?user=me"),
        ("host=h password='a b' user=me", "host=h user=me"),
    ],
)
def test_no_step_holds_a_password(url, shown):
    assert _without_password(url) == shown


def test_a_gate_fails_once_the_data_has_outgrown_its_index(run):
    X = load_digits().data
    niceness.build_index(X[:600], ids=np.arange(600) + 5, recall=0.8).save("i.nice")
    np.savez("grown.npz", X=X[:900], id=np.arange(900) + 5)
    status, _, err = run("certify", "grown.npz:X", "--id", "id", "--index", "i.nice")
    assert status == 2 and "900 rows and the index only 600" in err
