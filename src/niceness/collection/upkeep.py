"""When a collection compiles its kernels, calibrates and rebuilds, and on which thread.

None of it is needed for a right answer, so each waits until it pays. A write rebuilds once the
index lacks enough changes, which keeps that cost proportional to the writes. Searches count the
rows that they scan for want of upkeep, and start it on a background thread when that has cost about
as much as the upkeep will.
"""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from niceness.base.errors import InputError, first_line, warn
from niceness.base.output import atomic_write
from niceness.collection.connections import MAX_WAIT_SECONDS, Pool, connect, fork_guard, is_busy
from niceness.collection.database import State, begin_reading, read_state, update_state
from niceness.collection.filters import Filter
from niceness.collection.index import MAX_CERTIFIED_K, index_path, write_index
from niceness.collection.retesting import MAX_UNTESTED, MIN_FILTERED_ROWS, Calibrations
from niceness.collection.rows import vector_blob
from niceness.collection.search import Kernels
from niceness.collection.snapshot import Snapshot, Snapshots

MIN_INDEXED_ROWS = 8192  # fewer are scanned in about the time that the rest of a search takes
# The rows added and deleted, as a share of those indexed, at which a write rebuilds; and at which
# `close` or a search does.
REBUILD_ON_WRITE, REBUILD_WHEN_IDLE = 0.5, 0.1
# A rebuild or a calibration takes about as long as this many scans of all the rows.
SCANS_PER_UPKEEP = 200
MAX_COUNTED_FILTERS = 4096
# NumPy scans this many values in about the time that the kernels take to load.
MAX_VALUES_WITHOUT_KERNELS = 2**26


