"""Summaries as plain text."""

import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from niceness.base.errors import printable
from niceness.report.summary import NextStep, Summary, Table

GAP = 2  # spaces between columns


def plain_text(summary: Summary, width: int = 88, verbose: bool = False) -> str:
    """Lay out a summary. Code stands alone on its line, and is never wrapped."""
    blocks = [_filled(text, width) for text in (summary.title, *summary.unmet, *summary.verdict)]
    blocks.append("\n".join(_filled(f"- {text}", width, "  ") for text in summary.findings))
    blocks.append(_table_with_legend(summary.table, summary.legend, width))
    if verbose:
        blocks += [table_text(summary.all_scores, width)] if summary.all_scores else []
        blocks += [_filled(text, width) for text in summary.details]
    blocks.append("\n".join(_filled(f"Note: {note}", width) for note in summary.notes))
    blocks.append(steps_text(summary.steps, width))
    return "\n\n".join(filter(None, blocks))


def paragraphs_text(paragraphs: Iterable[str], width: int = 100) -> str:
    return "\n\n".join(_filled(text, width) for text in paragraphs)


def steps_text(steps: Sequence[NextStep], width: int = 100) -> str:
    lines: list[str] = []
    for text, code in steps:
        lines.append(_filled(text if lines else f"Next: {text}", width))
        lines += [f"    {printable(code)}"] if code else []
    return "\n".join(lines)


def _table_with_legend(table: Table, legend: Mapping[str, str], width: int) -> str:
    """Put each row's meaning beside it if all fit, and else put the legend below the table."""
    lines = table_text(table, width).splitlines()
    beside = ["", *(legend.get(row[0], "") for row in table.rows)]
    room = width - GAP - (used := max(map(cell_len, lines)))
    if len(lines) == len(beside) and max(map(len, beside)) <= room:
        padded = (set_cell_size(line, used + GAP) for line in lines)
        lines = [(line + meaning).rstrip() for line, meaning in zip(padded, beside, strict=True)]
        legend = {name: text for name, text in legend.items() if text not in beside}
    below = [_filled(f"{name}: {text}", width, "  ") for name, text in legend.items()]
    return "\n".join([*lines, "", *below]).rstrip()


def _filled(paragraph: str, width: int, indent: str = "") -> str:
    return textwrap.fill(
        printable(paragraph), width, break_on_hyphens=False, subsequent_indent=indent
    )


def table_text(table: Table, width: int = 100) -> str:
    """Lay out the table, in as many parts as the width demands. No cell is shortened."""
    names, *columns = (
        [printable(cell) for cell in column]
        for column in zip(table.header, *table.rows, strict=True)
    )
    parts: list[list[list[str]]] = [[]]
    for column in columns:
        needed = sum(GAP + max(map(cell_len, one)) for one in (names, *parts[-1], column)) - GAP
        if parts[-1] and needed > width:
            parts.append([])
        parts[-1].append(column)
    return "\n\n".join(_render(names, part) for part in parts)


def _render(names: list[str], columns: list[list[str]]) -> str:
    grid = RichTable.grid(Column(), *(Column(justify="right") for _ in columns), padding=(0, GAP))
    for name, *cells in zip(names, *columns, strict=True):
        if any(cells):
            grid.add_row(*map(Text, (name, *cells)))  # as `Text`, users' text is never markup
    text = io.StringIO()
    Console(file=text, width=10**6, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
