"""An executor that runs jobs on a Dask cluster. Dask does the scheduling and most retries.

The work is pickled once per pass. Its large read-only arrays are left out of the pickle: each is
broadcast once per call or, if every worker sees the same file, memory-mapped there.
"""

import io
import pickle
import queue
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from niceness.base.errors import InputError, first_line, import_extra
from niceness.base.executor import Executor, Job, ThreadExecutor, Totals, Work
from niceness.base.progress import report_progress
from niceness.base.threads import using_threads
from niceness.base.types import DaskClient
from niceness.data.memory import is_mapped_from, underlying_memmap
from niceness.engine.passes.tiles import Runner

if TYPE_CHECKING:
    from distributed import Future

# Every task returns totals for all queries, which favours few tasks. But a lost task is redone
# whole, which favours small ones. Both numbers are heuristics.
TASKS_PER_WORKER, MAX_JOBS_PER_TASK = 2, 2000
MIN_SHARED_BYTES = 2**16
CHECKSUM_ROWS = 256
MAX_ATTEMPTS = 4
# No worker has this resource, so a task that needs it waits until its future is released.
UNAVAILABLE_RESOURCE = {"niceness-never": 1}
# Seconds to wait for a scheduler or a worker. An adaptive cluster may have to start a machine.
TIMEOUT, ADAPTIVE_TIMEOUT = 10, 600


def runner_for(client: "DaskClient | None") -> Runner:
    if client is None:
        return Runner()
    if not isinstance(client, import_extra("distributed", "dask").Client):
        raise InputError(f"client must be a dask.distributed.Client, not {type(client).__name__}")
    return Runner(DaskExecutor(client))


