"""Asking for only some scores."""

import json

import numpy as np
import pytest

import niceness
from niceness.engine.passes.tiles import Runner
from niceness.measures.catalog import EXTRAS, SCORES

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 10))
Z, y = X[:, :4], (X[:, 0] > 0).astype(int) + (X[:, 5] > 1)
Z_TIED = np.sign(Z)


def every_score(result):
    spaces = {"original.": result.original, "reduced.": result.reduced, "": result}
    return {role + n: s.value for role, part in spaces.items() for n, s in part.scores.items()}


@pytest.mark.parametrize("reduced", [Z, Z_TIED], ids=["plain", "tied"])
def test_whatever_comes_back_equals_the_whole_audit(reduced):
    whole = niceness.audit(X, reduced, labels=y, extra=list(EXTRAS), explain=True)
    expected = every_score(whole)
    for name, score in SCORES.items():
        if name in ("nn_error_ungrouped", "recall_within_groups"):  # which are for `groups`
            continue
        result = niceness.audit(X, reduced, labels=y, scores=[name])
        found = every_score(result)
        assert {"recall", "reduced." * score.per_space + name} <= set(found)
        assert found == pytest.approx({n: expected[n] for n in found}, rel=1e-6), name
        for column in set(result.rows) - {"label", "group"}:
            assert result.rows[column] == pytest.approx(whole.rows[column]), (name, column)


@pytest.mark.parametrize(
    ("name", "reductions"),
    [
        ("recall", "Shortlist Shortlist"),
        ("trustworthiness", "Shortlist Shortlist RankCount"),
        ("continuity", "Shortlist Shortlist RankCount"),
        ("stress", "Shortlist Shortlist PairHistogram"),
    ],
)
def test_no_other_work_is_done(monkeypatch, name, reductions):
    done, sweep = [], Runner.sweep

    def watched(self, given, *rest):
        done.extend(type(reduction).__name__ for reduction in given)
        return sweep(self, given, *rest)

    monkeypatch.setattr(Runner, "sweep", watched)
    niceness.audit(X, Z, labels=y, scores=name)
    assert done == reductions.split()


@pytest.mark.parametrize("name", ["recall", "stress", "nn_error"])
@pytest.mark.parametrize("sample", [None, 50])
def test_a_partial_result_shows_and_saves(tmp_path, name, sample):
    result = niceness.compare(X, {"four": Z, "two": X[:, :2]}, labels=y, scores=name, sample=sample)
    result.save(tmp_path / "audit.json")
    loaded = niceness.load(tmp_path / "audit.json")
    assert str(loaded) == str(result) and "recall" in str(result["two"])
    result.to_html(tmp_path / "page.html")
    assert "recall" in (tmp_path / "page.html").read_text()
    assert len(result["two"].to_frame()) == (sample or len(X))


def test_a_curve_that_was_not_measured_says_why():
    with pytest.raises(niceness.InputError, match="scores"):
        niceness.audit(X, Z, scores="recall").shrunk(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": []}, "scores is empty"),
        ({"scores": "recal"}, "recall"),
        ({"scores": "nn_error"}, "labels"),
        ({"scores": "rnx_auc", "explain": False}, "leave explain out"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(niceness.InputError, match=message):
        niceness.audit(X, Z, **options)


def test_the_command_adds_the_scores_that_it_must_check(run):
    np.save("x.npy", X)
    line = "audit x.npy --reduce pca:2 --scores recall --require stress<=0.01 --json -"
    status, out, _ = run(*line.split())
    scores = json.loads(out)["audits"][0]["scores"]
    assert status == 1 and "stress" in scores and "continuity" not in scores
