"""What earlier releases saved. `R`, or its first rows, is what audits and plans are of."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

import niceness

FIXTURES = Path(__file__).parents[1] / "fixtures"
R = load_digits().data[:300, 24:40]
ROWS = R[:20]
OUTPUTS = dict(np.load(FIXTURES / "pickled-outputs-1.npz"))

# scikit-learn warns of any estimator that another of its versions pickled.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")


def unpickled(name):
    return pickle.loads((FIXTURES / f"pickle-1-{name}.pkl").read_bytes())


def test_an_audit():
    saved = niceness.load(FIXTURES / "audit-1.json")
    assert saved.scores["recall"].value == pytest.approx(17 / 36)
    assert saved.scores["distortion"].value == np.inf
    assert saved.reduced.scores["neighborhood_hit"].value == pytest.approx(13 / 24)
    assert saved.rows["continuity"].mean() == pytest.approx(107 / 180)
    assert saved.shrunk(2).radius.tolist() == [0.5, 1.5, 5]
    assert "recall" in str(saved)


def test_an_audit_from_a_graph():
    saved = niceness.load(FIXTURES / "audit-1-graph.json")
    assert (saved.graph.recall.value, saved.graph.is_given, saved.graph.n_anchors) == (
        0.75,
        True,
        9,
    )
    assert saved.sample is None and len(saved.rows["recall"]) == 20
    assert "your neighbour graph" in str(saved)
    assert niceness.load(FIXTURES / "audit-1.json").graph is unpickled("audit").graph is None


def test_checks_of_batches():
    saved = niceness.load(FIXTURES / "batch-checks-1.json")
    assert saved.ranks == {"mixed": 1, "apart": 2}
    assert saved["apart"].scores["mixing"].value == 0
    assert [finding.kind for finding in saved["apart"].findings] == ["unmixed"] * 2
    assert saved["mixed"].rows["batch"][:3].tolist() == ["a", "b", "a"]
    assert "mixed ranks first" in str(saved)


def test_a_comparison_with_rows():
    saved = niceness.load(FIXTURES / "comparison-1.json")
    assert saved == unpickled("others")["comparison"]
    assert saved["pca:2"] == unpickled("audit")
    assert saved["int4"].rows["recall"].mean() == pytest.approx(29 / 30)
    assert (saved["int4"].rows["id"][29], saved["int4"].rows["label"][2]) == ("row 29", "c")
    assert saved["pca:2"].positions.shape == (30, 2)


@pytest.mark.parametrize("family", ["native", "faiss", "portable"])
def test_plans_and_their_codes(family):
    plan = niceness.load(FIXTURES / f"plan-1-{family}.npz")
    codes = plan.load_codes(FIXTURES / f"codes-1-{family}.npy")
    assert (plan.family, plan.certificate["recall"].low) == (family, 0.8)
    moved = plan.decode(codes) - np.load(FIXTURES / "decoded-1.npz")[family]
    # Faiss' rows were saved without the part of the mean that lies outside the PCA's axes.
    assert_allclose(moved - moved[0] * (family == "faiss"), 0, atol=1e-3)
    assert_allclose(moved[0], 0, atol=0.02)
    assert np.mean(plan.encode(ROWS) == codes) > 0.9
    assert_array_equal(plan.search(codes, ROWS, k=1).ravel(), np.arange(20))


def test_pickled_plans():
    plan = unpickled("plan")
    assert plan == niceness.load(FIXTURES / "plan-1-labelled.npz")
    assert (plan.certificate["accuracy_loss"].high, plan.certificate.rescore) == (0.2, 20)
    assert_allclose(plan.decode(OUTPUTS["codes"]), OUTPUTS["plan"], atol=1e-5)
    assert plan.search(plan.encode(R), ROWS[:2], k=1, vectors=R).tolist() == [[0], [1]]
    for family, other in unpickled("others")["plans"].items():
        assert other == niceness.load(FIXTURES / f"plan-1-{family}.npz")


@pytest.mark.parametrize("name", ["audit", "plan"])
def test_a_pickled_result_shows_itself_and_saves_again(name, tmp_path):
    result = unpickled(name)
    result.save(tmp_path / "again")
    result.to_html(tmp_path / "page.html")
    assert niceness.load(tmp_path / "again") == result == pickle.loads(pickle.dumps(result))
    assert str(niceness.load(tmp_path / "again")) == str(result)


def test_pickled_reducers():
    reducers = {name: unpickled(name) for name in ("pipeline", "native-reducer")}
    for name, reducer in (reducers | unpickled("others")["reducers"]).items():
        # Rounding on another processor may tip a value into the next level.
        assert np.isclose(reducer.transform(ROWS), OUTPUTS[name], atol=1e-3).mean() > 0.9, name
        assert clone(reducer).fit_transform(R).shape[1] == OUTPUTS[name].shape[1]


def test_all_else_that_could_be_pickled():
    others = unpickled("others")
    assert others["profile"].scores["shrunk"].value == 0.558
    assert others["profile"].shrunk(2).population_band().high[-1] > 0.6
    assert_allclose(others["learning"].error, [0.56675747, 0.22610162])
    assert others["scorer"](unpickled("pipeline"), R) == pytest.approx(0.828, abs=0.01)
    assert isinstance(others["failure"], niceness.TargetNotMet)
    assert others["failure"].closest.spec == "binary"
    assert type(others["error"]) is niceness.InputError
    assert all(function is getattr(niceness, function.__name__) for function in others["functions"])
    assert others["bound"].value == 0.02


# The keys of these are names of scores, columns and factors, and not a schema's.
OPEN_ENDED = ("scores", "undefined", "rows", "row_types", "shrunk", "stretched")


def with_later_keys(value, name=""):
    if isinstance(value, list):
        return [with_later_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    added = {} if name in OPEN_ENDED else {"later": {"value": [1]}}
    return {key: with_later_keys(item, key) for key, item in value.items()} | added


def test_an_audit_with_keys_from_a_later_release(tmp_path):
    document = json.loads((FIXTURES / "comparison-1.json").read_text())
    (tmp_path / "later.json").write_text(json.dumps(with_later_keys(document)))
    assert niceness.load(tmp_path / "later.json") == niceness.load(FIXTURES / "comparison-1.json")


def test_a_plan_with_keys_from_a_later_release(tmp_path):
    arrays = dict(np.load(FIXTURES / "plan-1-labelled.npz"))
    text = json.dumps(with_later_keys(json.loads(arrays["niceness_plan"].tobytes())))
    np.savez(
        tmp_path / "later.npz", **arrays | {"niceness_plan": np.frombuffer(text.encode(), "u1")}
    )
    assert niceness.load(tmp_path / "later.npz") == niceness.load(FIXTURES / "plan-1-labelled.npz")


def test_writing_gives_back_every_released_key_and_value(tmp_path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(key in new and holds(new[key], item) for key, item in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    for name, read in {
        "comparison-1.json": Path.read_bytes,
        "certificate-1.json": Path.read_bytes,
        "tuning-1.json": Path.read_bytes,
        "plan-1-labelled.npz": lambda path: np.load(path)["niceness_plan"].tobytes(),
    }.items():
        niceness.load(FIXTURES / name).save(tmp_path / name)
        old = json.loads(read(FIXTURES / name))
        old.pop("checksum", None)  # which also covers any keys that were added since
        if name.startswith("plan"):  # whose scores now stand only under `scores`
            fields = old["certificate"]
            moved = {key: fields.pop(key) for key in ("recall", "accuracy_loss")}
            assert fields.setdefault("scores", moved) == moved
        assert holds(json.loads(read(tmp_path / name)), old), name


def test_a_certificate():
    saved = niceness.load(FIXTURES / "certificate-1.json")
    assert saved["recall"].value == pytest.approx(4421 / 5970)
    assert (saved.k, saved.n_queries, saved.metric) == (10, 597, "euclidean")
    assert [saved.verdict(recall=limit) for limit in (0.7, 0.74, 0.8)] == [
        "met",
        "undecided",
        "missed",
    ]
    assert saved.queries_needed(recall=0.73) > 597
    assert len(saved.worst_queries) == 10 and saved.poor_share.low < saved.poor_share.high < 1


def test_a_tuning(tmp_path):
    saved = niceness.load(FIXTURES / "tuning-1.json")
    assert (saved.effort, saved.settings) == (3, {"nprobe": 3})
    assert saved.certificate["recall"].low == 0.95
    assert [measured.effort for measured in saved.frontier[:4]] == [1, 2, 4, 3]
    saved.to_html(tmp_path / "page.html")
    assert "nprobe = 3" in (tmp_path / "page.html").read_text()


def test_an_index(tmp_path):
    saved, found = niceness.load(FIXTURES / "index-1.nice"), np.load(FIXTURES / "index-1-found.npz")
    assert saved.ids.tolist() == [f"row {n}" for n in range(300)] and saved.metric == "cosine"
    assert saved.is_certified and saved.certificate["recall"].low == 0.9
    ids, scores = saved.search(ROWS)
    assert ids.tolist() == found["ids"].tolist()
    assert_allclose(scores, found["scores"], atol=1e-6)
    saved.to_html(tmp_path / "page.html")
    saved.add(R[7] * 2, "again")
    assert "again" in saved.search(R[7])[0][:2]


def test_a_changed_index_of_format_1():
    saved = niceness.load(FIXTURES / "index-1-changed.nice")
    assert saved.ids.tolist() == [0, *range(2, 300)] and not saved.is_certified
    assert saved.search(R[0], vectors=R)[0][0] == 0
    with pytest.raises(niceness.InputError, match="both added and removed"):
        saved.search(R[0], vectors=R[1:])
    saved.remove(5)
    saved.add(np.vstack([R[5], R[1]]), [5, 1])
    assert saved.n_exact == 1 and saved.tune(R)["recall"].low == 0.8


def test_indexes_of_format_2():
    saved, found = niceness.load(FIXTURES / "index-2.nice"), np.load(FIXTURES / "index-2-found.npz")
    assert (len(saved), saved.n_exact, saved.ids[-1]) == (302, 3, "c")
    ids, scores = saved.search(np.vstack([ROWS, R[:2] + 100]))
    assert ids.tolist() == found["ids"].tolist()
    assert_allclose(scores, found["scores"], atol=1e-6)
    exact = niceness.load(FIXTURES / "index-2-exact.nice")
    assert exact.is_certified and exact.search(ROWS, 1)[1].max() == 0


def test_an_index_of_format_3_stops_each_search_as_it_did():
    saved, found = niceness.load(FIXTURES / "index-3.nice"), np.load(FIXTURES / "index-3-found.npz")
    assert saved.is_certified and saved._state.storage.coded.encoder.stopping.next_list < 0
    ids, scores = saved.search(found["queries"])
    assert ids.tolist() == found["ids"].tolist()
    assert_allclose(scores, found["scores"], atol=1e-6)


def test_an_exact_plan():
    plan = niceness.load(FIXTURES / "plan-1-exact.npz")
    assert plan.spec == "exact:float32" and plan.certificate["recall"].low == 1
    assert_array_equal(plan.decode(plan.encode(ROWS)), ROWS)


def test_a_pickled_tuning_and_plan():
    tuning, plan = unpickled("tuning")
    assert isinstance(tuning.frontier[0], niceness.Measured) and tuning.frontier[0].effort == 8
    assert isinstance(plan.frontier[0], niceness.Candidate) and plan.frontier[0].spec == "float32"
    assert "certified" in str(tuning) and "certified" in str(plan)


def test_an_explained_audit(tmp_path):
    saved = niceness.load(FIXTURES / "audit-1-explained.json")
    assert saved.findings[0].kind == "merged" and "seeing groups" in saved.verdict
    assert saved.baselines["chance"]["recall"].value == 5 / 119 and len(saved.by_label["size"]) == 3
    assert len(saved.neighbors(saved.rows["row"][0]).original) == 5
    assert saved.to_frame().index[0] == f"r{saved.rows['row'][0]}"
    saved.to_html(tmp_path / "page.html")


def test_a_check(tmp_path):
    saved = niceness.load(FIXTURES / "check-1.json")
    assert saved.n_rows == 62 and saved.scores["leaked"].value == 2 / 22
    assert saved.findings[0].rows.tolist() == [60, 61] and saved.rows["text"][5] == "text 5"
    assert saved.rows["nearest_train_row"][60:].tolist() == [0, 1] and "with care" in saved.verdict
    saved.to_html(tmp_path / "page.html")


def test_checks_without_rows():
    saved = niceness.load(FIXTURES / "checks-1-no-rows.json")
    assert list(saved) == ["a", "b"] and saved.gaps["b"].value == pytest.approx(0.5, abs=0.1)
    assert "clearly better than b" in saved.verdict and "worse than the best" in str(saved)


def test_a_check_with_a_checksum():
    saved = niceness.load(FIXTURES / "check-1-checksum.json")
    assert saved.n_rows == 62 and saved.rows["text"][5] == "text 5"
    assert saved.rows["text"].dtype == object


def test_a_pair_profile_and_a_learning_curve():
    others = unpickled("others")
    assert niceness.load(FIXTURES / "pair-profile-1.json") == others["profile"]
    assert niceness.load(FIXTURES / "learning-curve-1.json") == others["learning"]


def test_a_choice_of_components_and_its_reducer():
    saved = niceness.load(FIXTURES / "component-choice-1.json")
    reducer, curve = pickle.loads((FIXTURES / "pickle-2-auto-pca.pkl").read_bytes())
    assert (reducer.choice_, curve) == (saved, saved.curve)
    assert saved.verdict.startswith("Keep 2 components.")
    assert reducer.transform(np.eye(12)).shape == (12, 2)


def test_pickled_checks_and_a_pickled_index():
    checks, index = unpickled("checks-and-index")
    assert checks.gaps["b"].value == pytest.approx(0.5, abs=0.1)
    assert checks["a"].rows["text"].dtype == object and checks["a"].rows["text"][5] == "text 5"
    assert index.search(ROWS, 1)[1].max() == 0


def test_a_neighbour_graph():
    saved = niceness.load(FIXTURES / "graph-1.npz")
    assert (saved.n_rows, saved.k, saved.metric, saved.is_exact) == (300, 3, "euclidean", False)
    assert_allclose(saved.distances, np.linalg.norm(R[saved.indices] - R[:, None], axis=2))
    assert saved.certificate.targets == {"recall": 0.8} and saved.certificate.verdict() == "met"
    assert "mean recall over all 300 rows" in str(saved)
    graph, transformer = pickle.loads((FIXTURES / "pickle-2-graph.pkl").read_bytes())
    assert graph == saved and transformer.graph_.k == 3
    assert_allclose(transformer.transform(ROWS[:5]).data, transformer.transform(ROWS).data[:20])


def test_pickles_of_format_2():
    found, others = pickle.loads((FIXTURES / "pickle-2.pkl").read_bytes()), unpickled("others")
    assert (found["audit"], found["plan"]) == (unpickled("audit"), unpickled("plan"))
    assert found["tuning"] == niceness.load(FIXTURES / "tuning-1.json")
    assert (found["learning"], found["scorer"]) == (others["learning"], others["scorer"])
    assert found["checks"] == niceness.load(FIXTURES / "checks-1-no-rows.json")
    assert found["index"].search(ROWS, 1)[1].max() == 0
    for name in ("pipeline", "native-reducer"):
        assert_array_equal(found[name].transform(ROWS), unpickled(name).transform(ROWS))


def test_a_collection(tmp_path):
    with niceness.Collection(shutil.copy(FIXTURES / "collection-1.db", tmp_path)) as docs:
        assert (docs.metric, docs.recall, docs.dimensions, len(docs)) == ("cosine", 0.9, 16, 21)
        stored = docs.get([3, 4, 5, "é'", "bare"])
        assert stored.ids == [4, 5, "é'", "bare"]
        assert_array_equal(stored.vectors, [R[4], R[25], R[20] / 3, R[21]])
        assert stored.documents == ["text 4", "text 5", None, None]
        nested = {"tags": ["a", "b"], "by": {"year": 2020.5}, "none": None}
        assert stored.metadata == [{"n": 4, "even": True}, {"n": 5, "even": False}, nested, None]
        assert docs.get(where={"even": False, "n": {"$lt": 8}}).ids == [1, 7, 5]
        assert docs.get(where={"tags": "b", "by.year": 2020.5, "none": None}).ids == ["é'"]
        assert docs.search(R[25], 1).ids == [5]
        docs.upsert([3, 5], R[[40, 41]])
        assert docs.delete(where={"even": True}) == 10 and len(docs) == 12
        assert docs.search(R[41], 1).documents == ["text 5"]
        assert docs.optimize().verdict() == "met"
