"""A result as one HTML file that needs no network."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from niceness.auditing.result import Audit, Comparison
from niceness.base.wording import number, settings_text
from niceness.indexing.index import Index
from niceness.measures.catalog import SCORES
from niceness.report.figures.gallery import charts_of
from niceness.report.pictures import Picture, map_picture, picture, row_names
from niceness.report.plan_summary import megabytes
from niceness.report.summaries import summarize
from niceness.report.summary import Table
from niceness.shrinking.plan import Plan
from niceness.tuning.result import Tuning

LISTED_ROWS = 10
LADDER_READING = (
    "In the order tried. The pilot only says what is promising. Certification then descends in "
    "cost, and ends at its first failure."
)


@dataclass(frozen=True)
class Listing:
    title: str
    reading: str
    table: Table


@dataclass(frozen=True)
class Section:
    title: str
    pictures: list[Picture] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)


def page_html(result: Any) -> str:
    audits = list(result.values()) if isinstance(result, Comparison) else []
    audits = [result] if isinstance(result, Audit) else audits
    mapped = [audit for audit in audits if audit.positions is not None]
    sections = [_audit_section(audit, len(mapped)) for audit in audits]
    if len(audits) != 1:
        pictures = [picture(chart, result) for chart in charts_of(result).values()]
        listings = list(_search_listings(result))
        sections.insert(0, Section("Side by side" if audits else "Figures", pictures, listings))
    if audits and "label_conflict" in audits[0].rows:
        sections.append(Section("Labels", listings=[_conflicts(audits[0])]))
    summary = summarize(result)
    shown = [line[0] for line in summary.table.lines if audits and line[0] in SCORES]
    pages = Environment(
        loader=PackageLoader("niceness.report"), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template("page.html").render(
        summary=summary,
        meanings={name: SCORES[name] for name in shown},
        sections=sections,
        names=row_names(mapped[0]) if mapped else None,
        version=version("niceness"),
    )


def _audit_section(audit: Audit, n_maps: int) -> Section:
    pictures = [
        map_picture(chart, audit, n_maps) if name == "map" else picture(chart, audit)
        for name, chart in charts_of(audit).items()
    ]
    return Section(audit.name, pictures, [_worst_rows(audit)] if "recall" in audit.rows else [])


def _worst_rows(audit: Audit) -> Listing:
    order = np.lexsort((audit.rows.get("trustworthiness", audit.rows["row"]), audit.rows["recall"]))
    return Listing(
        "The worst rows",
        "These kept the fewest neighbours and, among equals, gained the most distant ones.",
        _rows(audit, order, ("label", "recall", "trustworthiness", "continuity")),
    )


def _conflicts(audit: Audit) -> Listing:
    conflicts = audit.rows["label_conflict"]
    order = np.argsort(-conflicts, kind="stable")[: np.isfinite(conflicts).sum()]
    return Listing(
        "The most conflicting rows",
        "In the original, these lie among rows of another label. Check their labels first.",
        _rows(audit, order, ("label", "suggested_label", "label_conflict", "nearest_other_row")),
    )


def _rows(audit: Audit, order: np.ndarray, wanted: tuple[str, ...]) -> Table:
    def cell(name: str, row: int) -> str:
        value = audit.rows[name][row].item()
        return number(value) if name in SCORES or name == "label_conflict" else str(value)[:200]

    names = [name for name in ("row", "id", *wanted) if name in audit.rows]
    return Table(names, [[cell(name, row) for name in names] for row in order[:LISTED_ROWS]])


def _search_listings(result: Any) -> Iterator[Listing]:
    if worst := getattr(getattr(result, "certificate", result), "worst_queries", None):
        yield Listing(
            "The worst queries",
            "Numbered from 0 as they were given, or by row if they were drawn from the database.",
            Table(["query", "recall"], [[str(at), number(recall)] for at, recall in worst.items()]),
        )
    if isinstance(result, Plan):
        yield _candidates(result)
    if isinstance(result, Tuning | Index):
        yield _efforts(result)


def _efforts(tuning: Tuning | Index) -> Listing:
    lines = [
        [
            *(settings_text(m.settings), m.stage, *map(number, m.scores.values())),
            *(f"{1000 * m.seconds_per_query:.3g}", _outcome(m)),
        ]
        for m in tuning.frontier
    ]
    header = ["setting", "stage", *tuning.certificate, "ms a query", "outcome"]
    return Listing("Every setting tried", LADDER_READING, Table(header, lines))


def _outcome(tried: Any) -> str:
    if tried.stage == "certification":
        return "certified" if tried.passed else "not certified"
    return "promising" if tried.passed else "falls short"


def _candidates(plan: Plan) -> Listing:
    lines = [
        [
            *(c.spec, c.stage, f"{c.bytes_per_vector:,}", megabytes(c.model_bytes)),
            *(*map(number, c.scores.values()), _outcome(c)),
        ]
        for c in plan.frontier
    ]
    return Listing(
        "Every codec tried",
        LADDER_READING,
        Table(["spec", "stage", "bytes", "model", *plan.certificate, "outcome"], lines),
    )
