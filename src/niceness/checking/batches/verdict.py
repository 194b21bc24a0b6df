"""Whether the batches mixed and the labels stayed apart, by the rules of `docs/batches.md`."""

from collections.abc import Iterator

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import counted
from niceness.checking.batches.counts import MIN_ROWS
from niceness.checking.batches.fields import BatchFields
from niceness.checking.batches.findings import quoted
from niceness.checking.batches.mixing import MIN_MIXING

# Conventions: batches are only "mostly mixed" if their mean is below the first, or any the second.
MIN_GOOD_MIXING, MIN_GOOD_BATCH = 0.9, 0.8
# Conventions: labels "stay apart" if their mean reaches the first, and each of them the second.
MIN_CONSERVATION, MIN_LABEL_CONSERVATION = 0.9, 0.5
MAX_NAMED_PAIRS = 2
WITHOUT_LABELS = (
    "Without labels, a batch that holds other kinds of rows counts as not mixed, and nothing shows "
    "whether the integration merged different kinds."
)


def batch_verdict(check: BatchFields) -> str:
    if check.by_label:
        unjudged = [*_on_unjudged_batches(check), *_on_unjudged_labels(check)]
        return " ".join([*_on_mixing(check), _on_labels(check), *unjudged])
    table = check.by_batch
    if "mixing" not in check.scores:
        return f"There are too few rows to judge the mixing: {check.undefined['mixing']}."
    score, n_unmixed = _score(check, "mixing"), int(table["unmixed"].sum())
    text = f"The batches are mixed ({score})."
    if n_unmixed:
        verb = "is" if n_unmixed == 1 else "are"
        text = f"{n_unmixed:,} of the {len(check.batches):,} batches {verb} not mixed ({score})."
    elif (table["mixing"] < MIN_MIXING).any():
        text = f"There are too few rows to tell whether all batches are mixed ({score})."
    elif not _is_well_mixed(check):
        text = f"The batches are mostly mixed ({score}); {_least_mixed(check)}."
    return " ".join([text, *_on_unjudged_batches(check), WITHOUT_LABELS])


def _score(check: BatchFields, name: str) -> str:
    return f"{name} {check.scores[name]:.2f}"


def _is_well_mixed(check: BatchFields) -> bool:
    lowest = np.nanmin(check.by_batch["mixing"])
    return check.scores["mixing"] >= MIN_GOOD_MIXING and lowest >= MIN_GOOD_BATCH


def _least_mixed(check: BatchFields) -> str:
    table = check.by_batch
    at = np.nanargmin(table["mixing"])
    where = f" in the label {quoted(table['label'][[at]])}" if check.by_label else ""
    batch, mixing = quoted(table["batch"][[at]]), table["mixing"][at]
    return f"the least mixed is batch {batch}{where}, at {mixing:.2f}"


def _on_unjudged_batches(check: BatchFields) -> Iterator[str]:
    judged = set(check.by_batch["batch"][np.isfinite(check.by_batch["mixing"])])
    if judged and (names := [name for name in check.batches if name not in judged]):
        subject = "Batch {} is" if len(names) == 1 else "Batches {} are"
        of = " of a label that another batch has too" if check.by_label else ""
        yield f"{subject.format(quoted(names))} not judged, for lack of {MIN_ROWS} rows{of}."


def _on_mixing(check: BatchFields) -> Iterator[str]:
    if "mixing" not in check.scores:
        yield (
            f"The mixing cannot be judged, as {check.undefined['mixing']}: nothing tells a "
            "batch's effect from a label's."
        )
        return
    table, score = check.by_batch, _score(check, "mixing")
    n_judged = int(np.isfinite(check.by_label["mixing"]).sum())
    unmixed = [finding.labels[0] for finding in check.findings if finding.kind == "unmixed"]
    low = dict.fromkeys(table["label"][table["mixing"] < MIN_MIXING].tolist())
    unsure = [label for label in low if label not in unmixed]
    judged = counted(n_judged, "label")
    if n_judged < len(check.by_label["label"]):
        judged += " that can be judged"
    if unmixed:
        where = f"{len(unmixed):,} of {judged}" if n_judged > 1 else f"the {judged}"
        yield f"The batches are not mixed in {where}: {quoted(unmixed)}."
    elif unsure:
        yield f"There are too few rows to tell whether the batches are mixed in {quoted(unsure)}."
    elif _is_well_mixed(check):
        where = f"each of the {judged}" if n_judged > 1 else f"the {judged}"
        yield f"The batches are mixed in {where} ({score})."
    else:
        yield f"The batches are mostly mixed ({score}); {_least_mixed(check)}."


def _on_labels(check: BatchFields) -> str:
    if "conservation" not in check.scores:
        return f"Whether the labels stay apart cannot be judged: {check.undefined['conservation']}."
    score, values = _score(check, "conservation"), check.by_label["conservation"]
    if merged := [finding.labels for finding in check.findings if finding.kind == "merged"]:
        pairs = [f"{quoted(names[:1])} with {quoted(names[1:2])}" for names in merged]
        return f"Some labels are merged ({score}): {join_names(pairs, MAX_NAMED_PAIRS)}."
    if merged := [f.labels for f in check.findings if f.kind == "merged_in_batch"]:
        names = dict.fromkeys(labels[0] for labels in merged)
        return f"In some batches, labels are merged with others: {quoted(names)}."
    worst = np.nanargmin(values)
    if check.scores["conservation"] >= MIN_CONSERVATION and values[worst] >= MIN_LABEL_CONSERVATION:
        # A row of a batch that lies apart has no neighbours in the others.
        where = ", as far as unmixed batches can show" if check.by_batch["unmixed"].any() else ""
        return f"The labels stay apart{where} ({score})."
    return (
        f"No two labels are clearly merged, but some overlap ({score}), most of all "
        f"{quoted(check.by_label['label'][[worst]])}."
    )


def _on_unjudged_labels(check: BatchFields) -> Iterator[str]:
    if "mixing" not in check.scores:
        return
    table = check.by_label
    if (is_tiny := table["size"] < MIN_ROWS).any():
        names = quoted(table["label"][is_tiny])
        yield f"Labels of under {MIN_ROWS} rows are not judged at all: {names}."
    is_single = (table["n_batches"] == 1) & ~is_tiny
    if is_single.any():
        verb = "is" if is_single.sum() == 1 else "are each"
        yield (
            f"{quoted(table['label'][is_single])} {verb} in one batch only, which is no failure "
            "to mix."
        )
    if (is_small := np.isnan(table["mixing"]) & ~is_single & ~is_tiny).any():
        yield (
            f"Mixing is not judged in {quoted(table['label'][is_small])}, where no two batches "
            f"have {MIN_ROWS} rows."
        )
