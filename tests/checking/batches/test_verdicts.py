"""What a check of batches says, and how it ranks embeddings."""

import anndata
import numpy as np
import pandas as pd
import pytest

import niceness
from tests import integrations

pytestmark = pytest.mark.filterwarnings("ignore:With only")


def unmixed(result):
    table = result.by_batch
    labels = table.get("label", np.zeros(len(table["batch"]), int))
    return {*zip(labels[table["unmixed"]].tolist(), table["batch"][table["unmixed"]], strict=True)}


@pytest.mark.parametrize(("n_rows", "n_batches"), [(40, 2), (300, 3), (600, 25), (1500, 4)])
def test_a_clean_mix_has_no_finding(n_rows, n_batches):
    for rng in map(np.random.default_rng, range(5)):
        X, labels, batches = integrations.cells(rng, n_rows, 3, n_batches)
        result = niceness.check(X, labels, batch=batches)
        assert not result.findings and "not mixed" not in result.verdict


@pytest.mark.parametrize("seed", range(5))
def test_planted_faults_are_named_and_nothing_else(seed):
    X, labels, batches = integrations.cells(rng := np.random.default_rng(seed), 900, 4, 4)
    moved, label, batch = integrations.left_apart(rng, X, labels, batches)
    result = niceness.check(moved, labels, batch=batches)
    assert unmixed(result) == {(label, str(batch))}
    (finding,) = result.findings
    assert f"label '{label}', batch '{batch}' is not mixed" in finding.text
    assert finding.rows.tolist() == np.flatnonzero((labels == label) & (batches == batch)).tolist()
    moved, pair = integrations.merged(rng, X, labels)
    result = niceness.check(moved, labels, batch=batches)
    assert [(f.kind, set(f.labels)) for f in result.findings] == [("merged", pair)]
    assert "merged" in result.verdict


@pytest.mark.parametrize("sizes", [(300, 300, 6), (20, 20, 600), (40,) * 10])
def test_only_the_batch_that_lies_apart_is_named(rng, sizes):
    batches = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(batches), 5)) + 9 * (batches == len(sizes) - 1)[:, None]
    assert unmixed(niceness.check(X, batch=batches)) == {(0, str(len(sizes) - 1))}


def test_two_sets_of_batches_that_never_meet_are_not_mixed(rng):
    batches = np.arange(800) % 16
    named = unmixed(
        niceness.check(rng.normal(size=(800, 5)) + 9 * (batches < 8)[:, None], batch=batches)
    )
    assert {int(batch) for _, batch in named} in ({*range(8)}, {*range(8, 16)})


def test_a_label_of_one_batch_is_no_failure(rng):
    X, labels, batches = integrations.cells(rng)
    result = niceness.check(X, labels, batch=np.where(labels == 2, 0, batches))
    assert not result.findings and "'2' is in one batch only" in result.verdict
    assert result.scores["mixing"] > 0.9 and np.isnan(result.by_label["mixing"][2])
    confounded = niceness.check({"a": X, "b": -X}, labels, batch=labels)
    assert (
        "cannot be ranked" in confounded.verdict and "cannot be judged" in confounded["a"].verdict
    )


def test_identical_rows_are_mixed_although_the_file_is_sorted_by_batch(rng):
    _, labels, batches = integrations.cells(rng)
    assert not niceness.check(np.eye(3)[labels], labels, batch=batches).findings


def test_a_rare_label_is_merged_only_with_the_one_that_it_lies_in(rng):
    labels = np.repeat([0, 1, 2], [400, 400, 12])
    X = rng.normal(size=(812, 4)) + 1.3 * (labels == 1)[:, None]
    found = niceness.check(X, labels, batch=np.arange(812) % 2).findings
    assert [finding.labels for finding in found] == [(2, 0)]


def test_a_label_that_is_merged_in_one_batch_is_named(rng):
    X, labels, batches = integrations.cells(rng, 1500, 4, 5)
    X[(labels == 1) & (batches == 2)] += X[labels == 0].mean(axis=0) - X[labels == 1].mean(axis=0)
    result = niceness.check(X, labels, batch=batches)
    assert [(f.kind, f.labels) for f in result.findings] == [
        ("merged_in_batch", (1, 0)),
        ("unmixed", (1,)),
    ]
    assert "In batch '2'" in result.findings[0].text and "stay apart" not in result.verdict


def test_the_verdict_names_what_it_could_not_judge_and_what_the_mean_hides(rng):
    X, labels, batches = integrations.cells(rng, 2000, 8, 3)
    X[(labels == 0) & (batches == 0) & (rng.random(2000) < 0.5)] += 20
    labels = np.where(batches == 2, np.nan, labels)
    labels[:3] = 9
    verdict = niceness.check(X, labels, batch=batches).verdict
    assert "mostly mixed" in verdict and "in the label '0'" in verdict
    assert "Batch '2' is not judged" in verdict and "not judged at all: '9'" in verdict


def test_repeated_rows_count_once(rng):
    X, labels, batches = integrations.cells(rng, 300)
    once = niceness.check(X, labels, batch=batches)
    repeated = niceness.check(X.repeat(4, axis=0), labels.repeat(4), batch=batches.repeat(4))
    assert not repeated.findings and "900 rows only repeated" in repeated.notes[0]
    assert repeated.rows["ilisi"] == pytest.approx(once.rows["ilisi"].repeat(4))


