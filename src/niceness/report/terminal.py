"""Summaries as plain text."""

import textwrap
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from niceness.base.errors import printable
from niceness.report.summaries import summarize
from niceness.report.summary import Table

GAP = "  "


def plain_text(result: Any, width: int = 88) -> str:
    summary = summarize(result)
    paragraphs = [*summary.sentences, *(f"Note: {note}" for note in summary.notes)]
    paragraphs += [f"Next: {summary.next_step}"] * bool(summary.next_step)
    title, *paragraphs = (_filled(p, width) for p in [summary.title, *paragraphs])
    answers = [_filled(answer, width) for answer in summary.answers]
    if summary.findings:
        answers.append("\n".join(_filled(f"- {text}", width, "  ") for text in summary.findings))
    return "\n\n".join([title, *answers, table_text(summary.table, width), *paragraphs])


def _filled(paragraph: str, width: int, indent: str = "") -> str:
    return textwrap.fill(
        printable(paragraph), width, break_on_hyphens=False, subsequent_indent=indent
    )


def table_text(table: Table, width: int = 100) -> str:
    return "\n\n".join(_panels(table, width))


def _panels(table: Table, width: int) -> Iterator[str]:
    """The table, cut into as many groups of columns as the width demands. No cell is shortened."""
    names, *columns = (
        [printable(cell) for cell in column]
        for column in zip(table.header, *table.lines, strict=True)
    )
    panel = margin = _padded(names, to_right=False)
    for column in columns:
        cells = _padded(column, to_right=True)
        if panel is not margin and cell_len(panel[0] + GAP + cells[0]) > width:
            yield _joined(panel, margin)
            panel = margin
        panel = [line + GAP + cell for line, cell in zip(panel, cells, strict=True)]
    yield _joined(panel, margin)


def _padded(cells: list[str], to_right: bool) -> list[str]:
    width = max(map(cell_len, cells))
    fills = (" " * (width - cell_len(cell)) for cell in cells)
    return [f + cell if to_right else cell + f for cell, f in zip(cells, fills, strict=True)]


def _joined(lines: list[str], margin: list[str]) -> str:
    """Less the lines that have only a name."""
    pairs = zip(lines, margin, strict=True)
    return "\n".join(line.rstrip() for line, name in pairs if line.rstrip() != name.rstrip())
