"""Whether the batches mixed and the labels stayed apart, by the rules of `docs/batches.md`."""

from collections.abc import Iterator

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import counted
from niceness.checking.batches.counts import MIN_ROWS
from niceness.checking.batches.fields import BatchFields
from niceness.checking.batches.findings import quoted
from niceness.checking.batches.mixing import MIN_MIXING

# A convention: below this, batches are only "mostly mixed".
MIN_GOOD_MIXING = 0.9
# Conventions: labels "stay apart" if their mean reaches the first, and each of them the second.
MIN_CONSERVATION, MIN_LABEL_CONSERVATION = 0.9, 0.5
MAX_NAMED_PAIRS = 2
WITHOUT_LABELS = (
    "Without labels, a batch that holds other kinds of rows counts as not mixed, and nothing shows "
    "whether the integration merged different kinds."
)


def batch_verdict(check: BatchFields) -> str:
    if check.by_label:
        return " ".join([*_on_mixing(check), _on_labels(check), *_on_unjudged_labels(check)])
    table = check.by_batch
    if "mixing" not in check.scores:
        return f"There are too few rows to judge the mixing: {check.undefined['mixing']}."
    score, n_unmixed = _score(check, "mixing"), int(table["unmixed"].sum())
    text = f"The batches are {_degree(check)}mixed ({score})."
    if n_unmixed:
        verb = "is" if n_unmixed == 1 else "are"
        text = f"{n_unmixed:,} of the {check.n_batches:,} batches {verb} not mixed ({score})."
    elif (table["mixing"] < MIN_MIXING).any():
        text = f"There are too few rows to tell whether all batches are mixed ({score})."
    return f"{text} {WITHOUT_LABELS}"


def _score(check: BatchFields, name: str) -> str:
    return f"{name} {check.scores[name]:.2f}"


def _degree(check: BatchFields) -> str:
    return "" if check.scores["mixing"] >= MIN_GOOD_MIXING else "mostly "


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
        yield f"The batches are not mixed in {where}: {quoted(unmixed)} ({score})."
    elif unsure:
        yield (
            f"No batch clearly lies apart ({score}), but some have too few rows to tell in "
            f"{quoted(unsure)}."
        )
    else:
        where = f"each of the {judged}" if n_judged > 1 else f"the {judged}"
        yield f"The batches are {_degree(check)}mixed in {where} ({score})."


def _on_labels(check: BatchFields) -> str:
    if "conservation" not in check.scores:
        return f"Whether the labels stay apart cannot be judged: {check.undefined['conservation']}."
    score, values = _score(check, "conservation"), check.by_label["conservation"]
    if merged := [finding.labels for finding in check.findings if finding.kind == "merged"]:
        pairs = [f"{quoted(names[:1])} with {quoted(names[1:2])}" for names in merged]
        return f"Some labels are merged ({score}): {join_names(pairs, MAX_NAMED_PAIRS)}."
    worst = np.nanargmin(values)
    if check.scores["conservation"] >= MIN_CONSERVATION and values[worst] >= MIN_LABEL_CONSERVATION:
        # A row of a batch that lies apart has no neighbours in the others.
        where = ", at least within each batch" if check.by_batch["unmixed"].any() else ""
        return f"The labels stay apart{where} ({score})."
    return (
        f"No two labels are clearly merged, but some overlap ({score}), most of all "
        f"{quoted(check.by_label['label'][[worst]])}."
    )


def _on_unjudged_labels(check: BatchFields) -> Iterator[str]:
    if "mixing" not in check.scores:
        return
    table = check.by_label
    is_single = table["n_batches"] == 1
    if is_single.any():
        verb = "is" if is_single.sum() == 1 else "are each"
        yield (
            f"{quoted(table['label'][is_single])} {verb} in one batch only, which is no failure "
            "to mix."
        )
    if (is_small := np.isnan(table["mixing"]) & ~is_single).any():
        yield (
            f"Mixing is not judged in {quoted(table['label'][is_small])}, where no two batches "
            f"have {MIN_ROWS} rows."
        )
