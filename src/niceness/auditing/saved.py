"""The document of audits, and the entries of all results that have rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.base.serialising.arrays import text_as_objects
from niceness.base.serialising.documents import document_json
from niceness.base.serialising.schema import deserialise, serialise

# The keys that have a value for each row, as `--json` leaves them.
_WITHOUT_ROWS: dict[str, Any] = {
    "rows": {}, "row_types": {}, "positions": None, "neighbors": None, "bystanders": None,
    "index": None,
}  # fmt: skip


def audits_json(audits: Sequence[Any], with_rows: bool, as_comparison: bool = False) -> str:
    kind = "comparison" if as_comparison or len(audits) > 1 else "audit"
    return document_json(kind, {"audits": [write_entry(audit, with_rows) for audit in audits]})


def write_entry(result: Any, with_rows: bool) -> dict[str, Any]:
    """Return an audit's or a check's entry, with its verdict for scripts to read."""
    entry = serialise(result) | {"verdict": result.verdict}
    names = entry.pop("index_names")
    if not with_rows:
        return {key: _WITHOUT_ROWS.get(key, item) for key, item in entry.items()}
    if (index := entry["index"]) is not None:
        values = _index_labels(index.tolist()) if index.dtype.kind in "OSm" else index
        entry["index"] = {"values": values, "type": index.dtype.str, "names": _index_labels(names)}
    return entry


def read_entry(entry: dict[str, Any], cls: type) -> Any:
    if index := entry.get("index"):
        items = (tuple(value) if isinstance(value, list) else value for value in index["values"])
        values = text_as_objects(np.fromiter(items, index["type"]))
        entry = entry | {"index": values, "index_names": index["names"]}
    return deserialise(entry, cls)


def _index_labels(labels: Any) -> Any:
    """What JSON has no type for becomes text."""
    if isinstance(labels, list | tuple):
        return [_index_labels(label) for label in labels]
    return labels if isinstance(labels, int | float | str | None) else str(labels)


def require_rows(result: Any, purpose: str) -> None:
    if not result.rows:
        raise InputError(
            f"{purpose} needs the rows, and this result was loaded from --json output, which has "
            "none; write them with --rows, or keep the whole result with save() in Python"
        )
