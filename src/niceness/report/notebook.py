"""Summaries as an HTML fragment."""

from html import escape
from typing import Any

from niceness.report.summaries import summarize


def notebook_html(result: Any) -> str:
    summary = summarize(result)
    lines = [_line("th", summary.table.header), *(_line("td", c) for c in summary.table.lines)]
    texts = filter(None, [*summary.sentences, *summary.notes, summary.next_step])
    paragraphs = "".join(f"<p>{escape(text)}</p>" for text in texts)
    answers = "".join(f"<p>{escape(text)}</p>" for text in summary.answers)
    findings = "".join(f"<li>{escape(text)}</li>" for text in summary.findings)
    opening = f"<p><b>{escape(summary.title)}</b></p>{answers}" + f"<ul>{findings}</ul>" * bool(
        findings
    )
    return f"{opening}<table>{''.join(lines)}</table>{paragraphs}"


def _line(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
