"""The page on which a person labels rows, and its summary."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from niceness.base.wording import counted
from niceness.outputs.decisions import Decision, Sample
from niceness.outputs.entries import Entry
from niceness.outputs.fingerprint import Fingerprint
from niceness.outputs.rows import Columns
from niceness.report.review_data import RowList, review_data, sample_data
from niceness.report.summary import Summary, Table

NEXT_READING = (
    "Give each row a label. If you cannot, mark it as unsure, and it will not be chosen again."
)
SAMPLE_READING = (
    "Give every row its true label. The propagated labels are hidden, so that they cannot sway "
    "you. A row that you mark as unsure counts as wrong."
)


@dataclass(frozen=True)
class LabelRequest:
    """The `rows` that a person is asked to label. They may be a `sample` of the labels `assigned`.

    `columns` has the ids and texts of all rows, and `earlier` the decisions of former rounds.
    """

    rows: list[int]
    columns: Columns
    classes: Sequence[str]
    n_labelled: int
    earlier: dict[int, Decision]
    fingerprint: Fingerprint
    sample: Sample | None = None
    assigned: np.ndarray | None = None


def request_review(request: LabelRequest, file_name: str) -> Entry:
    """Return the page's data. Its download has that name."""
    asked = RowList(kind="next", title="To label", reading=NEXT_READING, rows=request.rows)
    sample = None
    if request.sample and request.assigned is not None:
        asked |= {"kind": "sample", "title": "Random sample", "reading": SAMPLE_READING}
        sample = sample_data(request.sample, request.assigned)
    return review_data(
        "label",
        [request.fingerprint],
        request.columns,
        [asked],
        request.classes,
        file_name,
        request.earlier,
        sample,
    )


def request_summary(request: LabelRequest) -> Summary:
    title = f"{counted(len(request.rows), 'row')} to label"
    purpose = "The rows on the page were chosen to teach the most about the others."
    if request.sample:
        title = f"A random sample of {counted(len(request.rows), 'row')} to check"
        purpose = (
            f"Once all of the sample is labelled, it bounds how many of the "
            f"{request.sample.n_rows:,} propagated labels are wrong."
        )
    notes = []
    if "text" not in request.columns:
        notes.append("The page has no text for the rows. To show a column, pass --show.")
    counts = {
        "rows": request.fingerprint.n_rows,
        "labelled rows": request.n_labelled,
        "classes": len(request.classes),
    }
    table = Table(["", "so far"], [[name, f"{count:,}"] for name, count in counts.items()])
    return Summary(title, [purpose], table, notes=notes)
