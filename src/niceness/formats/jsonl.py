"""JSON Lines: an object per row, or a bare list of numbers."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.vectors import as_matrix
from niceness.formats.contents import Contents
from niceness.formats.text import open_text


class Records(Contents):
    def __init__(self, path: Path) -> None:
        with open_text(path) as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
            self.records = [_record(line, number, path) for number, line in lines]
        names = list(dict.fromkeys(name for record in self.records for name in record))
        firsts = {
            n: next((r[n] for r in self.records if r.get(n) is not None), None) for n in names
        }
        matrices = [name for name in names if isinstance(firsts[name], np.ndarray)]
        super().__init__(path, names, matrices or [n for n in names if _is_base64(firsts[n])])
        self.id_name = self.find("id")

    def vectors(self, name: str | None, reserved: Any = ()) -> np.ndarray:
        if name is not None and (found := self.require(name)) not in self.matrices:
            self.matrices.append(found)
        return super().vectors(name, reserved)

    def read(self, name: str) -> Any:
        values = [record.get(name) for record in self.records]
        if name not in self.matrices:
            return values
        rows = np.empty(len(values), object)
        for row, value in enumerate(values):
            rows[row] = _decoded(value) if isinstance(value, str) else value
        if any(isinstance(value, str) for value in values):
            self.remarks.append(f"{self.path}:{name} is read as little-endian float32 in base64.")
        return as_matrix(rows, f"{self.path}:{name}")


def _record(line: str, number: int, path: Path) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise InputError(f"line {number} of {path} is not one JSON value: {error}") from None
    return _flattened(record if isinstance(record, dict) else {"vector": record})


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list) and any(isinstance(item, int | float) for item in value):
            # An array takes a quarter of a list's memory. One that holds junk is refused later.
            is_clean = set(map(type, value)) <= {int, float}
            flat[prefix + name] = np.fromiter(value, float if is_clean else object)
        else:
            flat[prefix + name] = value
    return flat


def _decoded(text: str) -> np.ndarray | None:
    try:
        return np.frombuffer(base64.b64decode(text, validate=True), "<f4")
    except ValueError:
        return None


def _is_base64(value: Any) -> bool:
    """Ids and hashes decode too, but to numbers of absurd size."""
    vector = _decoded(value) if isinstance(value, str) else None
    if vector is None or len(vector) < 2:
        return False
    return bool(((vector == 0) | ((np.abs(vector) > 1e-20) & (np.abs(vector) < 1e6))).all())


open_file = Records
