"""The data of a page on which a person reviews or labels rows, for `templates/review-*.js`.

A page has lists of rows. It holds each row's id, split, label and text once, however many lists
name the row.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NotRequired, TypedDict

import numpy as np

from niceness.base.serialising.documents import FORMAT
from niceness.outputs.decisions import Decision, Page, Sample
from niceness.outputs.entries import Entry
from niceness.outputs.fingerprint import Fingerprint
from niceness.outputs.rows import Columns
from niceness.report.map_data import group_names
from niceness.stats.proportions import fewest_in_population

SHOWN_COLUMNS = ("id", "part", "label", "text")


class RowList(TypedDict):
    """Rows to decide on. Each further list has a value for every row."""

    kind: str
    title: str
    reading: str
    rows: list[int]
    group: NotRequired[list[int]]
    suggestion: NotRequired[list[str]]
    cleaning: NotRequired[list[str]]  # what `niceness clean` does with it, given no decisions
    score: NotRequired[list[float]]
    score_title: NotRequired[str]
    partner: NotRequired[list[int]]  # another row to show beside it, or -1
    partner_title: NotRequired[str]


def review_data(
    page: Page,
    fingerprints: Sequence[Fingerprint],
    columns: Columns,
    lists: Sequence[RowList],
    classes: Sequence[str] | None,
    file_name: str,
    earlier: Mapping[int, Decision],
    sample: Entry | None,
) -> Entry:
    """Return what the scripts read. `classes` is None for a quantity.

    There is a fingerprint for each embedding of the rows. With none, the page takes no decisions.
    """
    named = [rows for each in lists for rows in (each["rows"], each.get("partner", []))]
    rows = np.unique(np.concatenate([np.array(part, int) for part in (*named, [*earlier])]))
    rows, data = rows[rows >= 0], None
    shown = {n: group_names(columns[n][rows]).tolist() for n in SHOWN_COLUMNS if n in columns}
    if fingerprints:
        first, vectors = fingerprints[0], sorted(each.vectors for each in fingerprints)
        data = {"n_rows": first.n_rows, "vectors": vectors, "labels": first.labels}
    entries = [[row, *decision] for row, decision in earlier.items()]
    key = _storage_key(page, data, entries, sample and sample["propagated"])
    return {
        "format": FORMAT,
        "page": page,
        "data": data,
        "key": key,
        "file": file_name,
        "rows": {"row": rows.tolist(), **shown},
        "lists": list(lists),
        "classes": list(classes or ()),
        "is_quantity": classes is None,
        "earlier": entries,
        "sample": sample and sample | {"key": _storage_key(key, sample["rows"])},
    }


def sample_data(sample: Sample, labels: np.ndarray) -> Entry:
    """Return a sample of these labels, with the bound for each number that may be found wrong."""
    return {
        "n_rows": sample.n_rows,
        "confidence_level": sample.confidence_level,
        "propagated": sample.propagated,
        "rows": sample.rows,
        "labels": group_names(labels[list(sample.rows)]).tolist(),
        "most_wrong": _most_wrong(sample.n_rows, len(sample.rows), sample.confidence_level),
    }


@lru_cache(maxsize=8)
def _most_wrong(n_rows: int, size: int, confidence_level: float) -> tuple[int, ...]:
    """Return `LabelCertificate`'s upper bounds, without the cost of its lower ones."""
    return tuple(
        n_rows - fewest_in_population(size - n_wrong, size, n_rows, 1 - confidence_level)
        for n_wrong in range(size + 1)
    )


def _storage_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
