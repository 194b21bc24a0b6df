"""Where a command's results go."""

import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from niceness.base.errors import InputError, printable
from niceness.base.output import check_destination, write_text
from niceness.report.terminal import plain_text


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[Path]) -> None:
    taken = {path.expanduser().resolve(): "an input" for path in inputs}
    for output in outputs:
        if output is not None and output != "-":
            path = check_destination(output)
            if path in taken:
                raise InputError(f"{output} is also {taken[path]}; choose another name")
            taken[path] = "another output"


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
