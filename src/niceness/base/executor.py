"""Dealing jobs out to workers and merging their totals."""

import functools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from niceness.base.progress import announce
from niceness.base.threads import blas_held_to, thread_count, thread_share


class Work(Protocol):
    """Jobs whose totals may be gathered in any order and grouping."""

    @property
    def jobs(self) -> Sequence[Any]: ...

    def fold(self, jobs: Iterator[Any]) -> Any:
        """The totals of one worker's share of the jobs, which may be none."""

    def merge(self, left: Any, right: Any) -> Any: ...


@dataclass(frozen=True)
class _Mapped:
    function: Callable[[Any], Any]
    jobs: Sequence[tuple[int, Any]]

    def fold(self, jobs: Iterator[tuple[int, Any]]) -> dict[int, Any]:
        return {position: self.function(item) for position, item in jobs}

    def merge(self, left: dict[int, Any], right: dict[int, Any]) -> dict[int, Any]:
        return left | right


class Executor:
    @property
    def workers(self) -> int:
        raise NotImplementedError

    def run(self, work: Work, stage: str) -> Any:
        """The merged totals of all the jobs."""
        raise NotImplementedError

    def map(self, function: Callable[[Any], Any], items: Sequence[Any], stage: str) -> list[Any]:
        results = self.run(_Mapped(function, list(enumerate(items))), stage)
        return [results[position] for position in range(len(items))]


class Threads(Executor):
    """As many threads as the call may use, each making single-threaded BLAS calls."""

    def __init__(self, workers: int | None = None) -> None:
        self.fixed = workers

    @property
    def workers(self) -> int:
        return self.fixed or thread_count()

    def run(self, work: Work, stage: str) -> Any:
        jobs = work.jobs
        if len(jobs) <= 1:
            return work.fold(iter(jobs))
        waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for job in jobs:
            waiting.put(job)
        stopped = threading.Event()

        def share() -> Iterator[Any]:
            with suppress(queue.Empty):
                while not stopped.is_set():
                    yield waiting.get_nowait()

        count = thread_count()

        def fold(jobs: Iterator[Any]) -> Any:
            with thread_share(max(1, count // workers)):
                return work.fold(jobs)

        workers = min(self.workers, len(jobs))
        pool = ThreadPoolExecutor(workers)
        with blas_held_to(1):
            try:
                futures = [pool.submit(fold, share()) for _ in range(workers)]
                running = set(futures)
                while running:
                    announce(stage, 1 - min(1, (waiting.qsize() + len(running)) / len(jobs)))
                    done, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            finally:
                # After Ctrl-C or a failure, the others end with the job in hand.
                stopped.set()
                pool.shutdown(wait=False)
        return functools.reduce(work.merge, (future.result() for future in futures))


# A list that is emptied afterwards, since Dask's connections keep copies of the context. An
# executor that they kept alive would keep its data on the workers.
_remote: ContextVar[Sequence[Executor]] = ContextVar("remote", default=())


@contextmanager
def dealing_to(executor: Executor | None) -> Iterator[None]:
    """Passes over a whole collection then go there. None keeps them on this machine."""
    held = [] if executor is None or isinstance(executor, Threads) else [executor]
    token = _remote.set(held)
    try:
        yield
    finally:
        _remote.reset(token)
        held.clear()


def remote() -> Executor | None:
    return next(iter(_remote.get()), None)


def bulk_executor() -> Executor:
    return remote() or Threads()
