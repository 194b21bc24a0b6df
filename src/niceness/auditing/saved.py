"""Audits as JSON. `docs/formats.md` describes the document."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.auditing.result_parts import (
    Bystanders,
    Confusion,
    Grouping,
    Neighbors,
    Shepard,
    SpaceAudit,
)
from niceness.auditing.saved_parts import (
    read_findings,
    read_index,
    read_table,
    write_findings,
    write_index,
    write_table,
)
from niceness.base.strict_json import (
    attributes,
    dumps,
    entries,
    read_curve,
    read_floats,
    read_scores,
    write_curve,
    write_scores,
)
from niceness.base.values import Curve

FORMAT = 1

_PLAIN_KEYS = (
    "name", "n_rows", "k", "scale", "standardized", "sample", "confidence_level", "undefined",
    "identical_conflicts",
)  # fmt: skip
_SPACE_KEYS = ("metric", "dimensions", "bytes_per_vector")
_CONFUSION_KEYS = ("first", "second", "n_rows")
_SHEPARD_KEYS = ("original_edges", "reduced_edges", "counts")
_NEIGHBOR_KEYS = ("original", "reduced")
_GROUPING_KEYS = (
    "are_labels", "chance_purity", "purity_before", "purity_after", "harmed_share", "agreement",
)  # fmt: skip


def audits_json(audits: Sequence[Any], with_rows: bool, as_comparison: bool = False) -> str:
    written = [_write_audit(audit, with_rows) for audit in audits]
    kind = "comparison" if as_comparison or len(audits) > 1 else "audit"
    return dumps({"format": FORMAT, "kind": kind, "audits": written})


def read_audit(entry: dict[str, Any]) -> dict[str, Any]:
    """The arguments of an `Audit`."""
    return entries(entry, _PLAIN_KEYS) | {
        "approximate": tuple(entry["approximate"]),
        "scores": read_scores(entry["scores"]),
        "original": _read_space(entry["original"]),
        "reduced": entry["reduced"] and _read_space(entry["reduced"]),
        "transfer_bound": read_curve(entry["transfer_bound"]),
        "pca_bound": read_curve(entry["pca_bound"]),
        "shepard": entry["shepard"] and _read_shepard(entry["shepard"]),
        "confusions": tuple(Confusion(**entries(c, _CONFUSION_KEYS)) for c in entry["confusions"]),
        "rows": read_table(entry, "rows", "row_types"),
        "positions": entry["positions"] and np.array(entry["positions"], float),
        "notes": tuple(entry["notes"]),
        "n_unlabelled": entry.get("n_unlabelled", 0),
        "_shrunk": _read_curves(entry["shrunk"]),
        "_stretched": _read_curves(entry["stretched"]),
        "source": entry.get("source"),
        **_read_explanation(entry),
    }


def _read_explanation(entry: dict[str, Any]) -> dict[str, Any]:
    """The first audits of format 1 have none of these keys."""
    near, others, index, grouping = map(entry.get, ("neighbors", "bystanders", "index", "grouping"))
    return {
        "findings": read_findings(entry.get("findings", ())),
        "baselines": {name: read_scores(s) for name, s in entry.get("baselines", {}).items()},
        "by_label": read_table(entry, "by_label", "by_label_types"),
        "rnx": read_curve(entry.get("rnx")),
        "_grouping": grouping and Grouping(**entries(grouping, _GROUPING_KEYS)),
        "_neighbors": near
        and Neighbors(*(np.array(near[key], np.int32) for key in _NEIGHBOR_KEYS)),
        "_bystanders": others
        and Bystanders(np.array(others["rows"], int), np.reshape(others["positions"], (-1, 2))),
        **read_index(index),
    }


def _write_explanation(audit: Any, with_rows: bool) -> dict[str, Any]:
    written = {
        "verdict": audit.verdict,
        "findings": write_findings(audit.findings),
        "baselines": {name: write_scores(scores) for name, scores in audit.baselines.items()},
        **write_table(audit.by_label, "by_label", "by_label_types"),
        "rnx": write_curve(audit.rnx),
        "grouping": audit._grouping and attributes(audit._grouping, _GROUPING_KEYS),
    }
    if not with_rows:
        return written
    return written | {
        "neighbors": audit._neighbors and attributes(audit._neighbors, _NEIGHBOR_KEYS),
        "bystanders": audit._bystanders and attributes(audit._bystanders, ("rows", "positions")),
        "index": write_index(audit),
    }


def _write_audit(audit: Any, with_rows: bool) -> dict[str, Any]:
    return attributes(audit, _PLAIN_KEYS) | {
        "approximate": audit.approximate,
        "scores": write_scores(audit.scores),
        "original": _write_space(audit.original),
        "reduced": audit.reduced and _write_space(audit.reduced),
        "transfer_bound": write_curve(audit.transfer_bound),
        "pca_bound": write_curve(audit.pca_bound),
        "shepard": audit.shepard and attributes(audit.shepard, _SHEPARD_KEYS),
        "confusions": [attributes(confusion, _CONFUSION_KEYS) for confusion in audit.confusions],
        **write_table(audit.rows if with_rows else {}, "rows", "row_types"),
        "positions": audit.positions if with_rows else None,
        "notes": audit.notes,
        "n_unlabelled": audit.n_unlabelled,
        "source": audit.source,
        **_write_explanation(audit, with_rows),
        "shrunk": {_factor_key(f): write_curve(audit.shrunk(f)) for f in audit.factors},
        "stretched": {_factor_key(f): write_curve(audit.stretched(f)) for f in audit.factors},
    }


def _write_space(space: SpaceAudit) -> dict[str, Any]:
    return attributes(space, _SPACE_KEYS) | {
        "scores": write_scores(space.scores),
        "pl_conditional": write_curve(space.pl_conditional),
        "pl_unary": write_curve(space.pl_unary),
    }


def _read_space(entry: dict[str, Any]) -> SpaceAudit:
    return SpaceAudit(
        **entries(entry, _SPACE_KEYS),
        scores=read_scores(entry["scores"]),
        pl_conditional=read_curve(entry["pl_conditional"]),
        pl_unary=read_curve(entry["pl_unary"]),
    )


def _read_shepard(entry: dict[str, Any]) -> Shepard:
    before, after, counts = entries(entry, _SHEPARD_KEYS).values()
    return Shepard(read_floats(before), read_floats(after), np.array(counts))


def _factor_key(factor: float) -> str:
    return repr(factor).removesuffix(".0")


def _read_curves(curves: dict[str, Any]) -> dict[float, Curve]:
    return {float(factor): read_curve(curve) for factor, curve in curves.items()}
