import json

import numpy as np
import pandas as pd
import pytest

import niceness
from tests.samples import clustered, refusal

X = clustered(1600, 0)[0]
NAMES = np.array([f"=n{row}" for row in range(1600)])


@pytest.fixture
def index(run):
    split = np.where(np.arange(1600) < 1000, "doc", "query")
    pd.DataFrame({"id": NAMES, "split": split, "v": list(X)}).to_parquet("d.parquet")
    status, out, err = run(
        *["index", "d.parquet", "--queries", "split=query", "--recall", "0.9", "-o", "i.nice"]
    )
    assert status == 0 and "An index of 1,000 rows" in out, err
    return niceness.load("i.nice")


def test_answers_in_every_form(run, index):
    search = ["search", "i.nice", "d.parquet", "--only", "split=query"]
    ids, scores = index.search(X[1000:])
    lines = run(*search)[1].splitlines()
    assert lines[0] == "query\trank\tid\tscore" and len(lines) == 6001
    assert lines[1].split("\t")[:3] == ["=n1000", "1", ids[0, 0]]
    document = json.loads(run(*search, "--json", "-", "--rows", "found.parquet")[1])
    assert document["ids"] == ids.tolist() and document["scores"] == scores.tolist()
    assert pd.read_parquet("found.parquet")["id"].tolist() == ids.ravel().tolist()

    pd.DataFrame({"id": NAMES[:3]}).to_csv("few.csv", index=False)
    pd.read_parquet("d.parquet")[::-1].to_parquet("turned.parquet", index=False)
    _, _, err = run(
        *search, "--allowed", "few.csv", "--vectors", "turned.parquet", "--rows", "r.csv"
    )
    found = pd.read_csv("r.csv")
    assert "600 of the queries got under 10 rows" in err and len(found) == 1800
    assert found["score"][0] == pytest.approx(np.linalg.norm(X[:3] - X[1000], axis=1).min())


def test_certifying_it_and_refusals(run, index):
    line = "certify d.parquet --queries split=query --index i.nice --require recall>=0.85"
    assert run(*line.split())[0] == 0
    assert "also an input" in refusal(run, "search", "i.nice", "d.parquet", "--json", "i.nice")
    index.certificate.save("c.json")
    assert "is no index" in refusal(run, "search", "c.json", "d.parquet")
    status, _, err = run(
        *["index", "d.parquet", "--queries", "split=query", "--max-bytes", "34", "-o", "j.nice"]
    )
    assert status == 1 and "raise max_bytes" in err


def test_hashes_keep_their_digits(run):
    ids = np.arange(1000, dtype=np.uint64) + np.uint64(2**63 - 500)
    (index := niceness.build_index(X[:1000], recall=0.8, queries=X[1000:], ids=ids)).save("i.nice")
    np.save("q.npy", X[:1000])
    lines = run("search", "i.nice", "q.npy")[1].splitlines()[1::10]
    assert [int(line.split("\t")[2]) for line in lines] == index.search(X[:1000])[0][:, 0].tolist()
