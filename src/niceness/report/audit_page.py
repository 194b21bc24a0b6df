"""What the page of one audit, or of several, shows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from niceness.auditing.fields import audit_details
from niceness.auditing.grouped_verdict import in_report_order
from niceness.auditing.result import Audit, Comparison
from niceness.auditing.verdict import GOOD, MARKS, informative_baselines, judgements
from niceness.base.wording import number, percent
from niceness.measures.catalog import SCORES
from niceness.outputs.finding import Finding
from niceness.report.audit_summary import BASELINE_NAMES, MEANINGS, leading_findings
from niceness.report.figures.audit import worst_first
from niceness.report.figures.gallery import charts_of
from niceness.report.map_data import group_names, map_data, shown_findings
from niceness.report.pictures import picture, still_map
from niceness.report.sections import Listing, Section
from niceness.report.summary import Table, format_estimate

LISTED_ROWS, LISTED_LABELS, UNFOLDED_LABELS = 10, 300, 30
HIGH_TRUSTWORTHINESS = 0.8  # from here on, a reader may take it for a good mark
BASELINE_TERMS = {
    "pca": "A PCA to as many dimensions or, where none is dropped, as many bytes.",
    "clusters": "The reduction with its rows shuffled within each label, or each cluster: what it "
    "would score if it showed the groups and nothing finer.",
    "chance": "Rows placed at random.",
}
JUDGED_MEANINGS = MEANINGS | {
    "purity kept": "how often neighbours share a label or cluster, relative to the original",
    "group distances": "rank correlation of the distances between group centroids, before and "
    "after (with too few labels to rank, of k-means clusters)",
}


class MapPanel(NamedTuple):
    name: str
    still: str  # an image, for a browser without WebGL
    listings: list[Listing]  # that stand beside it


class FindingList(NamedTuple):
    """One reduction's findings, each with the numbers of its map and of itself, if it has a map."""

    name: str
    leading: list[tuple[Finding, str]]
    others: list[tuple[Finding, str]]
    n_unlisted: int


def audit_parts(audits: Sequence[Audit]) -> dict[str, object]:
    audits = in_report_order(audits)
    first, is_alone = audits[0], len(audits) == 1
    has_groups = audit_details(first).has_groups
    mapped = [audit for audit in audits if audit.positions is not None]
    sections = [_section(audit, is_alone) for audit in audits]
    if not is_alone:
        together = Comparison(list(audits))
        charts = reversed(charts_of(together).values())
        sections.insert(0, Section("Side by side", [picture(chart, together) for chart in charts]))
    if "label_conflict" in first.rows:
        sections.append(Section("Labels to review", listings=[_conflicts(first)]))
    numbers = {audit.name: place for place, audit in enumerate(mapped)}
    explained = [audit for audit in audits if audit_details(audit).grouping]
    baselines = {name for audit in audits for name in informative_baselines(audit)}
    return {
        "source": first.source,
        "names": [audit.name for audit in audits if audit.reduced],
        "findings": [_findings(a, numbers.get(a.name), is_alone) for a in explained],
        "marks": _marks(first) if is_alone and first.reduced and not has_groups else None,
        "has_groups": has_groups,
        "has_labels": bool(first.original.scores),
        "meanings": {name: _meaning(name) for name in SCORES},
        "baselines": {BASELINE_NAMES[n]: t for n, t in BASELINE_TERMS.items() if n in baselines},
        "maps": [
            MapPanel(a.name, still_map(charts_of(a)["map"], a), list(_listings(a, False)))
            for a in mapped
        ],
        "n_rows": first.n_rows,
        "has_inexact_graph": first.graph and first.graph.recall.low < 1,
        "map_data": map_data(mapped) if mapped else None,
        "sections": sections,
    }


def _meaning(name: str) -> str:
    score = SCORES[name]
    return f"{score.meaning}; {'higher' if score.higher_is_better else 'lower'} is better"


def _findings(audit: Audit, map_number: int | None, is_alone: bool) -> FindingList:
    is_leading = {id(finding) for finding in leading_findings(audit, 5 if is_alone else 2)}
    shown = shown_findings(audit)
    linked = [(f, "" if map_number is None else f"{map_number} {at}") for at, f in enumerate(shown)]
    leading = [pair for pair in linked if id(pair[0]) in is_leading]
    others = [pair for pair in linked if id(pair[0]) not in is_leading]
    return FindingList(audit.name, leading, others, len(audit.findings) - len(shown))


def _marks(audit: Audit) -> Listing:
    """Return each use's mark, with the score that decides it, its limits and its baselines."""
    baselines, rows, remarks = informative_baselines(audit), [], []
    for use, mark, name, value, (good, rough), remark in judgements(audit):
        others = [
            f"{title} {format_estimate(baselines[key][name])}"
            for key, title in BASELINE_NAMES.items()
            if name in baselines.get(key, ())
        ]
        meaning = f"{name}: {JUDGED_MEANINGS[name].format(k=audit.k)}"
        limits = f"good from {good:g}, rough from {rough:g}"
        yardstick = ", ".join(others) or "original 1, chance near 0"
        rows.append([use, MARKS[mark], meaning, format_estimate(value), limits, yardstick])
        remarks.append(remark)
        if name == "recall" and mark != GOOD:
            remarks += _on_trustworthiness(audit)
    table = Table(["use", "mark", "score", "value", "limits", "baselines"], rows)
    return Listing("", " ".join(filter(None, remarks)), table, is_text=True)


