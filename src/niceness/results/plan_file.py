"""A plan as a `.npz` file: its codec's arrays, and a JSON document. See `docs/formats.md`."""

import json
from dataclasses import fields
from typing import Any

import numpy as np

from niceness.data.output import PathLike, replacing
from niceness.reducers.codecs.base import fingerprint
from niceness.reducers.codecs.families import restore_codec
from niceness.results.certificate import Candidate, Certificate
from niceness.results.plan import Plan, plan_of
from niceness.results.strict_json import dumps, read_scores
from niceness.results.versions import check_format

FORMAT = 1
DOCUMENT = "niceness_plan"
_TERMS = [field.name for field in fields(Certificate) if not field.name.startswith("_")]


def plan_json(plan: Plan) -> str:
    shown = {f.name: getattr(plan, f.name) for f in fields(plan) if not f.name.startswith("_")}
    shown["certificate"] = {**plan.certificate, **{n: getattr(plan.certificate, n) for n in _TERMS}}
    return dumps(
        {"format": FORMAT, "kind": "plan", **shown, "fingerprint": plan._codec.fingerprint}
    )


def save_plan(plan: Plan, path: PathLike) -> None:
    arrays: dict[str, Any] = {DOCUMENT: np.frombuffer(plan_json(plan).encode(), np.uint8)}
    arrays |= plan._codec.arrays
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_plan(path: PathLike) -> Plan:
    with np.load(path, allow_pickle=False) as archive:
        document = json.loads(archive[DOCUMENT].tobytes())
        check_format(document["format"], FORMAT, path)
        arrays = {name: archive[name] for name in archive if name != DOCUMENT}
    parts = (document["spec"], document["metric"], document["dimensions"], arrays)
    # Kernels trust these arrays' shapes, so nothing may touch them before this.
    if fingerprint(*parts) != document["fingerprint"]:
        raise ValueError("its codec does not match its fingerprint")
    found = document["certificate"]
    terms = {name: found.pop(name) for name in _TERMS}
    terms["notes"] = tuple(terms["notes"])
    certificate = Certificate(read_scores(found), **terms)
    frontier = tuple(Candidate(**candidate) for candidate in document["frontier"])
    return plan_of(restore_codec(*parts), certificate, frontier)
