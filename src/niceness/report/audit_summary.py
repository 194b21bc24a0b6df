"""The summary of one audit, or of several reductions of the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

import numpy as np

from niceness.auditing.fields import WITHIN_GROUPS, audit_details
from niceness.auditing.grouped_verdict import in_report_order
from niceness.auditing.result import Audit
from niceness.auditing.verdict import (
    MARKS,
    comparison_verdict,
    informative_baselines,
    is_good_for_all_uses,
    judgements,
)
from niceness.base.errors import join_names
from niceness.base.values import Estimate
from niceness.base.wording import counted, number, percent
from niceness.measures.catalog import SCORES
from niceness.outputs.finding import Finding
from niceness.report.summary import NextStep, Summary, Table, describe_graph, format_estimate

# These come first among all scores, as they best predicted test accuracy; see `docs/thesis.md`.
LEADING = (
    "nn_error",
    "nn_error_ungrouped",
    WITHIN_GROUPS,
    "recall",
    "rnx_auc",
    "trustworthiness",
    "continuity",
)
LABEL_SCORES = ("nn_error", "nn_error_ungrouped", "knn_error", "neighborhood_hit")
BASELINE_NAMES = {"pca": "PCA baseline", "clusters": "groups alone", "chance": "chance"}
# The transfer bound is mentioned only below this share of the value that it has for all pairs.
MAX_USEFUL_BOUND = 0.5
MEANINGS = {
    "recall": "share of each row's {k} nearest neighbours that are kept",
    "pearson": "correlation of all distances, before and after",
    "nn_error": "share of rows whose nearest row has another label",
    "nn_error_ungrouped": "the same, with rows of one batch (groups) as neighbours",
    "knn_error": "share of rows that a vote of their {k} nearest mislabels",
    "neighborhood_hit": "share of a row's {k} nearest that have its label",
    WITHIN_GROUPS: "share of each row's nearest neighbours in its own group that are kept",
}
GROUPED_MEANINGS = MEANINGS | {
    "nn_error": "share of rows whose nearest row from another group has another label",
    "nn_error_ungrouped": "the same, with the nearest row from any group",
}


def audit_summary(audits: Sequence[Audit]) -> Summary:
    audits = in_report_order(audits)
    first, is_alone = audits[0], len(audits) == 1
    scope = f"all {first.n_rows * (first.n_rows - 1) // 2:,} pairs"
    if first.sample:
        scope = f"{first.sample:,} sampled rows against all"
    elif first.graph:
        scope = describe_graph(first.graph)
    title = f"{counted(first.n_rows, 'row')}, {scope}, {first.original.metric}, k = {first.k}"
    table = _main_table(first) if is_alone else _comparison_table(audits)
    notes = [note for audit in audits for note in audit.notes]
    notes += [
        f"{audit.name} kept {counted(audit.reduced.dimensions, 'dimension')}."
        for audit in audits
        if audit.reduced and "pca:auto" in audit.name.lower()
    ]
    if any(f.labels for a in audits for f in a.findings) and "cluster" in first.rows:
        notes.append(
            "Clusters are from k-means on the original; --rows or to_frame() has each row's."
        )
    details = [] if is_alone else [audit.verdict for audit in audits]
    details += [" ".join(_describe_reduction(audit)) for audit in audits if audit.reduced]
    details += _describe_labels(first) if first.reduced else []
    details += [text for a in audits for text in (*_describe_intervals(a), *_describe_undefined(a))]
    return Summary(
        f"{title}, standardized" if first.standardized else title,
        [comparison_verdict(audits)] if first.reduced else list(_describe_labels(first)),
        table,
        _legend(audits, table),
        findings=[text for audit in audits for text in _findings(audit, is_alone)],
        notes=list(dict.fromkeys(notes)),
        unmet=[text for audit in audits for text in audit_details(audit).unmet],
        steps=_next_steps(audits),
        details=list(dict.fromkeys(details)),
        all_scores=_all_scores(audits),
        settings={
            "rows": f"{first.n_rows:,}",
            "metric": first.original.metric,
            "k": first.k,
            "standardized": first.standardized,
            **_sampling_settings(first),
        },
    )


def _legend(audits: Sequence[Audit], table: Table) -> dict[str, str]:
    has_groups = audit_details(audits[0]).has_groups
    meanings = GROUPED_MEANINGS if has_groups else MEANINGS
    names = [*table.header, *(row[0] for row in table.rows)]
    legend = {n: meanings[n].format(k=audits[0].k) for n in names if n in meanings}
    if len(audits) > 1 and not has_groups:
        text = "whether it is fit for seeing groups, trusting neighbours and reading distances"
        if any(j.score == "group distances" for audit in audits for j in judgements(audit)):
            text += " between groups (not judged by pearson)"
        legend["groups, neighbours, distances"] = text
    return legend


def _sampling_settings(audit: Audit) -> dict[str, object]:
    if graph := audit.graph:
        return {
            "neighbours": describe_graph(graph),
            "rows searched exactly": f"{graph.n_anchors:,}",
            "confidence": audit.confidence_level,
        }
    return {"sample": audit.sample, "confidence": audit.confidence_level} if audit.sample else {}


def _findings(audit: Audit, is_alone: bool) -> list[str]:
    """Return the leading findings, or for each of several reductions just the first."""
    shown = leading_findings(audit, 3) if is_alone else audit.findings[:1]
    texts = [finding.text if is_alone else f"{audit.name}: {finding.text}" for finding in shown]
    if rest := len(audit.findings) - len(shown):
        texts[-1] += f" ({counted(rest, 'more finding')} with --html)"
    return texts


def leading_findings(audit: Audit, count: int) -> list[Finding]:
    """Return `count` findings on groups, shared between their two kinds, and all the others."""
    kinds = [[f for f in audit.findings if f.kind == kind] for kind in ("merged", "split")]
    in_turn = [finding for pair in zip_longest(*kinds) for finding in pair if finding]
    dropped = set(map(id, in_turn[count:]))
    return [finding for finding in audit.findings if id(finding) not in dropped]


def _next_steps(audits: Sequence[Audit]) -> list[NextStep]:
    if not audits[0].reduced:
        text = "Find the wrong labels, duplicates and outliers:"
        return [NextStep(text, "niceness.check(vectors, labels)")]
    if is_good_for_all_uses(audits):
        return []
    if not audits[0].rows:
        return []  # loaded from the command's JSON, which has no rows to show
    text = "See which rows suffer, on a page"
    if not all(audit.baselines for audit in audits):
        text += " (with explain=True it has findings and baselines too)"
    return [NextStep(f"{text}:", 'result.to_html("audit.html")')]


def _main_table(audit: Audit) -> Table:
    """Return the size and the few scores that the verdict rests on, before and after."""
    before = audit.original
    if (after := audit.reduced) is None:
        rows = [[n, format_estimate(before.scores[n])] for n in LABEL_SCORES if n in before.scores]
        return Table(["", "original"], rows)
    rows = [["bytes per vector", f"{before.bytes_per_vector:,}", f"{after.bytes_per_vector:,}"]]
    names = ["recall", "pearson", *LABEL_SCORES[:2]]
    if audit_details(audit).has_groups:
        names = [*LABEL_SCORES[:2], WITHIN_GROUPS, "recall", "pearson"]
    for name in names:
        if name in audit.scores:
            rows.append([name, "", format_estimate(audit.scores[name])])
        elif name in before.scores:
            rows.append([name, *(format_estimate(s.scores.get(name)) for s in (before, after))])
    return Table(["", "original", audit.name], rows)


def _comparison_table(audits: Sequence[Audit]) -> Table:
    """Return a row for each reduction, with its main scores and its mark for each use."""
    scores = [{**a.scores, **(a.reduced.scores if a.reduced else {})} for a in audits]
    marks = [{judged.topic: MARKS[judged.mark] for judged in judgements(a)} for a in audits]
    uses = [use for use in ("groups", "neighbours", "distances") if any(use in m for m in marks)]
    names = ["recall", "pearson", "nn_error"]
    if audit_details(audits[0]).has_groups:
        names, uses = ["nn_error", WITHIN_GROUPS, "recall", "pearson"], []
    original, names = audits[0].original, [name for name in names if name in scores[0]]
    cells = [format_estimate(original.scores[n]) if n in original.scores else "" for n in names]
    rows = [["original", f"{original.bytes_per_vector:,}", *cells, *("" for _ in uses)]]
    for audit, own_scores, own_marks in zip(audits, scores, marks, strict=True):
        assert audit.reduced
        cells = [format_estimate(own_scores.get(name)) for name in names]
        cells += [own_marks.get(use, "-") for use in uses]
        rows.append([audit.name, f"{audit.reduced.bytes_per_vector:,}", *cells])
    return Table(["", "bytes", *names, *uses], rows)


def _shared_baselines(audits: Sequence[Audit]) -> dict[str, Mapping[str, Estimate]]:
    first, *others = map(informative_baselines, audits)
    shared = (n for n in BASELINE_NAMES if n in first and all(o.get(n) == first[n] for o in others))
    return {BASELINE_NAMES[name]: first[name] for name in shared}


def _all_scores(audits: Sequence[Audit]) -> Table:
    original = audits[0].original
    reductions = [(audit, audit.reduced) for audit in audits if audit.reduced]
    spaces = [original, *(space for _, space in reductions)]
    rows = [
        ["dimensions", *(f"{space.dimensions:,}" for space in spaces)],
        ["bytes per vector", *(f"{space.bytes_per_vector:,}" for space in spaces)],
    ]
    if any(space.metric != original.metric for space in spaces):
        rows.append(["metric", *(space.metric for space in spaces)])
    if any(audit.scale != 1 or "stress" in audit.scores for audit in audits):
        rows.append(["scale", "", *(number(audit.scale) for audit, _ in reductions)])
    for name in dict.fromkeys([*LEADING, *SCORES]):
        if any(name in space.scores for space in spaces):
            rows.append([name, *(format_estimate(space.scores.get(name)) for space in spaces)])
        elif any(name in audit.scores for audit in audits):
            rows.append([name, "", *(format_estimate(audit.scores.get(name)) for audit in audits)])
        if name == "shrunk" and any(bounds := [_pca_bound(audit) for audit in audits]):
            rows.append(["  PCA bound", "", *bounds])
    baselines = _shared_baselines(audits)
    for row in rows:
        row += [format_estimate(s[row[0]]) if row[0] in s else "" for s in baselines.values()]
    return Table(["", "original", *(audit.name for audit, _ in reductions), *baselines], rows)


def _pca_bound(audit: Audit) -> str:
    """Return the bound on `shrunk` that holds for a PCA, unless it is vacuous."""
    bound = audit.pca_bound
    return number(bound.high[-1]) if bound and bound.high[-1] < 1 else ""


def _describe_labels(audit: Audit) -> Iterator[str]:
    if not (scores := audit.original.scores):
        return
    text = (
        f"In the original, {percent(scores['nn_error'].value)} of rows have a nearest row of "
        f"another label, and {percent(scores['neighborhood_hit'].value)} of a row's "
        f"{audit.k} nearest share its label."
    )
    if ungrouped := scores.get("nn_error_ungrouped"):
        text += (
            " Those figures take each row's neighbours from other batches (groups) only. With "
            f"neighbours from any batch, the first is {percent(ungrouped.value)}."
        )
    yield text
    noun = "sampled row" if audit.sample else "row"
    if pairs := [f"{c.first} and {c.second} ({counted(c.n_rows, noun)})" for c in audit.confusions]:
        yield f"The labels most often confused are {'; '.join(pairs[:3])}."
    if count := audit.identical_conflicts:
        verb = "is" if count == 1 else "are"
        yield f"{counted(count, noun)} {verb} identical to a row with another label."


def _describe_reduction(audit: Audit) -> Iterator[str]:
    assert audit.reduced
    ratio = audit.original.bytes_per_vector / audit.reduced.bytes_per_vector
    yield f"{audit.name} is {f'{ratio:.3g} times' if ratio >= 1.005 else 'no'} smaller."
    if "shrunk" in audit.scores:
        pairs = "the sampled rows' pairs" if audit.sample or audit.graph else "the pairs"
        if moved := audit.scores["shrunk"].value + audit.scores["stretched"].value:
            yield f"It halves or doubles the distance of {percent(moved)} of {pairs}."
        else:
            yield f"None of {pairs} has its distance halved or doubled."
    bound, measured = audit.transfer_bound, audit.original.pl_conditional
    if bound is None or measured is None:
        return
    # A bound of 0 holds only at radii so small that they contain next to no pairs.
    useful = np.flatnonzero((bound.high > 0) & (bound.high < MAX_USEFUL_BOUND * measured.value[-1]))
    if useful.size:
        yield (
            f"Of the pairs that it puts closer than {bound.radius[useful[-1]]:.4g}, at most "
            f"{percent(bound.high[useful[-1]])} differ in label (the transfer bound)."
        )


def _describe_intervals(audit: Audit) -> Iterator[str]:
    is_probed = any(s.low < s.high for s in audit.baselines.get("clusters", {}).values())
    if audit.graph:
        yield (
            "Each row's values come from the graph, and are estimates. The scores' intervals allow "
            f"for that: they rest on {audit.graph.n_anchors:,} random rows that were compared with "
            "all rows. To compare all pairs, set exact (--exact)."
        )
    is_sampled = audit.sample or audit.graph
    if is_sampled or audit.approximate or is_probed:
        level = f"{100 * audit.confidence_level:g}%"
        text = f"Each interval holds on this data set with {level} confidence."
        if audit.approximate:
            text += f" Those of {join_names(audit.approximate)} are approximate."
        if is_sampled and "distortion" in audit.scores:
            text += " The largest ratios are lower bounds."
        yield text


def _describe_undefined(audit: Audit) -> Iterator[str]:
    for reason in dict.fromkeys(audit.undefined.values()):
        names = join_names(name for name, why in audit.undefined.items() if why == reason)
        yield f"Undefined for {audit.name}: {names} ({reason})."
