"""A map's origin and unit change no score, and verdicts are right where the answer is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import niceness
from niceness.report.audit_summary import leading_findings
from tests import zoo

X, LABELS = zoo.clusters(np.random.default_rng(0), 240, 40, 4, separation=1)
X = X.astype(float) + 3
MAP = np.tanh(PCA(2).fit_transform(X) / 6)


def values(scores):
    return {name: score.value for name, score in scores.items()}


@settings(max_examples=8)
@given(
    st.sampled_from(["euclidean", "cosine", "dot", "cityblock"]),
    st.sampled_from([1e-3, 0.7, 250]),
    st.floats(-50, 50),
)
def test_moving_or_resizing_a_map_changes_no_score(metric, unit, offset):
    plain, moved = (
        niceness.audit(X, points, labels=LABELS, metric=metric)
        for points in (MAP, unit * (MAP + offset))
    )
    assert values(moved.scores) == pytest.approx(values(plain.scores), rel=1e-4)
    assert moved.verdict == plain.verdict and moved.reduced.metric == "euclidean"
    if metric != "dot":
        first, second = (
            niceness.pair_profile(X, points, metric=metric, pairs=2000)
            for points in (MAP, unit * (MAP + offset))
        )
        assert first.scores == second.scores and first.scale == pytest.approx(unit * second.scale)


@pytest.mark.parametrize("reduction", [PCA(2), "pca:2", "pca:12"], ids=str)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_pca_scores_as_its_baseline(reduction, metric):
    result = niceness.audit(X, reduction, metric=metric, explain=True)
    baseline = values(result.baselines["pca"])
    assert {name: result.scores[name].value for name in baseline} == pytest.approx(baseline, 1e-4)
    assert "stress" in baseline
    if metric == "euclidean":
        assert (result.scale == 1) == isinstance(reduction, str)


@pytest.mark.parametrize("width", [40, 600])
def test_only_a_reduction_with_its_own_unit_is_rescaled(rng, width):
    rows = rng.normal(size=(240, width)) * np.linspace(0.5, 1, width)
    components, axes = PCA(6).fit_transform(rows), np.linalg.qr(rng.normal(size=(width, 6)))[0]
    for projection in (components, components.round(1), rows[:, :6], rows @ axes, "truncate:2"):
        assert niceness.audit(rows, projection, explain=False).scale == 1
    for other in (components / 100, components * 100, np.tanh(components) / 30):
        result = niceness.audit(rows, other)
        assert result.scale == niceness.audit(rows, other, scale="fit").scale != 1
        assert f"multiplied by {result.scale:.4g}" in result.notes[0]


@pytest.mark.parametrize(("width", "labels"), [(2, None), (8, None), (2, np.arange(300) % 4)])
def test_a_shared_outlier_does_not_make_noise_a_good_guide(rng, width, labels):
    rows, noise = rng.normal(size=(300, 20)), rng.normal(size=(300, width))
    rows[0], noise[0] = 1e4, 1e4
    result = niceness.audit(rows, noise, labels=labels)
    assert result.scores["pearson"] > 0.99
    assert "reading distances" in result.verdict.split("not fit for")[1].split(".")[0]
    assert "not fit" not in niceness.audit(rows, rows + 0.01 * rng.normal(size=rows.shape)).verdict


def test_a_rare_label_that_is_laid_on_another_is_found_from_a_sample(rng):
    labels = np.where(np.arange(12_000) < 60, 3, np.arange(12_000) % 3)
    faithful = 20 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[labels] + rng.normal(
        size=(12_000, 2)
    )
    merged = faithful - 20 * (labels == 3)[:, None]
    result = niceness.audit(faithful, merged, labels=labels, sample=100)
    assert ("merged", (0, 3)) in [(finding.kind, finding.labels) for finding in result.findings]
    assert "good for seeing groups" not in result.verdict and len(result.rows["row"]) == 100
    assert result.by_label["error_after"][3] > 0.8 and result.by_label["error_before"][3] == 0
    clean = niceness.audit(faithful, faithful, labels=labels, sample=100)
    assert "good for seeing groups" in clean.verdict and not clean.findings
    plain = niceness.audit(faithful[:3000], merged[:3000], labels=labels[:3000], explain=False)
    assert "Rows labelled 3 lose most neighbours" in plain.verdict


def test_unlabelled_groups_that_are_laid_on_each_other_are_found(rng):
    blobs = np.arange(600) % 4
    rows = 30 * np.eye(4)[blobs] + rng.normal(size=(600, 4))
    points = 30 * np.array([[0, 0], [0, 1], [1, 0], [1, 0]])[blobs] + rows[:, :2] % 3
    result = niceness.audit(rows, points, labels=np.where(blobs < 2, blobs, None))
    assert "merged" in [finding.kind for finding in result.findings]
    assert "good for seeing groups" not in result.verdict


def test_a_random_map_of_a_dozen_rows_is_not_trusted(rng):
    verdict = niceness.audit(rng.normal(size=(12, 9)), rng.normal(size=(12, 2))).verdict
    assert "good for" not in verdict


def test_many_merges_leave_room_for_a_split(rng):
    labels = np.append(np.arange(900) % 6, [6] * 60)
    rows = 30 * np.eye(7)[labels] + rng.normal(size=(960, 7))
    points = rng.normal(size=(960, 2))
    points[900:] += np.where(np.arange(60) % 2, 60, -60)[:, None]
    result = niceness.audit(rows, points, labels=labels)
    assert [finding.kind for finding in result.findings[:15]] == ["merged"] * 15
    assert "split" in [finding.kind for finding in leading_findings(result, 2)]
    assert "6 is torn into 2 islands" in " ".join(str(result).split())


@pytest.mark.parametrize("name", zoo.KINDS)
def test_a_faithful_map_raises_nothing_and_a_shuffled_one_is_unfit(name, rng):
    rows = zoo.KINDS[name][0](rng, 400, 1)[0][:, :2].astype(float)
    faithful = niceness.audit(rows, 100 * rows[:, ::-1] + 5)
    assert not faithful.findings and "not fit" not in faithful.verdict
    assert "rough" not in faithful.verdict and faithful.scores["stress"] < 1e-4
    assert "good for" not in niceness.audit(rows, rng.permutation(rows)).verdict
