"""The summary of `niceness clean`."""

from collections.abc import Iterator, Sequence

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import counted, percent
from niceness.checking.cleaning.cleaned import REASONS, Cleaned
from niceness.report.summary import NextStep, Summary, Table

# With more parts than this, the table has only their total.
MAX_LISTED_PARTS = 4


def clean_summary(cleaned: Cleaned, output: str, record: str, steps: Sequence[NextStep]) -> Summary:
    keep, split = cleaned.keep, cleaned.split
    masks = {"rows": np.ones(len(keep), bool)}
    if split and len(split.names) <= MAX_LISTED_PARTS:
        masks = {name: split.codes == code for code, name in enumerate(split.names)}
    counts = {"kept": keep} | {name: cleaned.reasons == name for name in REASONS}
    rows = [
        [name, *(f"{np.sum(marked & mask):,}" for mask in masks.values())]
        for name, marked in counts.items()
        if marked.any()
    ]
    n_relabelled = cleaned.n_relabelled
    changed = f", {n_relabelled:,} of them with a new label" if n_relabelled else ""
    verdict = f"{output} has {keep.sum():,} of the {counted(len(keep), 'row')}{changed}."
    if cleaned.uses_graph:
        verdict += (
            " No two are identical, and no near duplicates that the neighbour graph found are "
            "left. A second check builds another graph, and may find more."
        )
    else:
        verdict += f" No duplicates or near duplicates are left{', and so no leaks' * bool(split)}."
    source = "a neighbour graph" if cleaned.uses_graph else "all pairs"
    return Summary(
        f"{counted(len(keep), 'row')}, {source}, {cleaned.metric}",
        [f"{verdict} {record} lists each change, and its reason.", *_on_wrong_labels(cleaned)],
        Table(["", *masks], rows),
        {name: REASONS[name] for name, *_ in rows if name in REASONS},
        findings=list(_findings(cleaned)),
        notes=list(cleaned.notes),
        steps=steps,
    )


def _on_wrong_labels(cleaned: Cleaned) -> Iterator[str]:
    if not (errors := cleaned.review.remaining_errors(cleaned.keep)) or not errors.n_labels:
        return
    sample = errors.certificate
    yield (
        f"With {100 * sample.confidence_level:g}% confidence, at most {errors.high:,} of its "
        f"{counted(errors.n_labels, 'label')} ({percent(errors.high / errors.n_labels)}) are "
        f"wrong, if the review made no mistake. It checked {sample.n_checked:,} random labels of "
        f"the input, and found {sample.n_checked - sample.n_right:,} wrong."
    )


def _findings(cleaned: Cleaned) -> Iterator[str]:
    keep, labels, split = cleaned.keep, cleaned.review.labels, cleaned.split
    is_classes = labels is not None and not labels.is_fractional
    if is_classes and (count := int(cleaned.has_conflict.sum())):
        yield (
            f"{counted(count, 'dropped row')} had another label than the row that was kept. The "
            "record has both, as label and kept_label."
        )
    if labels and is_classes:
        lost = labels.names[np.setdiff1d(labels.codes[labels.rows], labels.codes[keep])]
        if len(lost):
            yield f"No row is left with the label {join_names(map(repr, lost.tolist()), 5)}."
    if split and len(emptied := np.setdiff1d(split.codes, split.codes[keep])):
        names = join_names((repr(split.names[code]) for code in emptied), 5)
        yield f"No row is left in {names}. Make a new split, with `niceness split`."
