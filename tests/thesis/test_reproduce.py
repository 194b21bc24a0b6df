import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets

from tests import reference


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


def test_the_uncentred_reading_is_algorithm_1_as_printed(run, rng):
    X = rng.normal(size=(400, 4)) * [9, 1, 1, 1]
    X[0], y = [-99, -99, -99, -99], (X[:, 1] > 0).astype(int)
    np.savez("har.npz", X_train=X[:300], y_train=y[:300], X_test=X[300:], y_test=y[300:])
    _, out, _ = run("reproduce", "--data", ".", "--only", "har", "--json", "j")
    (found,) = json.loads(Path("j").read_text())["uncentred"]
    scaled = (X[:300] - X[:300].min(axis=0)) / np.ptp(X[:300], axis=0)
    values, axes = np.linalg.eigh(scaled.T @ scaled)
    D, E = reference.distances(scaled), reference.distances(scaled @ axes[:, -1:])
    assert values[-1] / values.sum() > 0.98 and found["pca_dimensions"] == 1
    assert found["shrunk"][-1] == pytest.approx(reference.shrunk(D, E, 2, [np.inf])[0])
    assert found["accuracy"]["nn"] < 70 and "cannot both" in " ".join(out.split())
