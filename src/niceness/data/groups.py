"""The patient, batch or speaker that each row came from."""

from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.column import check_column
from niceness.data.labels import folded


def part_codes(source: Any, n_rows: int, name: str, of: str) -> tuple[np.ndarray, list[str]]:
    """With each part's name. Letter case and spaces make no difference."""
    values, codes = np.unique(check_column(source, n_rows, name, of), return_inverse=True)
    _, firsts, merged = np.unique(
        [folded(str(v)) for v in values.tolist()], return_index=True, return_inverse=True
    )
    return merged[codes].astype(np.int32), [str(value).strip() for value in values[firsts].tolist()]


def check_groups(source: Any, n_rows: int, of: str) -> np.ndarray:
    return require_several(part_codes(source, n_rows, "groups", of)[0], "every row is")


def require_several(codes: np.ndarray, subject: str) -> np.ndarray:
    if codes.min() == codes.max():
        raise InputError(
            f"{subject} in the same group, so none has a neighbour in another; leave groups out"
        )
    return codes
