"""A progress bar on standard error, for terminals only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from niceness.base.errors import printable
from niceness.base.progress import has_listener, listening


@contextmanager
def showing_progress() -> Iterator[None]:
    if has_listener() or not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(
        *columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False
    )
    task = bar.add_task("Checking the input", total=1)

    def show(stage: str, share_done: float) -> None:
        if bar.tasks[0].description != printable(stage) or share_done < bar.tasks[0].completed:
            bar.reset(task, description=printable(stage))
        bar.update(task, completed=share_done)

    with bar, listening(show):
        yield
