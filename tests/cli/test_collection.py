"""`niceness upsert`, and `niceness search` on a collection."""

import datetime
import json
import shlex
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist

from niceness.collection.collection import Collection
from tests.samples import clustered, refusal

X, Q = clustered(9000, 300)
V = X[:3].tolist()


def upsert(run, line):
    """Run the command and the next step that it prints. Return the summary and the stored rows."""
    status, out, err = run("upsert", *shlex.split(line))
    assert status == 0 and len(out.splitlines()) <= 30, err
    step = shlex.split(out.splitlines()[-1])
    status, _, err = run(*step[1:])
    assert status == 0, (step, err)
    with Collection(step[2], read_only=True) as docs:
        return " ".join(out.split()), docs.get()


def test_parquets_types(run):
    columns = {
        "id": ["a", "b", "c"],
        "text": ["one", None, "three"],
        "v": V,
        "other": V,
        "tags": [[1, 2], [], [3]],
        "day": [datetime.date(2020, 1, 31), None, None],
        "at": pa.array([10**18, None, None], pa.timestamp("ns", "UTC")),
        "took": [datetime.timedelta(minutes=1), None, None],
        "share": pa.array([0.1, np.nan, np.inf], pa.float32()),
        "big": [2**60 + 1, None, None],
        "price": [Decimal("1.50"), None, None],
        "author": [{"name": "x", "born": datetime.date(1900, 1, 1)}, None, None],
        "private": ["p", "q", "r"],
    }
    pq.write_table(pa.table(columns), "d.parquet")
    line = "d.parquet:v docs.db --documents text --metadata tags --leave-out private"
    out, stored = upsert(run, line)
    assert stored.ids == columns["id"] and stored.documents == columns["text"]
    assert stored.vectors.tolist() == V and "Not stored: other (lists" in out
    first = {"tags": [1, 2], "day": "2020-01-31", "at": "2001-09-09T01:46:40+00:00", "took": 60}
    first |= {"share": 0.1, "big": 2**60 + 1, "price": 1.5}
    first |= {"author": {"name": "x", "born": "1900-01-01"}}
    assert stored.metadata == [first, {"tags": []}, {"tags": [3], "share": "inf"}]


def test_a_csvs_cells(run):
    Path("d.csv").write_text(
        "name,x,y,year,price,zip,country,ok,text\n"
        "a,0.5,1,2020,1.5,01234,NA,True,007\n"
        "b,1.5,7,NA,,99999,DE,false,1.50\n"
    )
    numbers = "--metadata year --metadata price --metadata zip --metadata ok"
    _, stored = upsert(run, f"d.csv docs.db --id name --documents text {numbers}")
    assert stored.vectors.tolist() == [[0.5, 1], [1.5, 7]] and stored.documents == ["007", "1.50"]
    assert json.dumps(stored.metadata) == json.dumps(
        [
            {"year": 2020, "price": 1.5, "zip": "01234", "country": "NA", "ok": True},
            {"zip": "99999", "country": "DE", "ok": False},
        ]
    )


def test_other_formats(run):
    anndata = pytest.importorskip("anndata")
    kinds = ["p", "q", "p"]
    np.savez("d.npz", X=X[:3], kind=kinds, short=[1, 2], seed=7)
    Path("d.jsonl").write_text(
        "\n".join(json.dumps({"v": v, "kind": kind}) for v, kind in zip(V, kinds, strict=True))
    )
    obs = pd.DataFrame({"kind": pd.Categorical(kinds)}, index=["0", "1", "2"])
    anndata.AnnData(X[:3], obs).write_h5ad("d.h5ad")
    pd.DataFrame(X[:3]).assign(kind=kinds).to_csv("bare.csv", header=False, index=False)
    as_text = [json.dumps(v) for v in V]
    pd.DataFrame({"v": as_text, "w": as_text, "kind": kinds}).to_csv("two.csv", index=False)
    for data, key, said in [
        ("d.npz", "kind", "Not stored: short, seed (not readable"),
        ("d.jsonl", "kind", "Metadata: kind."),
        ("d.h5ad", "kind", "Metadata: kind, obs_names."),
        ("bare.csv", "24", "Metadata: 24."),
        ("two.csv:v", "kind", "Metadata: kind. Not stored: w"),
    ]:
        out, stored = upsert(run, f"{data} docs.db")
        assert said in out and "Added 3 rows." in out
        assert [record[key] for record in stored.metadata[-3:]] == kinds
        np.testing.assert_allclose(stored.vectors[-3:], V, rtol=1e-6)


@pytest.mark.parametrize("index", [True, False])
def test_files_without_ids_add_to_each_other(run, index):
    for folder, rows in (("a", X[:20]), ("b", X[20:40])):
        Path(folder).mkdir()
        pd.DataFrame(rows).add_prefix("x")[::-1].to_csv(f"{folder}/part.csv", index=index)
        assert "Added 20 rows." in upsert(run, f"{folder}/part.csv docs.db")[0]
    out, stored = upsert(run, "a/part.csv docs.db")
    assert "Added 0 rows and replaced 20" in out and len(stored) == 40


