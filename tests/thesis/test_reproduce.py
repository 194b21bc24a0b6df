import json

import numpy as np
import pytest
from sklearn import datasets


@pytest.fixture
def blobs():
    return datasets.make_blobs(4000, 6, centers=2, random_state=0)


def test_table_and_figures_from_a_folder(run, blobs, tmp_path):
    X, y = blobs
    np.savez("har.npz", X_train=X[:300], y_train=y[:300], X_test=X[300:], y_test=1 - y[300:])
    status, out, _ = run(
        "reproduce", "--data", ".", "--only", "HAR", "--figures", "f", "--json", "j"
    )
    table = json.loads((tmp_path / "j").read_text())["table"]
    assert status == 0
    assert "0.00 (87.85)" in out
    assert len({(cell["classifier"], cell["input"]) for cell in table}) == 8
    assert table[0] == {
        "set": "har",
        "classifier": "nn",
        "input": "original",
        "accuracy": 0,
        "thesis": 87.85,
    }
    assert len(list((tmp_path / "f").glob("figure-7.?.png"))) == 3


def test_without_a_folder_sets_come_from_openml(run, blobs, monkeypatch):
    monkeypatch.setattr(datasets, "fetch_openml", lambda data_id, **_: {44: blobs}[data_id])
    _, out, _ = run("reproduce", "--only", "spambase", "--json", "-")
    assert {cell["accuracy"] for cell in json.loads(out)["table"]} == {100}


def test_a_failed_download_and_a_missing_file_name_the_remedy(run, monkeypatch):
    def offline(**_):
        raise OSError("no route")

    monkeypatch.setattr(datasets, "fetch_openml", offline)
    for arguments in ([], ["--data", "."]):
        status, _, err = run("reproduce", *arguments)
        assert status == 2
        assert "--data" in err


def test_isolets_nearest_neighbour_matches_the_thesis(run, shared):
    _, out, _ = run("reproduce", "--data", shared, "--only", "isolet", "--json", "-")
    table = json.loads(out)["table"]
    assert table[0]["accuracy"] == pytest.approx(88.582, abs=1e-3)
    assert all(abs(cell["accuracy"] - cell["thesis"]) < 1 for cell in table)
