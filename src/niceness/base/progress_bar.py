"""A progress bar on standard error, for terminals only."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from niceness.base.errors import printable
from niceness.base.progress import has_listener, listening


class _CompileNotice(event.Listener):
    """Numba raises its event only when a kernel is not in the cache."""

    def __init__(self, console: Console) -> None:
        self.console, self.unsaid = console, threading.Lock()

    def on_start(self, event: Any) -> None:
        if self.unsaid.acquire(blocking=False):
            self.console.print("Compiling kernels for this machine; later runs reuse them.")

    def on_end(self, event: Any) -> None:
        pass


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

    with bar, listening(show), event.install_listener("numba:compile", _CompileNotice(console)):
        yield