def test_queries_are_certified_on_and_not_stored(run):
    split = ["doc"] * len(X) + ["query"] * len(Q)
    pd.DataFrame({"v": list(np.vstack([X, Q])), "split": split}).to_parquet("d.parquet")
    line = "d.parquet docs.db --queries split=query --keep-queries --recall 0.9 --metric cosine"
    out, stored = upsert(run, line)
    assert len(stored) == len(X) and "like those given" in out
    np.save("few.npy", Q[:5])
    assert "takes at least" in refusal(run, "upsert", "few.npy", "docs.db", "--queries", "few.npy")
    with Collection("docs.db") as docs:
        assert (len(docs), docs.recall, docs.metric) == (len(X), 0.9, "cosine")
        docs.upsert("new", Q[0] + 1)
        assert docs.certificate.n_queries == len(Q)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d.parquet --id twice", "repeats"),
        ("d.parquet --documents nothing", "nothing named"),
        ("d.parquet --only twice=9", "no row has"),
        ("d.parquet --only twice=1 --queries twice=1", "left to store"),
        ("d.parquet --queries narrow.npy", "--queries has 2 columns"),
        ("d.parquet --metric manhattan", "metric"),
        ("d.parquet --keep-queries", "pass that too"),
        ("d.parquet --metadata twice --leave-out twice", "choose one"),
        ("nan.npy", "nan.npy"),
        ("huge.jsonl", "64 bits"),
    ],
)
def test_bad_input_changes_nothing(run, line, message):
    pd.DataFrame({"v": V, "twice": [1, 1, 2]}).to_parquet("d.parquet")
    np.save("narrow.npy", X[:3, :2])
    np.save("nan.npy", np.vstack([X[:3], X[0] * np.nan]))
    Path("huge.jsonl").write_text(json.dumps({"v": V[0], "n": 2**70}))
    assert run("upsert", "d.parquet", "old.db")[0] == 0
    before = {path: path.read_bytes() for path in Path().glob("*.db")}
    data, *flags = line.split()
    for target in ("old.db", "new.db"):
        assert message in refusal(run, "upsert", data, target, "--recall", "0.5", *flags)
    assert {path: path.read_bytes() for path in Path().glob("*.db")} == before


def test_a_wrong_target_is_left_alone(run):
    np.save("d.npy", X[:3])
    np.save("narrow.npy", X[:3, :2])
    Path("notes").write_text("mine")
    assert run("upsert", "d.npy", "docs.db")[0] == 0
    assert "has 2 columns" in refusal(run, "upsert", "narrow.npy", "docs.db", "--recall", "0.5")
    assert "has the metric" in refusal(run, "upsert", "d.npy", "docs.db", "--metric", "dot")
    assert "name the collection last" in refusal(run, "upsert", "d.npy", "out.parquet")
    assert "not a niceness collection" in refusal(run, "upsert", "d.npy", "notes")
    with Collection("docs.db") as docs:
        assert docs.recall == 0.95 and Path("notes").read_text() == "mine"


def test_searching(run):
    texts = [None, *(f"=text\t{row}\x1b" for row in range(1, 50))]
    with Collection("docs.db") as docs:
        docs.upsert(range(50), X[:50], texts, [{"odd": row % 2 == 1} for row in range(50)])
    np.save("q.npy", X[:4])
    search = ["search", "docs.db", "q.npy", "--where", '{"odd": false}']
    nearest = 2 * cdist(X[:4], X[:50:2]).argsort()[:, :10]
    header, *lines = (line.split("\t") for line in run(*search)[1].splitlines())
    assert header == ["query", "rank", "id", "score", "document", "metadata"]
    assert [int(line[2]) for line in lines] == nearest.ravel().tolist()
    assert lines[0][4:] == ["", '{"odd": false}'] and lines[1][4].startswith("=text\\t")

    document = json.loads(run(*search, "--json", "-", "--rows", "r.parquet")[1])
    expected = [[texts[row] for row in rows] for rows in nearest]
    assert document["ids"] == nearest.tolist() and document["documents"] == expected
    assert pq.read_table("r.parquet")["document"].to_pylist() == np.ravel(expected).tolist()
    assert "got 25 rows" in run(*search, "-k", "30", "--rows", "r.csv")[2]
    assert pd.read_csv("r.csv")["document"][1].startswith("'=text")
    for name in ("none.csv", "none.parquet"):
        assert "Wrote 0 answers" in run(*search[:4], '{"odd": 3}', "--rows", name)[2]

    assert "JSON such as" in refusal(run, *search[:4], "odd = 1")
    assert "also an input" in refusal(run, *search, "--json", "docs.db")
    for flags in (["--allowed", "q.npy"], ["--vectors", "q.npy"], ["--no-rescore"]):
        assert "goes with an index" in refusal(run, *search, *flags)
    assert run("index", "q.npy", "-o", "i.nice")[0] == 0
    assert "goes with a collection" in refusal(run, "search", "i.nice", *search[2:])


def test_a_files_columns_are_matched_by_name(run):
    Path("a.csv").write_text("id,height,weight\nann,170,60\nbob,60,170\n")
    Path("b.csv").write_text("id,weight,height\ncat,60,170\n")
    upsert(run, "a.csv docs.db")
    assert "\tann\t0" in run("search", "docs.db", "b.csv", "-k", "1")[1]
    assert upsert(run, "b.csv docs.db")[1].vectors[-1].tolist() == [170, 60]


def test_a_formulas_error_is_missing_and_other_text_among_numbers_is_named(run):
    rows = ["id,price,cost,v", 'a,5,1,"[1,2]"', 'b,20,2,"[1,3]"', 'c,#DIV/0!,$3,"[1,4]"']
    Path("a.csv").write_text("\n".join(rows))
    summary, stored = upsert(run, "a.csv docs.db")
    assert [record.get("price") for record in stored.metadata] == [5, 20, None]
    assert "cost is stored as text, since '$3' is no number" in summary
