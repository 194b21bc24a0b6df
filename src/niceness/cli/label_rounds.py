"""What `niceness label` does with the given labels and a person's decisions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from niceness.base.errors import InputError
from niceness.data.column import distinct_values
from niceness.data.labels import NO_LABEL, Labels, NoLabels, check_labels
from niceness.inputs.options import Options
from niceness.inputs.raw import RawInputs
from niceness.labelling.result import PropagatedLabels
from niceness.labelling.run import missing_markers, next_rows, propagate
from niceness.outputs.decisions import UNSURE, Decision, Decisions, draw_sample
from niceness.outputs.fingerprint import Fingerprint, hash_labels
from niceness.outputs.label_certificate import LabelCertificate
from niceness.outputs.rows import Columns
from niceness.report.label_page import LabelRequest
from niceness.report.map_data import group_names

WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def given_labels(values: object, n_rows: int, unlabelled: object) -> tuple[Labels, list[str]]:
    """Return the labels of `--labels`, of which there may be none, and any markers of no label."""
    nothing = Labels(np.full(n_rows, NO_LABEL), np.array([], int))
    if values is None:
        return nothing, []
    try:
        labels = check_labels(values, n_rows, "labels", "the vectors", unlabelled)
    except NoLabels:
        return nothing, []
    if unlabelled is None and (markers := missing_markers(labels)):
        return given_labels(values, n_rows, markers)[0], markers
    return labels, []


def with_decisions(labels: Labels, decisions: Mapping[int, Decision]) -> np.ndarray:
    """Return each row's label, or None. The labels keep their type if all the new ones fit it."""
    texts = group_names(labels.names).tolist()
    typed = {row: label for row, (_, label) in decisions.items() if label is not None}
    values = dict(zip(texts, labels.names.tolist(), strict=True))
    new = set(typed.values()) - values.keys()
    if labels.names.dtype.kind in "iuf" and all(map(WHOLE_NUMBER.fullmatch, new)):
        values |= {text: int(text) for text in new}
    elif new:
        values = {text: text for text in (*texts, *new)}
    column = np.array([*(values[text] for text in texts), None], object)[labels.codes]
    column[list(typed)] = [values[text] for text in typed.values()]
    return column


@dataclass(frozen=True)
class Rounds:
    """The data, with all that a person has decided on it. `columns` are those that a page shows."""

    raw: RawInputs
    given: Labels
    decisions: Decisions
    fingerprint: Fingerprint
    columns: Columns
    may_standardize: bool
    options: Options

    def ask_next(self, count: int) -> LabelRequest:
        """Return the rows to label next, other than those that the person was unsure of."""
        earlier = self.decisions.by_row
        unsure = [row for row, decision in earlier.items() if decision.action == UNSURE]
        raw = replace(self.raw, labels=with_decisions(self.given, earlier))
        rows = next_rows(raw, count + len(unsure), self.may_standardize, self.options)
        if not len(rows := rows[~np.isin(rows, unsure)]):
            raise InputError("no row is left to label; write the labels with -o")
        if len(rows) > count:  # thinned evenly, as rows chosen for different reasons lie together
            rows = rows[np.arange(count) * len(rows) // count]
        return self._request(rows.tolist())

    def ask_sample(self, size: int) -> LabelRequest:
        """Return a random sample of the propagated labels. A former sample's answers teach them."""
        spread = self._propagate(self.decisions.by_row)
        if not len(rows := np.flatnonzero(spread.propagated)):
            raise InputError("no label is propagated, so none needs checking; write them with -o")
        labels_hash = _hash_of(spread)
        sample = draw_sample(rows, size, self.options.confidence_level, labels_hash)
        sample = replace(sample, propagated=labels_hash)
        return replace(self._request(list(sample.rows)), sample=sample, assigned=spread.labels)

    def finish(self) -> tuple[PropagatedLabels, LabelCertificate | None]:
        """Return every row's label, and the certificate if a sample has been finished.

        A sample's answers correct their own rows. They teach the models nothing, as the other
        labels would then no longer be the ones that were sampled.
        """
        spread = self._propagate(self.decisions.listed)
        if (sample := self.decisions.sample) is None:
            return spread, None
        if sample.propagated != _hash_of(spread) or sample.n_rows != spread.propagated.sum():
            raise InputError(
                "the sample in --decisions was drawn from other propagated labels than these; "
                "pass the same --metric, --graph, --standardize and --seed as then, or draw a new "
                "one with --sample, which keeps your answers as labels"
            )
        answered = {row: label for row, (_, label) in sample.answers.items() if label is not None}
        texts = group_names(spread.labels[list(answered)])
        n_right = sum(ours == theirs for ours, theirs in zip(texts, answered.values(), strict=True))
        names, codes = distinct_values(spread.labels)
        corrected = with_decisions(Labels(codes, names), sample.answers)
        labels = check_labels(corrected, spread.n_rows)
        is_new = spread.propagated.copy()
        is_new[list(answered)] = False
        rows = {
            "assigned_label": labels.names[labels.codes],
            "confidence": np.where(is_new, spread.confidence, 1.0),
            "propagated": is_new,
        }
        certificate = None if sample.n_unanswered else sample.certify(n_right)
        return replace(spread, rows=spread.rows | rows), certificate

    def _propagate(self, decisions: Mapping[int, Decision]) -> PropagatedLabels:
        raw = replace(self.raw, labels=with_decisions(self.given, decisions))
        return propagate(raw, self.may_standardize, self.options)

    def _request(self, rows: list[int]) -> LabelRequest:
        earlier = self.decisions.by_row
        typed = {row: label for row, (_, label) in earlier.items() if label is not None}
        classes = list(dict.fromkeys([*group_names(self.given.names), *typed.values()]))
        n_labelled = len(np.union1d(self.given.rows, list(typed)))
        return LabelRequest(rows, self.columns, classes, n_labelled, earlier, self.fingerprint)


def _hash_of(spread: PropagatedLabels) -> str:
    names, codes = distinct_values(spread.labels)
    return hash_labels(Labels(codes, names))
