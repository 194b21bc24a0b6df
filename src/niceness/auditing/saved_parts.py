"""The JSON of what audits and checks both have."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from niceness.auditing.result_parts import Finding
from niceness.base.strict_json import attributes, read_floats

_TYPES = {"f": "float", "i": "int", "u": "int", "b": "bool", "U": "str"}


def write_table(columns: Mapping[str, np.ndarray], key: str, types_key: str) -> dict[str, Any]:
    return {key: columns, types_key: {name: _TYPES[v.dtype.kind] for name, v in columns.items()}}


def read_table(entry: dict[str, Any], key: str, types_key: str) -> dict[str, np.ndarray]:
    return {n: _read_column(entry[key][n], kind) for n, kind in entry.get(types_key, {}).items()}


def _read_column(values: list[Any], kind: str) -> np.ndarray:
    if kind == "int" and max(values, default=0) >= 2**63:
        kind = "uint64"
    return read_floats(values) if kind == "float" else np.array(values, dtype=kind)


def write_findings(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [attributes(finding, ("kind", "text", "rows", "labels")) for finding in findings]


def read_findings(listed: Iterable[dict[str, Any]]) -> tuple[Finding, ...]:
    return tuple(
        Finding(f["kind"], f["text"], np.array(f["rows"], int), tuple(f["labels"])) for f in listed
    )


def write_index(result: Any) -> dict[str, Any] | None:
    """What JSON has no type for becomes text."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return [plain(part) for part in value]
        return value if isinstance(value, int | float | str | None) else str(value)

    if (values := result._index) is None:
        return None
    listed = (values.astype(str) if values.dtype.kind == "M" else values).tolist()
    return {
        "values": [*map(plain, listed)],
        "type": values.dtype.str,
        "names": plain(result._index_names),
    }


def read_index(index: dict[str, Any] | None) -> dict[str, Any]:
    if index is None:
        return {}
    items = (tuple(value) if isinstance(value, list) else value for value in index["values"])
    return {"_index": np.fromiter(items, index["type"]), "_index_names": tuple(index["names"])}