def _on_trustworthiness(audit: Audit) -> Iterator[str]:
    if (score := audit.scores.get("trustworthiness")) and score >= HIGH_TRUSTWORTHINESS:
        yield (
            f"Its trustworthiness is {number(score.value)} all the same. That score penalises a "
            f"false neighbour by its true rank among all {audit.n_rows:,} rows, so it stays high "
            "while false neighbours come from the right region, and even chance scores about 0.5. "
            "Recall asks whether they are the very same rows."
        )


def _section(audit: Audit, is_alone: bool) -> Section:
    """Return the figures, and the tables that no map has beside it. Several audits' are folded."""
    charts = {name: chart for name, chart in charts_of(audit).items() if name != "map"}
    listings = list(_listings(audit, not is_alone)) if audit.positions is None else []
    if not is_alone:
        shepard = [picture(charts["shepard"], audit)] if "shepard" in charts else []
        marks = [_marks(audit)] if judgements(audit) else []
        return Section(audit.name, [], [*marks, *listings], shepard, audit.verdict)
    main = [name for name in ("rnx", "shepard") if name in charts] if audit.reduced else [*charts]
    more = [picture(chart, audit) for name, chart in charts.items() if name not in main]
    return Section("In detail", [picture(charts[name], audit) for name in main], listings, more)


def _listings(audit: Audit, is_folded: bool) -> Iterator[Listing]:
    if "misplaced" in audit.rows:
        reading = (
            "Misplaced is how far a row lies from its nearest true neighbour, in neighbourhoods; "
            "under 1 is well placed."
        )
        wanted: tuple[str, ...] = ("label", "cluster", "misplaced", "recall")
        yield _rows("The worst rows", reading, audit, worst_first(audit), wanted, is_folded)
    elif "recall" in audit.rows:
        reading = (
            "These kept the fewest neighbours and, among equals, gained the most distant ones."
        )
        wanted = ("label", "recall", "trustworthiness")
        yield _rows("The worst rows", reading, audit, worst_first(audit), wanted, is_folded)
    if audit.by_label:
        yield _by_label(audit, is_folded)


def _by_label(audit: Audit, is_folded: bool) -> Listing:
    table = audit.by_label
    order = np.argsort(table["error_before"] - table["error_after"], kind="stable")[:LISTED_LABELS]
    names = group_names(table["label"])

    def cells(at: int) -> list[str]:
        shares = (table[name][at] for name in ("recall", "error_before", "error_after"))
        recall, before, after = ("-" if np.isnan(share) else f"{share:.0%}" for share in shares)
        mixed = ""
        if share := table["share_among"][at]:
            mixed = f"{table['lands_among'][at][:200]} ({percent(round(share, 3))})"
        size, pieces = f"{table['size'][at]:,}", str(table["islands"][at])
        return [names[at][:200], size, recall, f"{before} to {after}", pieces, mixed]

    noun = "label" if "label" in audit.rows else "cluster"
    header = [noun, "rows", "recall", "error", "pieces", "mixed with"]
    reading = (
        f"The error is how often a row's nearest row has another {noun}, before and after; the "
        f"largest rises come first. Pieces counts the separate parts that it falls into. "
        f"Mixed with is the commonest other {noun} among its neighbours."
    )
    links = [("group", str(names[at])) for at in order]
    is_folded |= audit.positions is None and len(order) > UNFOLDED_LABELS
    return Listing(f"By {noun}", reading, Table(header, [*map(cells, order)]), links, is_folded)


def _conflicts(audit: Audit) -> Listing:
    conflicts = audit.rows["label_conflict"]
    order = np.argsort(-conflicts, kind="stable")[: np.isfinite(conflicts).sum()]
    reading = "In the original, these lie among rows of another label. Check their labels first."
    wanted = ("label", "suggested_label", "label_conflict", "nearest_other_row")
    return _rows("The most conflicting rows", reading, audit, order, wanted, False)


def _rows(
    title: str,
    reading: str,
    audit: Audit,
    order: np.ndarray,
    wanted: tuple[str, ...],
    is_folded: bool,
) -> Listing:
    """Return the first rows of `order`, with those of the `wanted` columns that the audit has."""

    def cell(name: str, row: int) -> str:
        value = audit.rows[name].item(row)
        return (
            f"{value:.2f}"
            if name in SCORES or name in ("label_conflict", "misplaced")
            else str(value)[:200]
        )

    names = [name for name in ("row", "id", *wanted) if name in audit.rows]
    rows = [[cell(name, row) for name in names] for row in order[:LISTED_ROWS]]
    table = Table([name.replace("_", " ") for name in names], rows)
    return Listing(title, reading, table, [("row", row[0]) for row in rows], is_folded)
