"""The summaries of propagated labels, and of a certificate of labels."""

import math

import numpy as np

from niceness.base.wording import counted, number, percent
from niceness.data.column import distinct_values
from niceness.data.labels import label_as_text
from niceness.labelling.result import PropagatedLabels
from niceness.outputs.label_certificate import LabelCertificate
from niceness.report.summary import NextStep, Summary, Table

LISTED_CLASSES = 8


def propagated_summary(spread: PropagatedLabels) -> Summary:
    names, codes = distinct_values(spread.labels)
    is_new, rows = spread.propagated, []
    for code in np.argsort(-np.bincount(codes), kind="stable")[:LISTED_CLASSES]:
        own = spread.confidence[(codes == code) & is_new]
        n_given, mean = np.sum(codes == code) - len(own), percent(own.mean()) if len(own) else "-"
        rows.append([label_as_text(names[code]), f"{n_given:,}", f"{len(own):,}", mean])
    hidden = len(names) - len(rows)
    step = NextStep(
        "Have a person label these rows, and pass their labels to spread.certify:",
        "rows = spread.sample(300)",
    )
    return Summary(
        f"Labels of {len(names):,} classes for {spread.n_rows:,} rows ({spread.metric})",
        [spread.verdict],
        Table(["label", "given", "propagated", "mean confidence"], rows),
        {"label": f"the {len(rows)} commonest; {hidden:,} more are not shown"} if hidden else {},
        findings=[finding.text for finding in spread.findings],
        notes=list(spread.notes),
        steps=[step] if is_new.any() else [],
    )


def label_claim(certificate: LabelCertificate) -> str:
    """Return what the certificate guarantees."""
    n_wrong, total = certificate.n_checked - certificate.n_right, certificate.n_rows
    if certificate.n_checked == total:
        return f"Every label was checked, and {n_wrong:,} of the {total:,} were wrong."
    least = math.floor(1000 * certificate["accuracy"].low + 1e-9) / 10
    return (
        f"With {100 * certificate.confidence_level:g}% confidence, at least {least:g}% of the "
        f"{total:,} labels are right, so at most {certificate['wrong'].high:,.0f} are wrong. A "
        f"person checked {counted(certificate.n_checked, 'random one')}, and found "
        f"{n_wrong:,} wrong."
    )


def label_certificate_summary(certificate: LabelCertificate) -> Summary:
    accuracy, wrong = certificate["accuracy"], certificate["wrong"]
    rows = [
        ["accuracy", *(number(x) for x in (accuracy.value, accuracy.low, accuracy.high))],
        ["wrong", *(f"{x:,.0f}" for x in (wrong.value, wrong.low, wrong.high))],
    ]
    return Summary(
        f"{percent(accuracy.value)} of the checked labels are right",
        [label_claim(certificate)],
        Table(["", "estimate", "low", "high"], rows),
        {"low, high": f"confidence bounds for all {certificate.n_rows:,} labels"},
        notes=list(certificate.notes),
    )