@contextmanager
def connect_client(address: str | None) -> Iterator["DaskClient | None"]:
    """Yield a client of the scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=TIMEOUT)
    except (OSError, ValueError) as error:
        message = f"cannot reach a Dask scheduler at {address}: {first_line(error)}"
        raise InputError(message) from None
    with client:
        yield client


class DaskExecutor(Executor):
    def __init__(self, client: DaskClient) -> None:
        self.client, self.n_threads = client, 0
        self.n_threads = self._wait_for_workers()
        # By address and layout: each shared array, kept alive so that no other gets its address,
        # and its handle.
        self.shared: dict[tuple, tuple[np.ndarray, _FileArray | _Broadcast]] = {}

    @property
    def workers(self) -> int:
        return self.n_threads

    @property
    def local(self) -> Executor:
        return ThreadExecutor()

    def run(self, work: Work[Job, Totals], stage: str) -> Totals:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        n_jobs = len(work.jobs)
        n_tasks = min(n_jobs, max(TASKS_PER_WORKER * self.workers, n_jobs // MAX_JOBS_PER_TASK))
        pending, totals = set(range(n_tasks)), work.fold(iter(()))
        for _ in range(MAX_ATTEMPTS):
            # Dask reruns a dead worker's tasks, but cannot restore data that only it held.
            with suppress(CancelledError, KilledWorker, CommClosedError):
                for task, part in self._run_tasks(work, set(pending), n_tasks, stage):
                    totals = work.merge(totals, part)
                    pending.remove(task)
                return totals
            self.shared.clear()
        raise ConnectionError("the Dask workers keep dying; check their logs and memory limits")

    def _run_tasks(self, work: Work, tasks: set[int], n_tasks: int, stage: str) -> Iterator[tuple]:
        """Yield each task's number and totals as it finishes."""
        self.n_threads = self._wait_for_workers()
        payload, shared = self._serialize(work)
        handles = [s.pin(self.workers) if isinstance(s, _Broadcast) else s for s in shared]
        running = {
            self.client.submit(_run_task, task, n_tasks, payload.future, handles, pure=False): task
            for task in tasks
        }
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        for future in running:
            future.add_done_callback(finished.put)
        try:
            while running:
                report_progress(stage, 1 - len(running) / n_tasks)
                try:
                    future = finished.get(timeout=0.5)
                except queue.Empty:
                    self._wait_for_workers()
                else:
                    yield running.pop(future), future.result()
        finally:
            self.client.cancel(list(running))

    def _wait_for_workers(self) -> int:
        """Return the number of worker threads, as soon as there is one."""
        if threads := sum(self.client.nthreads().values()):
            return threads
        # Dask has no public way to ask this.
        is_adaptive = getattr(self.client.cluster, "_adaptive", None) is not None
        deadline = time.monotonic() + (ADAPTIVE_TIMEOUT if is_adaptive else TIMEOUT)
        # An adaptive cluster starts workers only while a task is waiting.
        self.waiting_task = self.client.submit(int, pure=False)
        while not (threads := sum(self.client.nthreads().values())):
            report_progress("Waiting for a Dask worker")
            if time.monotonic() > deadline:
                when = "left" if self.n_threads else "yet"
                message = f"the Dask cluster has no worker {when}; start one and run again"
                raise ConnectionError(message)
            time.sleep(0.1)
        return threads

    def _serialize(self, work: Work) -> tuple["_Broadcast", list["_FileArray | _Broadcast"]]:
        """Broadcast the pickled work. Return it, and handles to the arrays that it leaves out."""
        import cloudpickle

        handles = []

        def share(value: object) -> int | None:
            if not isinstance(value, np.ndarray):
                return None
            if value.nbytes < MIN_SHARED_BYTES or value.flags.writeable:
                return None
            key = (value.ctypes.data, value.shape, value.strides, value.dtype)
            if key not in self.shared:
                self.shared[key] = value, self._as_file(value) or self._broadcast(np.asarray(value))
            handles.append(self.shared[key][1])
            return len(handles) - 1

        class SharingPickler(cloudpickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return self.share(value)

        # If the class held the closure, the workers' copies would last until a garbage collection.
        pickler = SharingPickler(buffer := io.BytesIO())
        pickler.share = share
        pickler.dump(work)
        return self._broadcast(buffer.getvalue()), handles

    def _broadcast(self, value: np.ndarray | bytes) -> "_Broadcast":
        return _Broadcast(self.client, value, self.workers)

    def _as_file(self, array: np.ndarray) -> "_FileArray | None":
        """Return where a memory-mapped array lies, if every worker finds the same bytes there."""
        mapped = underlying_memmap(array)
        if not isinstance(mapped, np.memmap) or not mapped.filename:
            return None
        if mapped.mode == "c" or not array.flags.c_contiguous:
            return None
        offset = mapped.offset + array.ctypes.data - mapped.ctypes.data
        path = Path(mapped.filename)
        handle = _FileArray(path, array.dtype, offset, array.shape, _size_and_mtime(path))
        # Unless the file may have been replaced, its size, its time and a few rows identify it.
        is_same_file = mapped.mode == "r" and is_mapped_from(mapped, path)
        step = max(1, len(array) // CHECKSUM_ROWS) if is_same_file else 1
        checksums = self.client.run(handle.checksum, step).values()
        return handle if set(checksums) == {_checksum(array, step)} else None


class _Broadcast:
    """A value that stays on every worker for as long as this object lives.

    Dask's active memory manager keeps one copy for each task that waits for a value, and drops the
    rest within seconds. So each copy gets a task that waits for it and never runs.
    """

    def __init__(self, client: DaskClient, value: np.ndarray | bytes, n_workers: int) -> None:
        self.client = client
        self.future = client.scatter([value], hash=False, timeout=TIMEOUT)[0]
        key = f"niceness-keep-{self.future.key}"
        self.gate = client.submit(tuple, key=key, resources=UNAVAILABLE_RESOURCE)
        self.waiting: list[Future] = []
        client.replicate([self.pin(n_workers)])

    def pin(self, n_workers: int) -> "Future":
        """Keep that many copies, even on workers that join later, and return the value's future."""
        for _ in range(len(self.waiting), n_workers):
            self.waiting.append(self.client.submit(_keep_copy, self.gate, self.future, pure=False))
        return self.future


def _keep_copy(gate: object, value: object) -> None:
    """Do nothing. This task only depends on `value`, and never runs, since `gate` never does."""


@dataclass(frozen=True)
class _FileArray:
    """An array in a file that the workers can map for themselves."""

    path: Path
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    size_and_mtime: tuple[int, int] | None

    def open(self) -> np.ndarray:
        if self.size_and_mtime is None or _size_and_mtime(self.path) != self.size_and_mtime:
            raise InputError(f"{self.path} changed during the run; run it again")
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)

    def checksum(self, step: int) -> int | None:
        with suppress(OSError, ValueError):
            return _checksum(self.open(), step)
        return None


def _checksum(array: np.ndarray, step: int) -> int:
    return zlib.crc32(np.ascontiguousarray(array[::step]).data)


def _size_and_mtime(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _run_task(task: int, n_tasks: int, payload: bytes, handles: list) -> object:
    """On a worker, unpickle the work and return the totals of every `n_tasks`-th job."""

    def fetch(position: int) -> np.ndarray:
        handle = handles[position]
        array = np.asarray(handle.open() if isinstance(handle, _FileArray) else handle).view()
        array.flags.writeable = False
        return array

    unpickler = type("Unpickler", (pickle.Unpickler,), {"persistent_load": staticmethod(fetch)})
    work = unpickler(io.BytesIO(payload)).load()
    with using_threads(1):
        return work.fold(iter(work.jobs[task::n_tasks]))
