"""The `niceness` command: its subcommands, and how failures become exit statuses."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from niceness.base.errors import InputError, out_of_memory, printable, without_passwords
from niceness.cli.audit import audit, demo
from niceness.cli.certify import certify, tune
from niceness.cli.check import check
from niceness.cli.clean import clean
from niceness.cli.compiling import compile_kernels
from niceness.cli.components import components
from niceness.cli.index import index, search
from niceness.cli.label import label
from niceness.cli.neighbors import neighbors
from niceness.cli.reproduce import reproduce
from niceness.cli.shrink import apply, recipe, shrink
from niceness.cli.split import split
from niceness.cli.upsert import upsert

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS = (
    audit, check, clean, split, label, components, neighbors, shrink, apply, recipe, index, upsert,
    search, certify, tune, reproduce, demo,
)  # fmt: skip
for command in COMMANDS:
    app.command()(command)
app.command("compile")(compile_kernels)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("niceness"))
        raise typer.Exit


@app.callback()
def niceness(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Measure what shrinking vectors costs.

    Exit status: 0 done, 1 a requirement or target not met, 2 bad input, 3 undecided.
    """


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may be beyond its encoding
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="niceness")
    except (InputError, OSError) as error:
        _say(f"error: {error}")
        sys.exit(BAD_INPUT)
    except MemoryError as error:
        _say(f"error: {out_of_memory(error)}")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _say("interrupted")
            os._exit(INTERRUPTED)  # a normal exit would wait for workers that may be compiling
        raise


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    _say(f"warning: {message}")


def _say(text: str) -> None:
    print(f"niceness: {printable(without_passwords(text))}", file=sys.stderr, flush=True)
