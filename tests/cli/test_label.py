"""`niceness label` and the file of decisions, without a browser."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csc_array, csr_array
from scipy.stats import binom

import niceness
from niceness.checking.fields import check_details
from niceness.data.labels import check_labels
from niceness.outputs.decisions import Decision, draw_sample, read_decisions
from niceness.outputs.fingerprint import fingerprint_of, hash_labels
from niceness.report.review_data import sample_data

FIXTURE = Path(__file__).parents[1] / "fixtures" / "decisions-1.json"
X = np.arange(12).reshape(6, 2) / 10
Y = ["cat", "cat", "dog", "dog", None, "été"]


def fingerprint(vectors=X, labels=Y):
    return fingerprint_of(vectors, check_labels(labels, len(labels)))


def page_data(path):
    return json.loads(re.search(r'id="review-data">(.*)</script>', Path(path).read_text())[1])


def answer(page, labels, path):
    """Write the file that the page would download, with these labels by row."""
    data = page_data(page)
    entries = [{"row": r, "action": "relabel", "label": str(text)} for r, text in labels.items()]
    file = {"format": 1, "kind": "decisions", "page": "label", "data": data["data"]}
    file["decisions"] = [] if data["sample"] else entries
    file["sample"] = data["sample"] and data["sample"] | {"answers": entries}
    Path(path).write_text(json.dumps(file))


@pytest.fixture
def truth(digits, tmp_path):
    """The first 40 of these labels are in d.parquet, and -1 marks the rest."""
    vectors, y = (part[:200] for part in digits)
    table = {
        "id": np.arange(200) + 7,
        "v": list(vectors),
        "y": np.where(np.arange(200) < 40, y, -1),
    }
    pd.DataFrame(table).to_parquet(tmp_path / "d.parquet")
    return y


def test_a_file_of_format_1():
    decisions = read_decisions(FIXTURE, fingerprint())
    assert decisions.listed == {0: ("drop", None), 1: ("accept", None), 4: ("relabel", "bird")}
    assert decisions.by_row[1] == ("relabel", "dog") and decisions.sample.rows == (3, 1, 5)
    assert decisions.certificate == niceness.LabelCertificate(5, 3, 2, 0.95)
    dropped = replace(decisions, listed={3: Decision("drop")})
    assert dropped.by_row[3].action == "drop" and dropped.certificate == decisions.certificate


@pytest.mark.parametrize(
    ("vectors", "labels", "page", "message"),
    [
        (X[:5], Y[:5], "check", "with 6 rows and not 5"),
        (X[[1, 0, 2, 3, 4, 5]], Y, "check", "order of the rows"),
        (X, ["dog", *Y[1:]], "check", "the labels differ"),
        (X, Y, "label", "pass it to `niceness clean`"),
    ],
)
def test_a_file_for_other_data_is_refused(vectors, labels, page, message):
    with pytest.raises(niceness.InputError, match=message):
        read_decisions(FIXTURE, fingerprint(vectors, labels), page)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"row": 4', '"row": 6', "numbered 0 to 5"),
        ('"row": 4', '"row": 0', "row 0 twice"),
        ('"drop"', '"delete"', "the action 'delete'"),
        ('"bird"', '" "', "no new label"),
        ('"row": 5', '"row": 2', "damaged"),
        ('"format": 1', '"format": 2', "upgrade"),
        ("{", "", "damaged"),
    ],
)
def test_a_damaged_file_is_refused(old, new, message, tmp_path):
    (tmp_path / "d.json").write_text(FIXTURE.read_text().replace(old, new, 1))
    with pytest.raises(niceness.InputError, match=message):
        read_decisions(tmp_path / "d.json", fingerprint())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.permutations(range(6)))
def test_a_fingerprint_depends_on_the_order_and_not_on_the_storage(order):
    assert (fingerprint(X[order]) == fingerprint()) == (order == sorted(order))
    assert fingerprint(np.asfortranarray(X[order], np.float32)) == fingerprint(X[order])
    assert fingerprint(csc_array(X[order])) == fingerprint(csr_array(X[order]))


@pytest.mark.parametrize(
    "labels",
    [np.arange(60) % 3, np.arange(60) % 2 == 0, np.float32(np.arange(60) / 7), Y * 10],
    ids=["int", "bool", "quantity", "text"],
)
def test_python_and_files_give_one_fingerprint(labels, run):
    vectors = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
    ours = check_details(niceness.check(vectors, labels, standardize=True)).fingerprint
    pd.DataFrame(vectors).add_prefix("x").assign(y=labels).to_csv("d.csv")
    assert run("check", "d.csv", "--labels", "y", "--json", "c.json")[0] == 0
    assert check_details(niceness.load("c.json")).fingerprint == ours


def test_the_bound_of_a_sample_covers_errors_that_lie_together():
    is_wrong, rows, n_misses = np.arange(400) < 40, np.arange(400), 0
    for seed in range(300):
        sample = draw_sample(rows, 50, 0.9, hash_labels(check_labels([seed], 1)))
        n_misses += sample_data(sample, rows)["most_wrong"][is_wrong[[*sample.rows]].sum()] < 40
    assert 0 < n_misses <= binom.ppf(0.99, 300, 0.1)
    exact = [sample.certify(50 - n_wrong)["wrong"].high for n_wrong in range(51)]
    assert list(sample_data(sample, rows)["most_wrong"]) == exact


def test_given_labels_keep_their_type_and_a_new_class_joins_them(run, truth, digits):
    flags = ["label", "d.parquet", "--labels", "y", "--id", "id", "--metric", "cosine"]
    out = run(*flags, "--next", "5", "--html", "p.html", "--json", "-")[1]
    rows = json.loads(out)["rows"]
    assert len(rows) == 5 and min(rows) >= 40
    labels = [*truth[:40], *[None] * 160]
    for new, kind in ((11, "i"), ("eleven", "O")):
        answer("p.html", {rows[0]: new, rows[1]: truth[rows[1]]}, "a.json")
        assert run(*flags, "--decisions", "a.json", "-o", "o.parquet")[0] == 0
        written = pd.read_parquet("o.parquet")
        labels[rows[0]], labels[rows[1]] = new, truth[rows[1]]
        spread = niceness.propagate_labels(digits[0][:200], labels, metric="cosine")
        assert written["assigned_label"].dtype.kind == kind and written["y"].min() == -1
        assert written["assigned_label"].tolist() == spread.labels.tolist()
        assert written["confidence"].tolist() == pytest.approx(spread.confidence)


def test_a_sample_certifies_only_when_whole_and_of_the_same_labels(run, truth):
    flags = ["label", "d.parquet", "--labels", "y"]
    run(*flags, "--sample", "30", "--html", "s.html")
    rows, write = page_data("s.html")["sample"]["rows"], [*flags, "--decisions", "a.json"]
    answer("s.html", {row: truth[row] for row in rows[1:]}, "a.json")
    out = run(*write, "-o", "o.parquet", "--json", "o.json")[1]
    assert (
        "no bound yet" in " ".join(out.split()) and "certificate" not in Path("o.json").read_text()
    )
    answer("s.html", {row: truth[row] for row in rows}, "a.json")
    run(*write, "-o", "o.parquet", "--json", "o.json")
    assert json.loads(Path("o.json").read_text())["certificate"]["n_checked"] == 30
    assert niceness.load("o.json").n_rows == 200
    status, _, err = run(*write, "--standardize", "-o", "other.parquet")
    assert status == 2 and "other propagated labels" in err and not Path("other.parquet").exists()


def test_once_every_row_has_a_label_a_check_is_next(run, truth):
    run("label", "d.parquet", "--labels", "y", "--next", "500", "--html", "p.html")
    answer("p.html", {row: truth[row] for row in range(40, 200)}, "a.json")
    out = run("label", "d.parquet", "--labels", "y", "--decisions", "a.json", "-o", "o.parquet")[1]
    status, out, _ = run(*shlex.split(out.splitlines()[-1])[1:])
    assert status == 0 and "can be learnt" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "pass one of"),
        ("--next 5 -o o.parquet", "pass one of"),
        ("--next 5", "need --html"),
        ("--sample 0 --html p.html", "pass 1 to"),
        ("-o o.parquet", "two classes"),
        ("--labels y -o d.parquet", "d.parquet"),
        ("--labels y --decisions a.json --next 5 --html a.json", "a.json"),
    ],
)
def test_bad_flags_write_nothing(run, truth, line, message):
    Path("a.json").write_text("mine")
    status, _, err = run("label", "d.parquet", *line.split())
    assert status == 2 and message in err and Path("a.json").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["a.json", "d.parquet"]
