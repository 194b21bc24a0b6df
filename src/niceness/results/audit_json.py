"""Audits as JSON. `docs/formats.md` describes the document."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from niceness.data.output import PathLike, write_text
from niceness.results.audit import Audit, Comparison, Confusion, Shepard, SpaceAudit
from niceness.results.strict_json import dumps, read_curve, read_floats, read_scores
from niceness.results.values import Curve

FORMAT = 1
_ROW_TYPES = {"f": "float", "i": "int", "u": "int", "b": "bool", "U": "str"}


def audits_json(audits: Sequence[Audit], with_rows: bool, as_comparison: bool = False) -> str:
    entries = [_entry(audit, with_rows) for audit in audits]
    kind = "comparison" if as_comparison or len(audits) > 1 else "audit"
    return dumps({"format": FORMAT, "kind": kind, "audits": entries})


def save_audits(audits: Sequence[Audit], path: PathLike, as_comparison: bool = False) -> None:
    write_text(path, audits_json(audits, with_rows=True, as_comparison=as_comparison))


def read_audits(document: dict[str, Any]) -> Audit | Comparison:
    audits = [_audit(entry) for entry in document["audits"]]
    return Comparison(audits) if document["kind"] == "comparison" else audits[0]


def _entry(audit: Audit, with_rows: bool) -> dict[str, Any]:
    entry = {field.name.lstrip("_"): getattr(audit, field.name) for field in fields(audit)}
    for name in ("shrunk", "stretched"):
        entry[name] = {_factor_key(factor): curve for factor, curve in entry[name].items()}
    entry["rows"] = rows = entry["rows"] if with_rows else {}
    entry["positions"] = audit.positions if with_rows else None
    entry["row_types"] = {name: _ROW_TYPES[values.dtype.kind] for name, values in rows.items()}
    return entry


def _factor_key(factor: float) -> str:
    return repr(factor).removesuffix(".0")


def _audit(entry: dict[str, Any]) -> Audit:
    return Audit(
        name=entry["name"],
        n_rows=entry["n_rows"],
        k=entry["k"],
        scale=entry["scale"],
        standardized=entry["standardized"],
        sample=entry["sample"],
        confidence_level=entry["confidence_level"],
        approximate=tuple(entry["approximate"]),
        scores=read_scores(entry["scores"]),
        undefined=entry["undefined"],
        original=_space(entry["original"]),
        reduced=entry["reduced"] and _space(entry["reduced"]),
        transfer_bound=_optional_curve(entry["transfer_bound"]),
        pca_bound=_optional_curve(entry["pca_bound"]),
        shepard=entry["shepard"] and _shepard(**entry["shepard"]),
        confusions=tuple(Confusion(**confusion) for confusion in entry["confusions"]),
        identical_conflicts=entry["identical_conflicts"],
        rows={name: _column(entry["rows"][name], t) for name, t in entry["row_types"].items()},
        positions=entry["positions"] and np.array(entry["positions"], float),
        notes=tuple(entry["notes"]),
        _shrunk=_by_factor(entry["shrunk"]),
        _stretched=_by_factor(entry["stretched"]),
    )


def _space(entry: dict[str, Any]) -> SpaceAudit:
    return SpaceAudit(
        metric=entry["metric"],
        dimensions=entry["dimensions"],
        bytes_per_vector=entry["bytes_per_vector"],
        scores=read_scores(entry["scores"]),
        pl_conditional=_optional_curve(entry["pl_conditional"]),
        pl_unary=_optional_curve(entry["pl_unary"]),
    )


def _shepard(original_edges: list[Any], reduced_edges: list[Any], counts: list[Any]) -> Shepard:
    return Shepard(read_floats(original_edges), read_floats(reduced_edges), np.array(counts))


def _optional_curve(curve: dict[str, Any] | None) -> Curve | None:
    return None if curve is None else read_curve(curve)


def _by_factor(curves: dict[str, Any]) -> dict[float, Curve]:
    return {float(factor): read_curve(curve) for factor, curve in curves.items()}


def _column(values: list[Any], kind: str) -> np.ndarray:
    return read_floats(values) if kind == "float" else np.array(values, dtype=kind)
