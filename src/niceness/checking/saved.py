"""Checks as JSON. `docs/formats.md` describes the document."""

from collections.abc import Mapping
from typing import Any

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
    read_scores,
    write_curve,
    write_scores,
)

FORMAT = 1

_PLAIN_KEYS = (
    "name",
    "source",
    "n_rows",
    "metric",
    "k",
    "confidence_level",
    "twin_threshold",
    "undefined",
)
_CURVE_KEYS = ("pl_conditional", "pl_unary")


def checks_json(result: Any, with_rows: bool) -> str:
    """The first check's scores and verdict stand at the top too, where a script will look."""
    checks = list(result.values()) if isinstance(result, Mapping) else [result]
    document = {
        "format": FORMAT,
        "kind": "checks" if isinstance(result, Mapping) else "check",
        "verdict": result.verdict,
        "scores": write_scores(checks[0].scores),
        "checks": [_write_check(check, with_rows) for check in checks],
    }
    if isinstance(result, Mapping):
        document["gaps"] = write_scores(result.gaps)  # type: ignore[attr-defined]
    return dumps(document)


def _write_check(check: Any, with_rows: bool) -> dict[str, Any]:
    return attributes(check, (*_PLAIN_KEYS, "verdict", "notes")) | {
        "scores": write_scores(check.scores),
        "findings": write_findings(check.findings),
        **{key: write_curve(getattr(check, key)) for key in _CURVE_KEYS},
        **write_table(check.by_label, "by_label", "by_label_types"),
        **write_table(check.rows if with_rows else {}, "rows", "row_types"),
        "index": write_index(check) if with_rows else None,
    }


def read_check(entry: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a `Check`."""
    return entries(entry, _PLAIN_KEYS) | {
        "scores": read_scores(entry["scores"]),
        "findings": read_findings(entry["findings"]),
        "notes": tuple(entry["notes"]),
        **{key: read_curve(entry[key]) for key in _CURVE_KEYS},
        "by_label": read_table(entry, "by_label", "by_label_types"),
        "rows": read_table(entry, "rows", "row_types"),
        **read_index(entry["index"]),
    }
