"""A person's decisions as labels and masks, and a bound on the wrong labels that they leave."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from niceness.base.errors import InputError
from niceness.base.output import PathLike
from niceness.base.wording import counted
from niceness.data.labels import Labels, check_labels, label_as_text
from niceness.outputs.decisions import DROP, Decisions, read_decisions
from niceness.outputs.fingerprint import Fingerprint
from niceness.outputs.label_certificate import LabelCertificate


class RemainingErrors(NamedTuple):
    """At most `high` of the `n_labels` that are kept are wrong, if the person made no mistake."""

    high: int
    n_labels: int
    certificate: LabelCertificate  # of the labels as they were given


@dataclass(frozen=True)
class Review:
    """`labels` are all the rows' labels, with the `new_labels` in their places."""

    labels: Labels | None
    is_reviewed: np.ndarray
    is_dropped: np.ndarray
    new_labels: dict[int, object] = field(default_factory=dict)
    certificate: LabelCertificate | None = None
    n_corrected: int = 0  # given labels outside the random sample that the person changed
    notes: tuple[str, ...] = ()

    @classmethod
    def of_nothing(cls, labels: Labels | None, n_rows: int) -> Self:
        return cls(labels, np.zeros(n_rows, bool), np.zeros(n_rows, bool))

    def remaining_errors(self, keep: np.ndarray) -> RemainingErrors | None:
        """Return a bound on the wrong labels among the kept rows, if a random sample gives one.

        The sample bounds how many of the given labels were wrong. Those that the person found are
        corrected or dropped, so they are subtracted. Any other dropped row may have been right, and
        is not. That holds however the kept rows were chosen, so the confidence stays the same.
        """
        if not (certificate := self.certificate) or not self.labels:
            return None
        high = int(certificate["wrong"].high) - (certificate.n_checked - certificate.n_right)
        if self.n_corrected <= high:  # or else the sample was unlucky, and 0 would be no bound
            high -= self.n_corrected
        is_labelled = keep & (self.labels.codes >= 0)
        high = min(high, int(np.sum(is_labelled & ~self.is_reviewed)))
        return RemainingErrors(high, int(is_labelled.sum()), certificate)


def read_review(path: PathLike, data: Fingerprint, labels: Labels | None) -> Review:
    """Return the decisions in a file that was made for this data."""
    review = apply_decisions(read_decisions(path, data), labels, data.n_rows)
    if review.is_dropped.all():
        raise InputError(f"{path} drops every row; keep one at least")
    return review


def apply_decisions(decisions: Decisions, labels: Labels | None, n_rows: int) -> Review:
    by_row, rows = decisions.by_row, np.arange(n_rows)
    is_dropped = np.isin(rows, [row for row, d in by_row.items() if d.action == DROP])
    texts = {row: d.label for row, d in by_row.items() if d.label is not None}
    if labels is None:
        if texts:
            raise InputError("the decisions relabel rows, but there are no labels; add --labels")
        return Review(None, np.isin(rows, list(by_row)), is_dropped)
    values = np.array([*labels.names.tolist(), None], object)[labels.codes]
    known = {label_as_text(name): name for name in labels.names.tolist()}
    typed = {row: _as_label(text, known, labels.names.dtype) for row, text in texts.items()}
    new = {row: label for row, label in typed.items() if label != values[row]}
    sample, certificate = decisions.sample, decisions.certificate
    notes: tuple[str, ...] = ()
    if sample and sample.n_rows != len(labels.rows):
        raise InputError("the decisions' sample is not of these labels; download them again")
    if sample and sample.n_unanswered:
        notes = (
            f"The random sample lacks a decision on {counted(sample.n_unanswered, 'row')}. Finish "
            "it, to get a bound on the wrong labels that remain.",
        )
    sampled = set(sample.rows if sample else ())
    n_corrected = sum(row not in sampled and labels.codes[row] >= 0 for row in new)
    if new:
        values[list(new)] = list(new.values())
        if any(isinstance(label, str) for label in new.values()):
            values = np.array([None if v is None else _text(v) for v in values], object)
        labels = check_labels(values.tolist(), n_rows, takes_quantities=True)
    is_reviewed = np.isin(rows, list(by_row))
    return Review(labels, is_reviewed, is_dropped, new, certificate, int(n_corrected), notes)


def _as_label(text: str, known: dict[str, object], dtype: np.dtype) -> object:
    """Return the class that a text names, or a new one, which among numbers may be a number."""
    if label_as_text(text) in known:
        return known[label_as_text(text)]
    if dtype.kind in "iuf":
        for kind in (int, float):
            with suppress(ValueError):
                if np.isfinite(number := kind(text)):
                    return number
    return text.strip()


def _text(label: object) -> str:
    return label if isinstance(label, str) else label_as_text(label)
