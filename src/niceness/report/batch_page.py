"""What the page of a check of batches shows: for each embedding, its labels by its batches."""

import numpy as np

from niceness.base.wording import number
from niceness.checking.batches.counts import MIN_ROWS
from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.report.batch_summary import batch_checks_of
from niceness.report.figures.batches import MIXING_GRID, TRADE_OFF, mixing_grid
from niceness.report.map_data import group_names
from niceness.report.pictures import picture
from niceness.report.sections import Listing, Section
from niceness.report.summary import Table

LISTED_LABELS, LISTED_BATCHES, UNFOLDED_LABELS = 300, 40, 30


def batch_parts(result: BatchCheck | BatchComparison) -> dict[str, object]:
    checks, sections = batch_checks_of(result), []
    if isinstance(result, BatchComparison) and TRADE_OFF.applies(result):
        sections.append(Section("The embeddings side by side", [picture(TRADE_OFF, result)]))
    for check in checks:
        charts = [chart for chart in (MIXING_GRID, TRADE_OFF) if chart.applies(check)]
        listings = [*_findings(check), _by_batch(check), *_by_label(check)]
        title, text = (check.name, check.verdict) if len(checks) > 1 else ("In detail", "")
        sections.append(Section(title, [picture(c, check) for c in charts], listings, text=text))
    return {"source": checks[0].source, "sections": sections}


def _findings(check: BatchCheck) -> list[Listing]:
    rows = [[finding.text, f"{len(finding.rows):,}"] for finding in check.findings]
    table = Table(["finding", "rows"], rows)
    return [Listing("Findings", "Merged labels come first.", table, is_text=True)] if rows else []


def _by_batch(check: BatchCheck) -> Listing:
    grid = mixing_grid(check, LISTED_LABELS, LISTED_BATCHES)

    def cell(size: int, mixing: float, is_unmixed: bool) -> str:
        if np.isnan(mixing):
            return f"- ({size:,})" if size else ""
        return f"{mixing:.2f}{' not mixed' if is_unmixed else ''} ({size:,})"

    rows = [
        [label, *map(cell, *cells)]
        for label, *cells in zip(grid.labels, grid.sizes, grid.mixing, grid.unmixed, strict=True)
    ]
    reading = (
        "Each batch's mixing with the label's other batches, and in brackets its rows. A dash "
        f"means that it is not judged, which takes two batches of {MIN_ROWS} rows.{grid.remark}"
    )
    table = Table(["label", *grid.batches], rows)
    return Listing(
        "Mixing by label and batch", reading, table, is_folded=len(rows) > UNFOLDED_LABELS
    )


def _by_label(check: BatchCheck) -> list[Listing]:
    if not check.by_label:
        return []
    columns = {name: values for name, values in check.by_label.items() if name != "label"}
    rows = [
        [label[:200], *(_format(values[at]) for values in columns.values())]
        for at, label in enumerate(group_names(check.by_label["label"]))
    ]
    table = Table(["label", *(name.replace("_", " ") for name in columns)], rows)
    return [Listing("Scores by label", "A dash means undefined.", table, is_folded=True)]


def _format(value: float) -> str:
    return (
        f"{value:,}" if isinstance(value, np.integer) else "-" if np.isnan(value) else number(value)
    )