def assert_degraded_copies_rank_below(rng, X, labels, batches):
    copies = integrations.degraded_copies(rng, X, labels)
    results = niceness.check(copies | {"source": X}, labels, batch=batches)
    assert [name for name, rank in results.ranks.items() if rank == 1] == ["source"]
    assert len(str(niceness.BatchComparison(list(results.values())[:3])).splitlines()) <= 30


@pytest.mark.parametrize("effect", [0, 1])
def test_noisy_and_collapsed_copies_rank_below_their_source(rng, effect):
    assert_degraded_copies_rank_below(rng, *integrations.cells(rng, 600, effect=effect))


def test_so_they_do_on_real_data(rng, shared):
    pca, _, labels, batches = integrations.cell_lines(shared)
    assert_degraded_copies_rank_below(rng, pca[::2], labels[::2], batches[::2])
    assert_degraded_copies_rank_below(rng, *(part[::10] for part in integrations.gas(shared)))


def test_a_correction_ranks_first_even_if_it_adds_some_noise(rng):
    X, labels, batches = integrations.cells(rng)
    apart, corrected = X + 1.5 * np.eye(10)[batches] * 3, X + 0.5 * rng.normal(size=X.shape)
    results = niceness.check({"apart": apart, "corrected": corrected}, labels, batch=batches)
    assert results.ranks == {"corrected": 1, "apart": 2} and results.ranking == list(results)


def test_no_true_correction_is_taken_for_noise_or_a_collapse(rng):
    X, labels, batches = integrations.cells(rng, 900, 3, 2)
    centres = np.array([X[labels == label].mean(axis=0) for label in range(3)])[labels]
    shifted = X + 2 * rng.normal(size=(2, 10))[batches]
    stretched = centres + (X - centres) * np.where((np.arange(10) < 5) == batches[:, None], 1, 0.2)
    unrelated = centres + rng.normal(size=X.shape)
    for raw, corrected in [(stretched, X), (shifted, X[:, :3]), (shifted, unrelated)]:
        results = niceness.check({"raw": raw, "corrected": corrected}, labels, batch=batches)
        assert results.ranks == {"corrected": 1, "raw": 2}


def test_equally_good_embeddings_are_tied():
    n_ties = 0
    for rng in map(np.random.default_rng, range(40)):
        X, labels, batches = integrations.cells(rng, 300, effect=0.7, separation=1)
        twins = {name: X + rng.normal(size=X.shape) for name in "ab"}
        n_ties += set(niceness.check(twins, labels, batch=batches).ranks.values()) == {1}
    assert n_ties >= 36


def test_without_labels_nothing_is_ranked(rng):
    X, _, batches = integrations.cells(rng, 200, effect=2)
    results = niceness.check({"data": X, "noise": rng.normal(size=X.shape)}, batch=batches)
    assert results.ranks == {"data": 1, "noise": 1} and "cannot be ranked" in str(results)
    assert set(results["data"].scores) == {"mixing", "ilisi", "kbet", "bras", "batch_variance"}


def test_keys_of_an_anndata_its_annotation_and_its_page(rng, tmp_path):
    X, labels, batches = integrations.cells(rng, 200)
    names = np.array(["<b>$x_$", "B", "T"])[labels]
    obs = pd.DataFrame({"type": names, "run": batches}, index=[f"c{row}" for row in range(200)])
    cells = anndata.AnnData(obs=obs, obsm={"good": X, "bad": X + 9 * batches[:, None]})
    results = niceness.check(cells, "type", batch="run", use_rep=["bad", "good"])
    assert results.ranking == ["good", "bad"]
    results.annotate(backwards := cells[::-1].copy())
    assert backwards.obs["bad_ilisi"].tolist() == results["bad"].rows["ilisi"][::-1].tolist()
    backwards.write_h5ad(tmp_path / "cells.h5ad")
    results.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Mixing by label and batch" in page and "Mixing against conservation" in page
    assert "0.00 not mixed" in page and "<b>$x" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch": np.zeros(1100)}, "same batch"),
        ({"batch": np.arange(1100)}, "1,100 different values"),
        ({"batch": np.arange(9)}, "9 rows"),
        ({"batch": [None, 1] * 550}, "batch"),
        ({"groups": np.arange(1100) % 3}, "no use for groups"),
        ({"metric": "cityblock"}, "euclidean or the cosine"),
        ({"use_rep": []}, "one or more"),
    ],
)
def test_bad_input_is_refused(rng, arguments, message):
    with pytest.raises(niceness.InputError, match=message):
        niceness.check(rng.normal(size=(1100, 2)), **{"batch": np.arange(1100) % 2} | arguments)


def test_the_command_ranks_and_gates(rng, run):
    X, labels, batches = integrations.cells(rng, 200)
    np.savez("d.npz", good=X, bad=X + 9 * batches[:, None], y=labels, run=batches)
    line = ["check", "d.npz:bad", "--labels", "y", "--batch", "run", "--require", "mixing>=0.8"]
    status, out, _ = run(*line, "--embedding", "good", "--json", "o.json")
    assert status == 1 and "not met by d.npz:bad" in out and "good ranks first" in out
    assert niceness.load("o.json").ranks == {"good": 1, "d.npz:bad": 2}
    assert "needs --batch" in run(*line[:4], *line[6:])[2]
