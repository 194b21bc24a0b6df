"""Where a command's results go."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from niceness.base.errors import InputError, printable
from niceness.base.output import check_destination, write_text
from niceness.report.terminal import plain_text


def check_outputs(json: str | None, others: Iterable[str | None], inputs: Sequence[Path]) -> None:
    taken = set()
    for output in (None if json == "-" else json, *others):
        if output is not None:
            if (path := check_destination(output, inputs)) in taken:
                raise InputError(f"{output} is also another output; choose another name")
            taken.add(path)


def report(result: Any, json: str | None, html: str | None, as_json: Callable[[], str]) -> None:
    """Standard output gets the JSON or the summary, never both."""
    if html is not None:
        result.to_html(html)
        print(f"Wrote the report to {printable(html)}.", file=sys.stderr)
    if json == "-":
        sys.stdout.write(as_json())
        return
    if json is not None:
        write_text(json, as_json())
    print(plain_text(result, min(100, shutil.get_terminal_size((100, 24)).columns)))
