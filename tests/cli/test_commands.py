"""Every command with its flags, and the keys of the JSON that it writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.datasets import load_digits

DIGITS, LABELS = load_digits(return_X_y=True)
SCORE, CURVE = "value low high", "radius value low high"


@pytest.fixture(autouse=True)
def files(tmp_path):
    X, y = DIGITS[:300], LABELS[:300]
    np.savez(tmp_path / "d.npz", X=X, Z=X[:, 20:30], y=y, name=np.arange(300) + 7)
    np.savez(tmp_path / "q.npz", X=DIGITS[300:600], truth=LABELS[300:600])


def done(run, line):
    status, out, err = run(*line.split())
    assert status == 0, err
    return out


def refused(run, line):
    """Return our own message. A flag that does not exist has the same status, and another text."""
    status, _, err = run(*line.split())
    assert status == 2 and "niceness: error: " in err, err
    return err


def has(document, keys):
    return set(keys.split()) <= set(document)


def test_audit(run):
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        there = f"--k 3 --scheduler {cluster.scheduler_address}"
        done(run, f"audit d.npz:X --reduce int8 --scores recall {there}")
        done(run, f"shrink d.npz:X --recall 0.8 --codecs float16 -o plan.npz {there}")
    out = done(
        run,
        "audit d.npz:X --labels y --id name --reduce pca:2 --reduced Z --metric euclidean -k 5 "
        "--reduced-metric euclidean --factors 1.5 --radii 5,10 --scale 1 --standardize "
        "--extra lcmc --sample 100 --confidence-level 0.9 --seed 1 --require recall>=0.1 "
        "--rows rows.csv --json - --html page.html",
    )
    document = json.loads(out)
    assert (document["format"], document["kind"]) == (1, "comparison")
    entry = document["audits"][0]
    settings = "name n_rows k scale standardized sample confidence_level"
    assert [entry[key] for key in settings.split()] == ["pca:2", 300, 5, 1, True, 100, 0.9]
    assert has(entry, "undefined approximate notes identical_conflicts rows row_types positions")
    assert has(entry["scores"], "recall trustworthiness continuity lcmc shrunk stretched")
    assert has(entry["scores"], "contraction expansion distortion stress pearson")
    assert all(has(score, SCORE) for score in entry["scores"].values())
    curves = [entry["shrunk"]["2"], entry["stretched"]["1.5"], entry["transfer_bound"]]
    for space in (entry["original"], entry["reduced"]):
        assert has(space, "metric dimensions bytes_per_vector")
        assert has(space["scores"], "nn_error knn_error neighborhood_hit")
        assert has(space["scores"], "bayes_error_low bayes_error_high")
        curves += [space["pl_conditional"], space["pl_unary"]]
    assert all(has(curve, CURVE) for curve in [*curves, entry["pca_bound"]])
    assert has(entry["shepard"], "original_edges reduced_edges counts")
    assert has(entry["confusions"][0], "first second n_rows")
    rows = pd.read_csv("rows.csv")
    assert has(rows, "row id recall trustworthiness continuity lcmc label label_conflict")
    assert has(rows, "suggested_label nearest_other_row reduction")
    assert Path("page.html").exists()


@pytest.mark.parametrize("output", ["-o", "--output"])
def test_shrink_and_apply(run, output):
    out = done(
        run,
        f"shrink d.npz:X {output} plan.npz --recall 0.8 --accuracy-loss 0.2 --labels y --id name "
        "--queries q.npz:X --query-labels truth --metric cosine -k 5 --rescore 9 --seed 1 "
        "--codecs native:16B --confidence-level 0.9 --json - --html page.html",
    )
    plan = json.loads(out)
    settings = "format kind spec family metric dimensions bytes_per_vector"
    expected = [1, "plan", "native:16B", "native", "cosine", 64, 16]
    assert [plan[key] for key in settings.split()] == expected
    assert has(plan, "model_bytes fingerprint")
    certificate, tried = plan["certificate"], plan["frontier"][-1]
    terms = "confidence_level n_queries database_rows k rescore covers notes"
    assert [certificate[key] for key in terms.split()] == [
        *(0.9, 240, 300, 5, 9, "the given queries", [])
    ]
    assert all(has(certificate["scores"][name], SCORE) for name in ("recall", "accuracy_loss"))
    assert "recall" not in certificate and certificate["targets"]["recall"] == 0.8
    assert certificate["worst_recall"] <= tried["scores"]["recall"]
    assert has(tried, "family spec bytes_per_vector model_bytes stage n_queries database_rows")
    assert tried["passed"] is True
    done(run, f"apply plan.npz d.npz:X {output} codes.npy --labels y --id name")
    assert np.load("codes.npy").shape == (300, 16)
    assert "plan.npz" in done(run, "audit d.npz:X --plan plan.npz --jobs 1")
    out = done(run, "audit d.npz:X --labels y --unlabelled 0 --json -")
    assert json.loads(out)["audits"][0]["n_unlabelled"] == (LABELS[:300] == 0).sum()


def test_reproduce(run):
    X, y = DIGITS[LABELS < 2], LABELS[LABELS < 2]
    np.savez("har.npz", X_train=X[:99], y_train=y[:99], X_test=X[99:], y_test=y[99:])
    out = done(run, "reproduce --data . --only har --quick --figures f --json - --html page.html")
    document = json.loads(out)
    assert (document["format"], document["notes"]) == (1, [])
    assert has(document["table"][0], "set classifier input accuracy thesis")
    assert has(document["curves"][0], "set dimensions pca_dimensions radius shrunk")
    assert has(document["curves"][0], "pl_conditional pl_unary")
    assert all(Path(f"f/figure-7.{n}.png").exists() for n in (1, 2, 3))


def test_the_rest(run):
    assert done(run, "--version")[0].isdigit()
    assert "audit" in done(run, "-h") and "--reduce" in done(run, "audit --help")
    assert run("audit", "d.npz:X", "--reduce", "pca:1", "--require", "recall>0.9")[0] == 1
    assert "missing.npy" in refused(run, "audit missing.npy --reduce pca:1")


def test_certify_tune_and_recipe(run):
    np.save("allowed.npy", np.arange(7, 200))
    np.save("found.npy", np.tile(np.arange(10), (300, 1)))
    Path("qrels").write_text(
        "".join(f"{n} 0 {row} 1\n" for n in range(300) for row in range(7, 99))
    )
    asked = "d.npz:X --queries q.npz:X --id name --qrels qrels"
    done(
        run,
        f"shrink {asked} --max-bytes 64 --ndcg-loss 0.5 --margin 0.01 --store faiss -o plan.npz",
    )
    assert "faiss" in done(run, "recipe plan.npz")
    out = done(
        run,
        f"certify {asked} --plan plan.npz --allowed allowed.npy --effort 30 "
        "--require recall>=0.5 --json -",
    )
    document = json.loads(out)
    assert (document["format"], document["kind"], document["verdict"]) == (1, "certificate", "met")
    found = document["certificate"]
    assert has(found["scores"]["recall"], SCORE) and has(found["poor_share"], SCORE)
    assert has(found, "search metric filter worst_queries n_queries notes") and has(
        document, "queries_needed"
    )
    document = json.loads(
        done(run, f"tune {asked} --plan plan.npz --recall 0.1 --efforts 10,20 --json -")
    )
    assert (document["kind"], document["effort"], document["settings"]) == (
        "tuning",
        10,
        {"rescore": 10},
    )
    assert has(
        document["frontier"][0], "effort settings scores seconds_per_query stage n_queries passed"
    )
    line = "certify d.npz:X --queries q.npz:X --found found.npy --require recall>=0.5"
    assert run(*line.split())[0] == 1
    assert "cannot read d.npz as an index" in refused(run, "certify d.npz:X --index d.npz")
    line = "certify . --table t --column v --where x --refine-factor 2"
    assert "has no LanceDB table 't'" in refused(run, line)


def test_index_and_search(run):
    out = done(
        run,
        "index d.npz:X --output i.nice --recall 0.8 --queries q.npz:X --metric euclidean -k 5 "
        "--labels y --max-bytes 300 --rescore 8 --confidence-level 0.9 --seed 1 --json - --id name "
        "--html i.html --jobs 1",
    )
    assert has(json.loads(out), "certificate n_rows effort bytes_per_vector")
    out = done(
        run,
        "search i.nice q.npz:X --k 5 --only truth=3 --labels truth --allowed d.npz:name "
        "--rows r.csv --json - --no-rescore --jobs 1",
    )
    assert has(json.loads(out), "metric queries ids scores")
    assert pd.read_csv("r.csv").columns.tolist() == ["query", "rank", "id", "score"]
    assert (
        done(run, "search i.nice d.npz:X --id name --vectors d.npz:X").splitlines()[1]
        == "7\t1\t7\t0.0"
    )


def test_explaining(run):
    entry = json.loads(done(run, "audit d.npz:X --labels y --reduce pca:4 --explain --json -"))[
        "audits"
    ][0]
    assert has(entry, "verdict findings baselines by_label rnx source") and entry["rnx"]
    assert not json.loads(done(run, "audit d.npz:X --reduce pca:2 --no-explain --json -"))[
        "audits"
    ][0]["rnx"]


def test_check(run):
    X, y, rows = np.vstack([DIGITS[:290], DIGITS[:10]]), LABELS[:300], np.arange(300)
    texts = [f"<b>={row}</b>" for row in rows]
    table = {"v": list(X), "y": y, "part": np.where(rows < 200, "train", "test"), "g": rows % 3}
    pd.DataFrame(table | {"text": texts, "name": rows + 7}).to_parquet("t.parquet")
    np.save("p.npy", np.full((300, 10), 0.1))
    line = (
        "check t.parquet --labels y --split part --groups g --show text --id name --metric "
        "euclidean -k 5 "
        "--twin-threshold 1 --pred-probs p.npy --unlabelled none --confidence-level 0.9 --seed 1 "
        "--jobs 1 --rows r.csv --html c.html --json - --require leaked<="
    )
    document = json.loads(done(run, line + "0.1"))
    assert document["scores"]["leaked"]["value"] == 0.1 and has(
        document, "format kind verdict checks"
    )
    assert has(document["checks"][0], "scores findings by_label twin_threshold notes pl_unary")
    assert run(*(line + "0.01").split())[0] == 1 and pd.read_csv("r.csv")["leaked"].sum() == 10
    page = Path("c.html").read_text()
    assert r"\u003cb\u003e=290" in page and "<b>=290" not in page and "Requirement not met" in page
    assert has(
        json.loads(done(run, "check d.npz:X --labels y --embedding Z --standardize --json -")),
        "gaps",
    )
    assert "nn_error_ungrouped" in done(run, "audit t.parquet --labels y --groups g")
