"""Class labels of any type, as integer codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.tensors import without_tensors
from niceness.data.vectors import check_same_rows


@dataclass(frozen=True)
class Labels:
    """Row `i` has the label `names[codes[i]]`."""

    codes: np.ndarray
    names: np.ndarray


def check_labels(source: Any, n_rows: int, name: str = "labels", of: str = "original") -> Labels:
    values = check_column(source, n_rows, name, of)
    names, codes = np.unique(values, return_inverse=True)
    if names.dtype.kind == "f" and len(names) > max(20, n_rows / 2) and (names % 1).any():
        raise InputError(
            f"{name} has {len(names):,} different fractional values, like a measurement; "
            "bin them into classes"
        )
    return Labels(codes.astype(np.int32), names)


def check_column(source: Any, n_rows: int, name: str, of: str) -> np.ndarray:
    """One value per row, none missing, as an array of numbers or of text."""
    source = without_tensors(source)
    if hasattr(source, "to_pylist") and not hasattr(source, "columns"):
        source = source.to_pylist()  # NumPy's view of a dictionary column hides its nulls
    elif np.ma.is_masked(source):
        source = source.tolist()
    values = np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(
            f"{name} has shape {values.shape}; pass one value per row (argmax, if it is one-hot)"
        )
    check_same_rows(len(values), name, n_rows, of)
    if values.dtype.kind in "biu":
        return values
    items = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.tolist()]
    for row, item in enumerate(items):
        if _is_missing(item):
            raise InputError(f"{name} has no value in row {row}; fill or remove that row")
        if isinstance(item, list | np.ndarray):
            raise InputError(f"{name} has several values in row {row}; pass one per row")
    if all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        numbers = np.array(items)
        if numbers.dtype.kind == "f" and all(isinstance(i, int | np.integer) for i in items):
            # NumPy rounds a mixture of small and very large integers to floats.
            numbers = np.array(items, np.uint64 if numbers.min() >= 0 else object)
        if numbers.dtype.kind in "biuf":
            return numbers
    return np.array([str(item) for item in items])


def _is_missing(item: object) -> bool:
    if isinstance(item, float | np.floating):
        return not np.isfinite(item)
    if isinstance(item, str):
        return not item.strip()
    return item is None or type(item).__name__ in ("NAType", "NaTType")
