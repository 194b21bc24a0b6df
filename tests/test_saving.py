"""Every result prints, saves, loads and pickles, and damage to what was stored is noticed."""

import copy
import io
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import niceness
from niceness.base.serialising import pickles
from niceness.base.serialising.kinds import KINDS, class_of, kind_of
from niceness.reducers.base import Reducer

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = [
    "audit", "comparison", "check", "checks", "pair_profile", "learning_curve", "certificate",
    "tuning", "batch_check", "batch_checks",
]  # fmt: skip


@pytest.fixture(scope="module")
def results(digits):
    X, y = digits[0][:40], (digits[1][:40] % 3).astype(str)
    frame = pd.DataFrame(X, [f"r{n}" for n in range(40)])
    return {
        "audit": niceness.audit(frame, X[:, 20:22], labels=y, k=3, sample=30, explain=True),
        "comparison": niceness.compare(X, ["truncate:30", "int8"], k=3, radii=[20, 40]),
        "check": niceness.check(frame, y),
        "checks": niceness.check({"all": X, "few": X[:, 20:24]}, y),
        "batch_check": niceness.check(frame, batch=np.arange(40) % 2),
        "batch_checks": niceness.check({"all": X, "few": X[:, 20:24]}, y, batch=np.arange(40) % 2),
        "pair_profile": niceness.pair_profile(X, X[:, :30], labels=y, pairs=99),
        "learning_curve": niceness.learning_curve(X, y, groups=np.arange(40) // 2),
        "certificate": niceness.load(FIXTURES / "certificate-1.json"),
        "tuning": niceness.load(FIXTURES / "tuning-1.json"),
    }


class PublicUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("niceness."), (module, name)
        return super().find_class(module, name)


def repickled(value):
    return PublicUnpickler(io.BytesIO(pickle.dumps(value))).load()


def flipped(data, place):
    damaged = bytearray(data)
    damaged[place // 8] ^= 1 << place % 8
    return damaged


@pytest.mark.parametrize("name", NAMES)
def test_a_result_is_the_same_after_a_file_or_a_pickle(results, name, tmp_path):
    result, path = results[name], tmp_path / "saved.json"
    result.save(path)
    assert json.loads(path.read_text())["kind"] == name
    for found in (niceness.load(path), repickled(result), copy.deepcopy(result)):
        assert found == result
        assert (repr(found), found._repr_html_()) == (repr(result), result._repr_html_())
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1, sort_keys=True))
    assert niceness.load(path) == result


@pytest.mark.parametrize("name", NAMES)
def test_a_flipped_bit_is_refused_or_changes_nothing(results, name, tmp_path):
    results[name].save(path := tmp_path / "saved.json")
    whole, refusals = path.read_bytes(), []

    @settings(max_examples=30)
    @given(st.randoms(use_true_random=True))
    def flip(random):
        path.write_bytes(flipped(whole, random.randrange(8 * len(whole))))
        try:
            assert niceness.load(path) == results[name]
        except niceness.InputError as error:
            refusals.append(str(error))

    flip()
    assert len(refusals) > 20 and all("is damaged" in text for text in refusals)


def test_a_damaged_or_later_pickle_is_refused(results, monkeypatch):
    curve = results["learning_curve"]
    whole = pickle.dumps(curve)
    for part in (curve.error.tobytes(), b"error_ungrouped"):
        with pytest.raises(niceness.InputError, match=r"damaged.*checksum"):
            pickle.loads(flipped(whole, 8 * whole.index(part)))
    with monkeypatch.context() as patch:
        patch.setattr(pickles, "FORMAT", pickles.FORMAT + 1)
        later = pickle.dumps(curve)
    with pytest.raises(niceness.InputError, match="upgrade"):
        pickle.loads(later)


def test_the_parts_of_results_pickle_without_a_module_path(results):
    audit, profile = results["audit"], results["pair_profile"]
    parts = [audit.scores, audit.baselines, audit.original, audit.shepard, audit.confusions]
    parts += [audit.findings, audit.rnx, audit.neighbors(audit.rows["row"][0])]
    parts += [profile.original, profile.shrunk(), results["tuning"].frontier]
    parts += [niceness.scorer("recall", k=3), niceness.load(FIXTURES / "plan-1-faiss.npz")]
    assert repickled(parts) == parts
    failure = niceness.TargetNotMet("no", results["tuning"].frontier[0], ())
    assert repickled(failure).closest == failure.closest
    assert len(repickled(niceness.load(FIXTURES / "index-2.nice"))) == 302


def test_a_pickle_keeps_what_json_cannot(results, tmp_path):
    tuning = replace(results["tuning"], effort=(range(3), np.float32(2)))
    assert repickled(tuning).effort == tuning.effort
    with pytest.raises(niceness.InputError, match="efforts must be"):
        tuning.save(tmp_path / "tuning.json")


def test_every_stored_name_leads_to_its_class_and_every_reducer_has_one():
    assert [kind_of(class_of(kind)) for kind in KINDS] == list(KINDS)
    reducers = [Reducer]
    for reducer in reducers:
        reducers += [c for c in reducer.__subclasses__() if c.__module__.startswith("niceness.")]
    assert [reducer for reducer in reducers[1:] if kind_of(reducer) is None] == []


class OwnCurve(niceness.Curve):
    pass


def test_a_user_s_subclass_keeps_its_class():
    curve = OwnCurve(*np.eye(4))
    assert pickle.loads(pickle.dumps(curve)) == curve


@pytest.mark.parametrize(
    "command",
    [
        "audit d.npz:X --labels y --reduce pca:2 --explain",
        "audit d.npz:X --labels y --reduce pca:2 --reduce int8",
        "check d.npz:X --labels y",
        "check d.npz:X --labels y --embedding Z",
    ],
)
def test_json_output_prints_and_says_that_it_has_no_rows(run, digits, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "88")  # the width of a `repr`
    X, y = (np.concatenate([values[:60], values[:3]]) for values in digits)
    np.savez("d.npz", X=X, Z=X[:, 20:24], y=y % 3)
    status, out, err = run(*command.split(), "--json", "out.json")
    assert status == 0, err
    loaded = niceness.load("out.json")
    loaded.save("again.json")
    for found in (loaded, niceness.load("again.json"), repickled(loaded)):
        assert (
            repr(found).strip() == out.partition("Next:")[0].strip()
            and "<table>" in found._repr_html_()
        )
    loaded.to_html("page.html")
    assert "<table" in Path("page.html").read_text()
    one = loaded if hasattr(loaded, "rows") else next(iter(loaded.values()))
    uses = [one.to_frame]
    if isinstance(one, niceness.Audit):
        cells = pytest.importorskip("anndata").AnnData(X)
        uses += [lambda: one.neighbors(0), lambda: one.annotate(cells)]
    for use in uses:
        with pytest.raises(niceness.InputError, match="needs the rows"):
            use()
