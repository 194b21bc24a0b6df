"""A small map-reduce: workers take jobs from a queue, and their totals are merged."""

import functools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from niceness.base.progress import report_progress
from niceness.base.threads import limit_blas_threads, limit_own_threads, thread_count

Job = TypeVar("Job")
Totals = TypeVar("Totals")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Work(Protocol[Job, Totals]):
    """A map-reduce: jobs whose totals may be merged in any order and grouping."""

    @property
    def jobs(self) -> Sequence[Job]: ...

    def fold(self, jobs: Iterator[Job]) -> Totals:
        """Return the totals of one worker's share of the jobs, which may be empty."""

    def merge(self, left: Totals, right: Totals) -> Totals: ...


@dataclass(frozen=True)
class _Mapped(Generic[Item, Result]):
    """`Executor.map` as a `Work`, whose totals are the results by their position."""

    function: Callable[[Item], Result]
    jobs: Sequence[tuple[int, Item]]

    def fold(self, jobs: Iterator[tuple[int, Item]]) -> dict[int, Result]:
        return {position: self.function(item) for position, item in jobs}

    def merge(self, left: dict[int, Result], right: dict[int, Result]) -> dict[int, Result]:
        return left | right


class Executor:
    """Runs a `Work` on threads or on a cluster. `stage` names it in progress reports."""

    @property
    def workers(self) -> int:
        raise NotImplementedError

    @property
    def local(self) -> "Executor":
        """The executor for jobs that take less time to do than to send to another machine."""
        return self

    def run(self, work: Work[Job, Totals], stage: str) -> Totals:
        """Return the merged totals of all the jobs."""
        raise NotImplementedError

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str
    ) -> list[Result]:
        results = self.run(_Mapped(function, list(enumerate(items))), stage)
        return [results[position] for position in range(len(items))]


class ThreadExecutor(Executor):
    """Runs on as many threads as the call may use, each making single-threaded BLAS calls."""

    def __init__(self, workers: int | None = None) -> None:
        self.fixed = workers

    @property
    def workers(self) -> int:
        return self.fixed or thread_count()

    def run(self, work: Work[Job, Totals], stage: str) -> Totals:
        jobs = work.jobs
        if len(jobs) <= 1:
            return work.fold(iter(jobs))
        waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        for job in jobs:
            waiting.put(job)
        stopped = threading.Event()

        def take_jobs() -> Iterator[Job]:
            with suppress(queue.Empty):
                while not stopped.is_set():
                    yield waiting.get_nowait()

        count = thread_count()

        def fold(jobs: Iterator[Job]) -> Totals:
            with limit_own_threads(max(1, count // workers)):
                return work.fold(jobs)

        workers = min(self.workers, len(jobs))
        pool = ThreadPoolExecutor(workers)
        with limit_blas_threads(1):
            try:
                futures = [pool.submit(fold, take_jobs()) for _ in range(workers)]
                running = set(futures)
                while running:
                    report_progress(stage, 1 - min(1, (waiting.qsize() + len(running)) / len(jobs)))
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
def using_executor(executor: Executor | None) -> Iterator[None]:
    """Send passes over a whole data set to this executor. None keeps them on this machine."""
    held = [] if executor is None or isinstance(executor, ThreadExecutor) else [executor]
    token = _remote.set(held)
    try:
        yield
    finally:
        _remote.reset(token)
        held.clear()


def remote_executor() -> Executor | None:
    return next(iter(_remote.get()), None)


def bulk_executor() -> Executor:
    """Return the executor for a pass over a whole data set."""
    return remote_executor() or ThreadExecutor()
