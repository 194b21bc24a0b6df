"""The patient, batch or speaker that each row came from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.column import check_column, distinct_values


def part_codes(
    source: Any, n_rows: int, name: str, of: str, spelled: Callable[[str], str]
) -> tuple[np.ndarray, list[str]]:
    """With each part's name. Values that are `spelled` alike are one part."""
    values, codes = distinct_values(check_column(source, n_rows, name, of))
    texts = [str(value).strip() for value in values.tolist()]
    merged = distinct_values(np.array([spelled(text) for text in texts], object))[1]
    firsts = np.unique(merged, return_index=True)[1]
    return merged[codes].astype(np.int32), [texts[first] for first in firsts]


def check_groups(source: Any, n_rows: int, of: str) -> np.ndarray:
    """Groups are ids, such as a video's, in which letter case matters."""
    return require_several(part_codes(source, n_rows, "groups", of, str)[0], "every row is")


def require_several(codes: np.ndarray, subject: str) -> np.ndarray:
    if codes.min() == codes.max():
        raise InputError(
            f"{subject} in the same group, so none has a neighbour in another; leave groups out"
        )
    return codes
