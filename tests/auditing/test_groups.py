"""With `groups`, no verdict rewards a reduction for leaving the groups apart."""

import json

import numpy as np
import pytest

import niceness
from tests import reference

WITHIN = "recall_within_groups"


@pytest.fixture(scope="module")
def batches():
    """Three labels in two batches, shifted so that each label lies next to another's."""
    rng = np.random.default_rng(0)
    labels, groups = np.arange(300) % 3, np.arange(300) // 150
    mixed = rng.normal(size=(300, 6))
    mixed[:, 0] += 12 * labels
    apart = mixed.copy()
    apart[:, :2] += np.outer(groups, [12, 40])
    return apart, mixed, labels, groups


def slow_recall(X, Z, groups, k):
    recalls = []
    for group in np.unique(groups):
        if (size := np.sum(own := groups == group)) > 10:
            lists = [reference.distances(V[own]).argsort(axis=1) for V in (X, Z)]
            count = min(k, (size - 1) // 10)
            pairs = zip(*(near[:, 1 : count + 1] for near in lists), strict=True)
            recalls += [len(set(before) & set(after)) / count for before, after in pairs]
    return np.mean(recalls)


@pytest.mark.parametrize("width", [2, 4])
def test_recall_within_groups_matches_its_definition(rng, width):
    X = rng.normal(size=(300, 6))
    groups = rng.permutation(np.repeat(np.arange(5), [1, 10, 11, 58, 220]))
    score = niceness.audit(X, X[:, :width], groups=groups, explain=False).scores[WITHIN]
    assert score.low == score.high == pytest.approx(slow_recall(X, X[:, :width], groups, 10))


def test_its_interval_covers_the_exact_value(rng):
    X, groups = rng.normal(size=(400, 6)), np.r_[np.arange(40), np.repeat([40, 41], [60, 300])]
    truth, options = slow_recall(X, X[:, :4], groups, 10), {"groups": groups, "scores": [WITHIN]}
    scores = [
        niceness.audit(X, X[:, :4], sample=100, random_state=seed, **options).scores[WITHIN]
        for seed in range(40)
    ]
    assert sum(score.low <= truth <= score.high for score in scores) >= 37
    assert all(0 < score.high - score.low < 0.25 for score in scores)


def test_groups_that_are_all_tiny_leave_it_undefined(batches):
    apart, mixed, labels, _ = batches
    result = niceness.audit(apart, mixed, labels=labels, groups=np.arange(300) // 10)
    assert result.undefined[WITHIN] == "no group has more than 10 rows"
    assert result.verdict.startswith("In reduced, the label error across groups is 0%")


def test_the_reduction_that_mixes_the_batches_comes_first(batches, tmp_path):
    apart, mixed, labels, groups = batches
    both = {"unchanged": apart, "mixed": mixed}
    results = niceness.compare(apart, both, labels=labels, groups=groups, explain=True)
    assert results["mixed"].scores["recall"] < 0.6
    assert results["mixed"].scores[WITHIN].value == 1
    assert results.verdict.startswith("mixed is best for telling labels apart across groups.")
    assert results.verdict.count("best") == 1
    assert not results["mixed"].findings
    assert "mixed is good for trusting neighbours within a group" in results["mixed"].verdict
    text = results.summary()
    assert text.index("\nmixed  ") < text.index("\nunchanged  ")
    assert len(text.splitlines()) <= 30
    results.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index(">mixed</h2>") < page.index(">unchanged</h2>")
    assert 'class="mark poor"' not in page
    assert list(results) == ["unchanged", "mixed"]


def test_without_labels_none_is_best_and_merged_batches_are_no_finding(batches, tmp_path):
    apart, mixed, _, groups = batches
    both = {"unchanged": apart, "mixed": mixed}
    assert "merges" in niceness.compare(apart, both, explain=True)["mixed"].verdict
    results = niceness.compare(apart, both, groups=groups, explain=True)
    assert "no reduction is called best" in results.verdict
    assert "is best" not in results.verdict
    assert not results["mixed"].findings
    results.save(tmp_path / "saved.json")
    assert niceness.load(tmp_path / "saved.json").verdict == results.verdict


def test_a_map_that_merges_labels_is_still_told_so(batches):
    _, mixed, labels, groups = batches
    verdict = niceness.audit(mixed, mixed[:, 1:3], labels=labels, groups=groups).verdict
    assert "against 0% in the original" in verdict
    assert "not fit for trusting neighbours within a group" in verdict
    assert "merges 3 pairs of labels" in verdict


def test_an_older_file_with_groups_gets_the_same_winner(batches, tmp_path):
    apart, mixed, labels, groups = batches
    path = tmp_path / "saved.json"
    both = {"unchanged": apart, "mixed": mixed}
    niceness.compare(apart, both, labels=labels, groups=groups).save(path)
    document = json.loads(path.read_text())
    del document["checksum"]
    for entry in document["audits"]:
        del entry["has_groups"], entry["scores"][WITHIN]
    path.write_text(json.dumps(document))
    loaded = niceness.load(path)
    assert loaded.verdict.startswith("mixed is best for telling labels apart across groups.")
    assert "nn_error" in loaded.summary()


def test_the_command_offers_no_gate_on_plain_recall(batches, run):
    apart, _, labels, groups = batches
    np.savez("cells.npz", X=apart, y=labels, batch=groups)
    command = "audit cells.npz:X --reduce pca:6 --labels y --groups batch"
    status, out, _ = run(*command.split())
    assert status == 0
    assert "In pca:6, the label error across groups is" in out
    assert "--require" not in out


def test_harmony_beats_centring_each_batch_of_real_cells(shared):
    cells = np.load(shared / "cell_lines.npz")
    X, groups = cells["X_pca"], cells["batch"]
    means = {group: X[groups == group].mean(axis=0) for group in np.unique(groups)}
    both = {"centred": X - [means[group] for group in groups], "harmony": cells["X_harmony"]}
    results = niceness.compare(X, both, labels=cells["cell_type"], groups=groups)
    assert results["centred"].scores["recall"] > results["harmony"].scores["recall"]
    assert results.verdict.startswith("harmony is best")
    assert "74.6% in centred" in results.verdict
    assert "centred is best" not in results.verdict


def test_no_reduction_is_best_where_each_group_has_its_own_labels(digits):
    X, y = digits
    verdict = niceness.compare(X, ["pca:2", "pca:20"], labels=y, groups=y).verdict
    assert "No row finds its label in another group" in verdict and "level" not in verdict
