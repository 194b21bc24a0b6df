"""What the page of one audit, or of several, shows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from niceness.auditing.result import Audit, Comparison
from niceness.base.wording import number, percent
from niceness.measures.catalog import SCORES
from niceness.report.audit_summary import BASELINE_NAMES, leading_findings
from niceness.report.figures.gallery import charts_of
from niceness.report.map_data import group_names, map_data, shown_findings
from niceness.report.pictures import picture, still_map
from niceness.report.sections import Listing, Section
from niceness.report.summary import Table, estimate

LISTED_ROWS, LISTED_LABELS, UNFOLDED_LABELS = 10, 300, 30
MAIN_CHARTS = ("rnx", "shepard")
BASELINE_TERMS = {
    "pca": "A PCA to as many dimensions or, where none is dropped, as many bytes.",
    "clusters": "The reduction with its rows shuffled within each label, or each cluster: what it "
    "would score if it showed the groups and nothing finer.",
    "chance": "Rows placed at random.",
}


def audit_parts(audits: Sequence[Audit]) -> dict[str, Any]:
    first, mapped = audits[0], [audit for audit in audits if audit.positions is not None]
    sections = [_section(audit, is_alone=len(audits) == 1) for audit in audits]
    if len(audits) > 1:
        together = Comparison(list(audits))
        charts = reversed(charts_of(together).values())
        sections.insert(0, Section("Side by side", [picture(chart, together) for chart in charts]))
    if "label_conflict" in first.rows:
        sections.append(Section("Doubtful labels", listings=[_conflicts(first)]))
    places = {audit.name: place for place, audit in enumerate(mapped)}
    return {
        "source": first.source,
        "names": [audit.name for audit in audits if audit.reduced],
        "unmet": [text for audit in audits for text in audit._unmet],
        "findings": [
            _findings(a, places.get(a.name), len(audits) == 1) for a in audits if a._grouping
        ],
        "meanings": {name: _meaning(name) for name in SCORES},
        "baselines": {
            BASELINE_NAMES[n]: text
            for n, text in BASELINE_TERMS.items()
            if any(n in a.baselines for a in audits)
        },
        "maps": [(audit.name, still_map(charts_of(audit)["map"], audit)) for audit in mapped],
        "map_data": map_data(mapped) if mapped else None,
        "sections": sections,
    }


def _meaning(name: str) -> str:
    score = SCORES[name]
    return f"{score.meaning}; {'higher' if score.higher_is_better else 'lower'} is better"


def _findings(audit: Audit, place: int | None, is_alone: bool) -> dict[str, Any]:
    leading = {id(finding) for finding in leading_findings(audit, 5 if is_alone else 2)}
    listed = [
        (finding, id(finding) in leading, None if place is None else f"{place} {at}")
        for at, finding in enumerate(shown_findings(audit))
    ]
    return {
        "name": audit.name,
        "leading": [(finding, mark) for finding, is_leading, mark in listed if is_leading],
        "others": [(finding, mark) for finding, is_leading, mark in listed if not is_leading],
        "unlisted": len(audit.findings) - len(listed),
    }


def _section(audit: Audit, is_alone: bool) -> Section:
    charts = {name: chart for name, chart in charts_of(audit).items() if name != "map"}
    main = [name for name in MAIN_CHARTS[not is_alone :] if name in charts]
    main = main if audit.reduced else list(charts)
    more = [
        picture(chart, audit) for name, chart in charts.items() if is_alone and name not in main
    ]
    listings = list(_listings(audit, is_alone))
    pictures = [picture(charts[name], audit) for name in main]
    if is_alone:
        return Section("In detail", pictures, listings, more)
    return Section(audit.name, [], listings, pictures)


def _listings(audit: Audit, is_alone: bool) -> Iterator[Listing]:
    if audit.baselines and not is_alone:
        yield _beside_baselines(audit)
    if audit.by_label:
        yield _by_label(audit, is_alone)
    if "misplaced" in audit.rows:
        order = np.argsort(-audit.rows["misplaced"], kind="stable")
        reading = "Placed furthest from their true neighbours, with this many rows in between."
        wanted: tuple[str, ...] = ("label", "cluster", "misplaced", "rows_between", "recall")
        yield _rows("The worst rows", reading, audit, order, wanted, not is_alone)
    elif "recall" in audit.rows:
        order = np.lexsort(
            (audit.rows.get("trustworthiness", audit.rows["row"]), audit.rows["recall"])
        )
        reading = (
            "These kept the fewest neighbours and, among equals, gained the most distant ones."
        )
        wanted = ("label", "recall", "trustworthiness", "continuity")
        yield _rows("The worst rows", reading, audit, order, wanted, not is_alone)


def _beside_baselines(audit: Audit) -> Listing:
    assert audit.reduced
    columns = {audit.name: {**audit.scores, **audit.reduced.scores}}
    columns |= {
        title: dict(audit.baselines[n])
        for n, title in BASELINE_NAMES.items()
        if n in audit.baselines
    }
    lines = [
        [name, *(estimate(scores.get(name)) for scores in columns.values())]
        for name in ("recall", "rnx_auc", "nn_error", "pearson")
        if name in columns[audit.name]
    ]
    return Listing("Beside its baselines", "", Table(["", *columns], lines))


def _by_label(audit: Audit, is_alone: bool) -> Listing:
    table = audit.by_label
    order = np.argsort(table["error_before"] - table["error_after"], kind="stable")[:LISTED_LABELS]
    names = group_names(table["label"])

    def share(name: str, at: int) -> str:
        return "-" if np.isnan(table[name][at]) else f"{table[name][at]:.0%}"

    lines = [
        [
            *(names[at][:200], f"{table['size'][at]:,}"),
            *(share(name, at) for name in ("recall", "error_before", "error_after")),
            str(table["islands"][at]),
            f"{table['lands_among'][at][:200]} ({percent(round(table['share_among'][at], 3))})"
            * bool(table["share_among"][at]),
        ]
        for at in order
    ]
    noun = "label" if "label" in audit.rows else "cluster"
    header = [noun, "rows", "recall", "error before", "error after", "islands", "lands among"]
    reading = (
        f"The error is how often a row's nearest row has another {noun}; those where it rose most "
        f"come first. Last is the other {noun} with the largest share of its neighbours."
    )
    marks = [("group", str(names[at])) for at in order]
    is_folded = not is_alone or len(order) > UNFOLDED_LABELS
    return Listing(f"By {noun}", reading, Table(header, lines), marks, is_folded)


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
    def cell(name: str, row: int) -> str:
        value = audit.rows[name].item(row)
        is_score = name in SCORES or name in ("label_conflict", "misplaced")
        return number(value) if is_score else str(value)[:200]

    names = [name for name in ("row", "id", *wanted) if name in audit.rows]
    lines = [[cell(name, row) for name in names] for row in order[:LISTED_ROWS]]
    header = [name.replace("_", " ") for name in names]
    return Listing(
        title, reading, Table(header, lines), [("row", line[0]) for line in lines], is_folded
    )
