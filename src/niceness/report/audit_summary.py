"""The table and the plain sentences for one audit or several."""

from collections.abc import Iterator, Sequence

import numpy as np

from niceness.auditing.result import Audit
from niceness.base.errors import listing
from niceness.base.wording import counted, number, percent
from niceness.measures.catalog import SCORES
from niceness.report.summary import Summary, Table, estimate

# These ranked reductions best by the test accuracy that they lost; see `docs/thesis.md`.
LEADING = ("nn_error", "recall", "trustworthiness", "continuity", "knn_error")
# The transfer bound is called informative below this share of the value that it has for all pairs.
INFORMATIVE = 0.5


def audit_summary(audits: Sequence[Audit]) -> Summary:
    first = audits[0]
    scope = f"all {first.n_rows * (first.n_rows - 1) // 2:,} pairs"
    scope = f"{first.sample:,} anchors against all" if first.sample else scope
    title = (
        f"{counted(first.n_rows, 'row')}, {scope}, "
        f"{first.original.metric}, k = {first.k}{', standardized' * first.standardized}"
    )
    sentences = [*(" ".join(_on_reduction(a)) for a in audits if a.reduced), *_on_labels(first)]
    notes = [n for a in audits for n in (*_on_intervals(a), *_on_undefined(a), *a.notes)]
    return Summary(title, _table(audits), sentences, list(dict.fromkeys(notes)))


def _table(audits: Sequence[Audit]) -> Table:
    original = audits[0].original
    reductions = [(audit, audit.reduced) for audit in audits if audit.reduced]
    spaces = [original, *(space for _, space in reductions)]
    lines = [
        ["dimensions", *(f"{space.dimensions:,}" for space in spaces)],
        ["bytes per vector", *(f"{space.bytes_per_vector:,}" for space in spaces)],
    ]
    if any(space.metric != original.metric for space in spaces):
        lines.append(["metric", *(space.metric for space in spaces)])
    if any(audit.scale != 1 for audit in audits):
        lines.append(["scale", "", *(number(audit.scale) for audit, _ in reductions)])
    for name in dict.fromkeys([*LEADING, *SCORES]):
        if any(name in space.scores for space in spaces):
            lines.append([name, *(estimate(space.scores.get(name)) for space in spaces)])
        elif any(name in audit.scores for audit in audits):
            lines.append([name, "", *(estimate(audit.scores.get(name)) for audit in audits)])
        if name == "shrunk" and any(audit.pca_bound for audit in audits):
            lines.append(["  PCA bound", "", *(_pca_bound(audit) for audit in audits)])
    return Table(["", "original", *(audit.name for audit, _ in reductions)], lines)


def _pca_bound(audit: Audit) -> str:
    if audit.pca_bound is None:
        return "-"
    return "vacuous" if audit.pca_bound.high[-1] >= 1 else number(audit.pca_bound.high[-1])


def _on_labels(audit: Audit) -> Iterator[str]:
    if scores := audit.original.scores:
        yield (
            f"In the original, {percent(scores['nn_error'].value)} of rows have a nearest row of "
            f"another label, and {percent(scores['neighborhood_hit'].value)} of a row's "
            f"{audit.k} nearest share its label. {_on_conflicts(audit)}"
        )


def _on_conflicts(audit: Audit) -> str:
    count = audit.identical_conflicts
    rows = "anchor" if audit.sample else "row"
    identical = (
        f"{counted(count, rows)} {'is' if count == 1 else 'are'} identical to a row with another "
        "label."
        if count
        else f"No {rows} is identical to a row with another label."
    )
    pairs = [f"{c.first} and {c.second} ({counted(c.n_rows, rows)})" for c in audit.confusions]
    return f"Most confused: {'; '.join(pairs[:3])}. {identical}" if pairs else identical


def _on_reduction(audit: Audit) -> Iterator[str]:
    assert audit.reduced
    ratio = audit.original.bytes_per_vector / audit.reduced.bytes_per_vector
    size = f"{ratio:.3g} times smaller" if ratio >= 1.005 else "no smaller"
    effect = ""
    if audit.reduced.scores:
        before, after = (s.scores["nn_error"].value for s in (audit.original, audit.reduced))
        change = "leaves" if before == after else "takes"
        ends = "at" if before == after else f"from {percent(before)} to"
        effect = f", {change} the nearest-neighbour label error {ends} {percent(after)},"
    recall = audit.scores["recall"]
    limits = f" ({percent(recall.low)} to {percent(recall.high)})" * bool(audit.sample)
    yield (
        f"{audit.name} is {size}{effect} and keeps {percent(recall.value)}{limits} of each row's "
        f"{audit.k} nearest neighbours (queries reduced too)."
    )
    if "shrunk" in audit.scores:
        pairs = "the anchors' pairs" if audit.sample else "the pairs"
        moved = audit.scores["shrunk"].value + audit.scores["stretched"].value
        if moved:
            yield f"It halves or doubles the distance of {percent(moved)} of {pairs}."
        else:
            yield f"None of {pairs} has its distance halved or doubled."
    yield from _on_transfer(audit)


def _on_intervals(audit: Audit) -> Iterator[str]:
    if audit.sample or audit.approximate:
        maxima = " The largest ratios are lower bounds." * bool(
            audit.sample and "distortion" in audit.scores
        )
        rough = f" Those of {listing(audit.approximate)} are approximate." * bool(audit.approximate)
        yield (
            f"Each interval holds on this data set with {100 * audit.confidence_level:g}% "
            f"confidence.{rough}{maxima}"
        )


def _on_transfer(audit: Audit) -> Iterator[str]:
    bound, measured = audit.transfer_bound, audit.original.pl_conditional
    if bound is None or measured is None or not measured.value[-1] > 0:
        return
    useful = np.flatnonzero(bound.high < INFORMATIVE * measured.value[-1])
    if useful.size:
        at = useful[-1]
        yield (
            f"By the transfer bound, at most {percent(bound.high[at])} of its pairs closer than "
            f"{bound.radius[at]:.4g} differ in label."
        )
    else:
        yield "The transfer bound is too loose to be informative here."


def _on_undefined(audit: Audit) -> Iterator[str]:
    for reason in dict.fromkeys(audit.undefined.values()):
        names = listing(name for name, why in audit.undefined.items() if why == reason)
        yield f"Undefined for {audit.name}: {names} ({reason})."
