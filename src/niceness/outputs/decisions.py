"""What a person decided on a review page, read from the file that the page downloads.

`docs/formats.md` specifies the file, and `report/templates/review-decisions.js` writes it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from niceness.base.errors import InputError
from niceness.base.output import PathLike
from niceness.base.serialising.documents import FORMAT
from niceness.outputs.entries import Entry
from niceness.outputs.fingerprint import Fingerprint
from niceness.outputs.label_certificate import LabelCertificate, sample_order

Page = Literal["check", "label"]

ACCEPT, RELABEL, DROP, UNSURE = "accept", "relabel", "drop", "unsure"
ACTIONS = {"check": (ACCEPT, RELABEL, DROP), "label": (RELABEL, UNSURE)}
APPLIED_BY = {"check": "clean", "label": "label"}
# The kinds of a check's findings whose rows its page lists.
REVIEWED_FINDINGS = (
    "leaked",
    "shared_twins",
    "conflicting_twins",
    "wrong_labels",
    "twins",
    "outliers",
)
SAMPLE_SIZE = 300  # enough to show 99% accuracy, if none is found wrong


class Decision(NamedTuple):
    """An action on one row. Only a `RELABEL` has a label, which is text, and may be a new class."""

    action: str
    label: str | None = None


@dataclass(frozen=True)
class Sample:
    """Random `rows` out of `n_rows`, all drawn before any was checked, and the `answers` so far.

    If it is a sample of propagated labels, `propagated` is the hash of all the labels.
    """

    n_rows: int
    confidence_level: float
    rows: tuple[int, ...]
    answers: Mapping[int, Decision]
    propagated: str | None = None

    @property
    def n_unanswered(self) -> int:
        return len(self.rows) - len(self.answers)

    def certify(self, n_right: int) -> LabelCertificate:
        """Return the bounds for the whole sample, so a row with no answer counts as wrong."""
        return LabelCertificate(self.n_rows, len(self.rows), n_right, self.confidence_level)


@dataclass(frozen=True)
class Decisions:
    """The decisions on the `listed` rows, by row number, and the random sample if one was begun."""

    listed: Mapping[int, Decision]
    sample: Sample | None = None

    @property
    def by_row(self) -> dict[int, Decision]:
        """Every decision. The sample's answer overrides a row's other one, unless that drops it."""
        dropped = {row: each for row, each in self.listed.items() if each.action == DROP}
        return {**self.listed, **(self.sample.answers if self.sample else {}), **dropped}

    @property
    def certificate(self) -> LabelCertificate | None:
        """The bounds on a check's labels as they were given, once its sample is finished."""
        if not self.sample or self.sample.n_unanswered:
            return None
        return self.sample.certify(sum(a.action == ACCEPT for a in self.sample.answers.values()))


def download_name(source: str | None) -> str:
    """Return the name under which the page of a check of this data downloads its decisions."""
    return f"{Path(source or 'check').stem}-decisions.json"


def draw_sample(rows: np.ndarray, size: int, confidence_level: float, labels_hash: str) -> Sample:
    """Return a sample of the rows, seeded by the hash of their labels.

    So the same labels cannot be sampled again for a luckier result, and labels that have learnt
    from one sample get an unrelated one.
    """
    drawn = sample_order(rows, int(labels_hash, 16))[:size]
    return Sample(len(rows), confidence_level, tuple(drawn.tolist()), {})


def read_decisions(path: PathLike, data: Fingerprint, page: Page = "check") -> Decisions:
    """Return the decisions in a file, which must come from this kind of page and this data."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
        _check_origin(document, data, page)
        sample = document.get("sample")
        listed = _read_rows(document["decisions"], data.n_rows, page)
        return Decisions(listed, _read_sample(sample, data.n_rows, page) if sample else None)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{path} is no file of decisions, or is damaged; download it from the page again"
        ) from None


def _check_origin(document: Entry, data: Fingerprint, page: Page) -> None:
    if document["kind"] != "decisions":
        raise ValueError
    if document["format"] != FORMAT:
        raise InputError(f"has format {document['format']}; upgrade niceness to read it")
    if (origin := document["page"]) != page:
        raise InputError(
            f"comes from a page of `niceness {origin}`; pass it to `niceness {APPLIED_BY[origin]}`"
        )
    theirs, remedy = document["data"], "pass the data and --labels that the page was made from"
    if theirs["n_rows"] != data.n_rows:
        raise InputError(
            f"was made for other data, with {theirs['n_rows']:,} rows and not {data.n_rows:,}; "
            f"{remedy}"
        )
    if data.vectors not in theirs["vectors"]:
        raise InputError(
            "was made for other data: the vectors, their columns or the order of the rows differ; "
            "pass the data that the page was made from, and leave out the same columns"
        )
    if theirs["labels"] != data.labels:
        raise InputError(f"was made for other data: the labels differ; {remedy}")


def _read_sample(sample: Entry, n_rows: int, page: Page) -> Sample:
    rows, level = _row_numbers(sample["rows"], n_rows), float(sample["confidence_level"])
    answers = _read_rows(sample["answers"], n_rows, page)
    is_sound = 0 < len(rows) <= sample["n_rows"] <= n_rows and 0 < level < 1
    if not is_sound or not answers.keys() <= set(rows):
        raise ValueError
    return Sample(int(sample["n_rows"]), level, rows, answers, sample.get("propagated"))


def _read_rows(entries: list[Entry], n_rows: int, page: Page) -> dict[int, Decision]:
    decisions = {}
    for row, entry in zip(_row_numbers([e["row"] for e in entries], n_rows), entries, strict=True):
        if (action := entry["action"]) not in ACTIONS[page]:
            raise InputError(
                f"has the action {action!r} for row {row}; use {', '.join(ACTIONS[page])}"
            )
        label = entry.get("label") if action == RELABEL else None
        if action == RELABEL and not (isinstance(label, str) and label.strip()):
            raise InputError(f"gives row {row} no new label; write one, in quotes")
        decisions[row] = Decision(action, label)
    return decisions


def _row_numbers(rows: list[int], n_rows: int) -> tuple[int, ...]:
    seen = set()
    for row in rows:
        if type(row) is not int or not 0 <= row < n_rows:
            raise InputError(f"names the row {row!r}, but rows are numbered 0 to {n_rows - 1}")
        if row in seen:
            raise InputError(f"names row {row} twice; keep one of them")
        seen.add(row)
    return tuple(rows)
