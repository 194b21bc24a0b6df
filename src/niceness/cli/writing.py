"""Checking where a command will write, and writing its result there."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from typer import Context

from niceness.base.errors import InputError, printable, without_passwords
from niceness.base.output import check_destination, write_text
from niceness.cli.command_lines import command_line
from niceness.report.summaries import summarize
from niceness.report.summary import Invocation, NextStep, Summary
from niceness.report.terminal import plain_text


def check_outputs(json: str | None, others: Iterable[str | None], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, is an input, or is named twice."""
    taken = set()
    for output in (None if json == "-" else json, *others):
        if output is not None:
            if (path := check_destination(output, inputs)) in taken:
                raise InputError(f"{output} is also another output; choose another name")
            taken.add(path)


def report(
    result: object,
    context: Context,
    as_json: Callable[[], str],
    steps: Sequence[NextStep] | None = None,
) -> None:
    """Write the page and the JSON as asked. Standard output gets the JSON or else the summary.

    Any `steps` replace those of the result, which are Python's.
    """
    given, summary = context.params, summarize(result)
    json, html = given["json"], given.get("html")
    if steps is not None:
        summary = replace(summary, steps=steps)
    if (tests := given.get("require")) and not summary.unmet and context.info_name != "certify":
        met = f"Every requirement is met: {', '.join(tests)}."
        summary = replace(summary, verdict=[met, *summary.verdict])
    if html is not None:
        from niceness.report.page import page_html

        saved = given.get("output") or given.get("rows") or (json != "-" and json) or ""
        command = command_line(context, str(context.info_name), given)
        data = without_passwords(str(given.get("data") or ""))
        write_text(html, page_html(result, summary, Invocation(command, data, saved)))
        print(f"Wrote the report to {printable(html)}.", file=sys.stderr)
    print_summary(summary, context, as_json)


def print_summary(summary: Summary, context: Context, as_json: Callable[[], str]) -> None:
    """Write the JSON as asked, and print the summary unless the JSON goes to standard output."""
    given, json = context.params, context.params["json"]
    if json == "-":
        sys.stdout.write(as_json())
    else:
        if json is not None:
            write_text(json, as_json())
        width = min(100, shutil.get_terminal_size((100, 24)).columns)
        print(plain_text(summary, width, given.get("verbose", False)), flush=True)
    if json == "-" or not sys.stdout.isatty():  # so that a log says why the command failed
        for text in summary.unmet:
            print(printable(text), file=sys.stderr)
