"""Columns of text as numbers. What cannot be read becomes NaN, for the caller to locate."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from niceness.formats.layout import GROUPERS, MINUS, NUMBER


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def decimal_mark(cells: pa.Array, delimiter: str) -> str | None:
    """The mark that most cells plainly use. None if commas might all be grouping thousands."""
    shown = {mark: matches(cells, rf"[^{mark}]*[{mark}]\d+(?:[eE].*)?") for mark in ".,"}
    unclear = matches(cells, r"\D?[1-9]\d{0,2}[.,]\d{3}")
    points, commas = ((shown[mark] & ~unclear).sum() for mark in ".,")
    if points or commas or not shown[","].any():
        return "," if commas > points else "."
    return "," if delimiter == ";" else None


def to_numbers(cells: pa.Array, mark: str) -> np.ndarray:
    other = "," if mark == "." else "."
    if mark == "." and matches(cells, NUMBER.pattern).all():
        return _cast(cells)
    for old, new in ((MINUS, "-"), ("(?i)^true$", "1"), ("(?i)^false$", "0")):
        cells = pc.replace_substring_regex(cells, old, new)
    # A lone 1.234 among decimal commas may be a slip, so it takes decimals to prove it grouped.
    marked = rf"(?:[{other}]\d{{3}})+[{mark}]\d+"
    spaced = rf"(?:[{GROUPERS}]\d{{3}})+(?:[{mark}]\d+)?"
    grouped = rf"[-+]?[1-9]\d{{0,2}}(?:{marked}|{spaced})"
    plain = pc.replace_substring_regex(cells, f"[{other}{GROUPERS}]", "")
    cells = pc.if_else(matches(cells, grouped), plain, cells)
    cells = pc.replace_substring(pc.replace_substring(cells, other, "?"), mark, ".")
    return _cast(pc.if_else(matches(cells, NUMBER.pattern), cells, "nan"))


def _cast(cells: pa.Array) -> np.ndarray:
    return pc.utf8_ltrim(cells, "+").cast(pa.float64()).to_numpy(zero_copy_only=False)