class Upkeep:
    def __init__(self, pool: Pool, snapshots: Snapshots, least_recall: float) -> None:
        self.pool, self.snapshots = pool, snapshots
        self.calibrations, self.has_written = Calibrations(least_recall), False
        self.wasted_rows: Counter[Filter | None] = Counter()
        self.failed_version: int | None = None  # at which a rebuild last failed
        self.thread: threading.Thread | None = None
        self.starting = threading.Lock()

    def after_search(
        self, snapshot: Snapshot, where: Filter | None, allowed: np.ndarray, k: int
    ) -> None:
        """Start any upkeep that this search has made worthwhile."""
        state = snapshot.state
        if not Kernels.are_ready:
            Kernels.n_values += state.n_rows * (state.dimensions or 1)
            if Kernels.n_values > MAX_VALUES_WITHOUT_KERNELS:
                self._start(Kernels.prepare)
            return
        if state.n_rows < MIN_INDEXED_ROWS:
            return
        n_allowed = state.n_rows if where is None else int(np.count_nonzero(allowed))
        could_scan_less = k <= MAX_CERTIFIED_K and (not where or n_allowed >= MIN_FILTERED_ROWS)
        # It counts as expired early, so that none expires while it is in use.
        has_expired = could_scan_less and not self.calibrations.current(
            snapshot, where, MAX_UNTESTED / 2
        )
        n_changes = state.version - (snapshot.index.version if snapshot.index else 0)
        if n_changes > REBUILD_WHEN_IDLE * snapshot.n_indexed and self._may_rebuild(state):
            n_rows = n_allowed if has_expired else min(n_changes, state.n_rows)
            self._count_waste(None, n_rows, state, self._rebuild_if_free)
        elif has_expired and snapshot.index:
            self._count_waste(where, n_allowed, state, partial(self._recalibrate, where))

    def _count_waste(
        self, where: Filter | None, n_rows: int, state: State, job: Callable[[], None]
    ) -> None:
        if len(self.wasted_rows) > MAX_COUNTED_FILTERS:
            self.wasted_rows.clear()
        self.wasted_rows[where] += n_rows
        if self.wasted_rows[where] > SCANS_PER_UPKEEP * state.n_rows:
            self._start(job, where)

    def after_write(self, state: State, share: float = REBUILD_ON_WRITE) -> None:
        """Rebuild if that is due. The write has been committed, so a failure is only a warning."""
        self.has_written = True
        has_index = state.index_token is not None and self.snapshots.index_path.exists()
        if state.n_rows < MIN_INDEXED_ROWS:
            is_due = has_index  # to be removed
        else:
            n_changes = state.version - state.indexed_version
            is_due = not has_index or n_changes > share * state.indexed_rows
        if is_due and self._may_rebuild(state):
            self._attempt(self._rebuild_if_free, state.version)

    def finish(self) -> None:
        """Wait for the background thread, and leave a fresh index after many writes."""
        self.wait()
        if self.has_written:
            with suppress(InputError):  # a file that can no longer be read can still be closed
                with self.pool.connection() as connection:
                    state = read_state(connection)
                self.after_write(state, REBUILD_WHEN_IDLE)

    def wait(self) -> None:
        if thread := self.thread:
            thread.join()

    def rebuild(self, queries: np.ndarray | None, keeps_queries: bool) -> None:
        """Rebuild now, after any rebuild that is running. `queries` replace those given before."""
        with fork_guard, _rebuilding(self.pool.path, MAX_WAIT_SECONDS):
            self._rebuild(queries, keeps_queries)

    def _rebuild_if_free(self) -> None:
        try:
            with fork_guard, _rebuilding(self.pool.path, 0):
                self._rebuild(None, False)
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise

    def _rebuild(self, queries: np.ndarray | None, keeps_queries: bool) -> None:
        from niceness.base.call_context import call_context
        from niceness.collection.building import build_inverted_file, read_all_rows
        from niceness.collection.calibration import calibrate, n_test_queries

        with self.pool.connection() as connection:
            rows = read_all_rows(connection, state := begin_reading(connection))
        path, index, factor = index_path(self.pool.path), None, state.effort_factor
        if state.n_rows >= MIN_INDEXED_ROWS:
            recall = self.calibrations.recall(state)
            with call_context(None, shows_progress=False):
                index = build_inverted_file(rows, n_test_queries(recall))
                calibration, factor = calibrate(index, rows, recall, queries)
            index = replace(index, calibration=calibration)
        del rows

        def commit() -> None:
            with self.pool.writing() as connection:
                update_state(
                    connection,
                    index_token=index and index.token,
                    former_index_token=state.index_token,
                    indexed_rows=state.n_rows,
                    indexed_version=state.version,
                    effort_factor=factor,
                )
                if queries is not None:
                    connection.execute("DELETE FROM queries")
                    kept = [(vector_blob(query),) for query in queries] if keeps_queries else []
                    connection.executemany("INSERT INTO queries VALUES (?)", kept)

        if index is None:
            commit()
            path.unlink(missing_ok=True)
            return
        with atomic_write(path, like=self.pool.path) as draft:  # as private as the rows
            write_index(index, draft)
            commit()

    def _recalibrate(self, where: Filter | None) -> None:
        with self.pool.connection() as connection:
            self.calibrations.retest(connection, self.snapshots.begin(connection), where)

    def _may_rebuild(self, state: State) -> bool:
        """Return whether it may write and, after a failure, enough has changed to try again."""
        failed = self.failed_version
        is_waiting = (
            failed is not None and state.version - failed < REBUILD_WHEN_IDLE * state.n_rows
        )
        return not self.pool.is_read_only and not is_waiting

    def _start(self, job: Callable[[], None], where: Filter | None = None) -> None:
        """Run the job in the background, unless one is running. The process waits for it to end."""
        with self.starting, suppress(RuntimeError):  # Python starts no threads while it exits
            if self.thread is None or not self.thread.is_alive():
                latest = self.snapshots.latest
                version = latest.state.version if latest else 0
                thread = threading.Thread(
                    target=self._attempt, args=(job, version, where), daemon=False
                )
                thread.start()
                self.thread = thread

    def _attempt(self, job: Callable[[], None], version: int, where: Filter | None = None) -> None:
        try:
            job()
        except Exception as error:
            self.failed_version = version
            if threading.main_thread().is_alive():  # or else the process is exiting
                warn(
                    f"{self.pool.path} could not update its index ({first_line(error)}); its rows "
                    "are safe and its recall holds, but searches will be slower"
                )
        finally:
            self.wasted_rows.pop(where, None)


@contextmanager
def _rebuilding(path: Path, timeout: float) -> Iterator[None]:
    """Hold the lock that lets one thread of one process rebuild. It is an empty SQLite file."""
    with closing(connect(Path(f"{path}-lock"), "mode=rwc", timeout)) as connection:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN IMMEDIATE")
        yield
