"""A pool of SQLite connections, whose errors name the file and which no fork inherits.

SQLite's locks are the process' own, so a child that inherits an open connection can corrupt the
file, even through a new one. A fork therefore waits for calls in progress, and closes every
connection. Both processes open new ones as they need them.
"""

# The fork handlers of these two must run after this module's, and so be registered before them.
import concurrent.futures.thread  # noqa: F401
import os
import sqlite3
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import niceness.base.threads  # noqa: F401
from niceness.base.errors import InputError

# How long a write waits for those of other threads and processes.
MAX_WAIT_SECONDS = 600
MAX_IDLE_LOG_BYTES = 2**26


class _ForkGuard:
    """A block within this guard delays a fork. Blocks may nest."""

    def __init__(self) -> None:
        self.pools: weakref.WeakSet[Pool] = weakref.WeakSet()
        self.reset()

    def reset(self) -> None:
        self.changed, self.n_forks = threading.Condition(), 0
        self.depths: Counter[int] = Counter()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self.changed:
            while self.n_forks and thread not in self.depths:
                self.changed.wait()
            self.depths[thread] += 1

    def __exit__(self, *error: object) -> None:
        thread = threading.get_ident()
        with self.changed:
            self.depths[thread] -= 1
            if self.depths[thread] <= 0:
                del self.depths[thread]
                if self.n_forks:
                    self.changed.notify_all()

    def before_fork(self) -> None:
        with self.changed:
            self.n_forks += 1
            self.changed.wait_for(lambda: self.depths.keys() <= {threading.get_ident()})
            for pool in self.pools:
                pool.close_idle()

    def after_fork(self) -> None:
        with self.changed:
            self.n_forks -= 1
            self.changed.notify_all()


fork_guard = _ForkGuard()
if sys.platform != "win32":
    os.register_at_fork(
        before=fork_guard.before_fork,
        after_in_parent=fork_guard.after_fork,
        after_in_child=fork_guard.reset,
    )


def connect(path: Path, options: str, timeout: float = MAX_WAIT_SECONDS) -> sqlite3.Connection:
    """Return a connection that any thread may use, and that begins no transaction by itself."""
    uri = f"{path.as_uri()}?{options}"
    return sqlite3.connect(uri, timeout, isolation_level=None, check_same_thread=False, uri=True)


class Pool:
    """The connections of one process to a file that exists."""

    def __init__(self, path: Path, is_read_only: bool) -> None:
        self.path, self.is_read_only, self.is_closed = path, is_read_only, False
        self.idle: list[sqlite3.Connection] = []
        with fork_guard:
            fork_guard.pools.add(self)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection, and afterwards roll back any transaction that is still open."""
        if self.is_closed:
            raise InputError(f"{self.path} is closed; open it again with niceness.Collection")
        with fork_guard:
            try:
                try:
                    connection, is_reusable = self.idle.pop(), True
                except IndexError:
                    connection, is_reusable = self._open()
                try:
                    yield connection
                finally:
                    connection.rollback()
                    if is_reusable and not self.is_closed:
                        self.idle.append(connection)
                    else:
                        connection.close()
            except sqlite3.DatabaseError as error:
                raise explained(error, self.path) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Run the block as one transaction, which is on the disk when the block has ended."""
        self.require_writable()
        with self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def require_writable(self) -> None:
        if self.is_read_only:
            raise InputError(
                f"{self.path} is open read-only; to change it, leave out read_only, as a user who "
                "may write to the file and its folder"
            )

    def close_idle(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def close(self) -> None:
        with fork_guard:
            self.is_closed = True
            self.close_idle()

    def _open(self) -> tuple[sqlite3.Connection, bool]:
        """Return a new connection, and whether it will see later writes."""
        if not self.is_read_only:
            connection = connect(self.path, "mode=rw")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_LOG_BYTES}")
            return connection, True
        # SQLite reads through a log beside the file. Where there is none, no process is writing,
        # and a reader that may not write should not make one, which a writer could not use.
        if is_writable(self.path) or Path(f"{self.path}-wal").exists():
            return connect(self.path, "mode=ro"), True
        return connect(self.path, "mode=ro&immutable=1"), False


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def is_busy(error: sqlite3.Error) -> bool:
    return _primary_code(error) == sqlite3.SQLITE_BUSY


def explained(error: sqlite3.Error, path: Path) -> InputError:
    remedies = {
        sqlite3.SQLITE_BUSY: "another process has been writing to it for too long",
        sqlite3.SQLITE_CANTOPEN: "check that the file exists, and its permissions",
        sqlite3.SQLITE_CORRUPT: "restore it from a backup",
        sqlite3.SQLITE_FULL: "free some space, and call again",
        sqlite3.SQLITE_IOERR: "check the disk and its free space",
    }
    remedy = remedies.get(_primary_code(error))
    return InputError(f"cannot use {path}: {error}" + (f"; {remedy}" if remedy else ""))


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
