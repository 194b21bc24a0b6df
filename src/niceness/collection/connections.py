"""A pool of SQLite connections, whose errors name the file and which no fork inherits.

SQLite's locks are the process' own, so a child that inherits an open connection can corrupt the
file, even through a new one. A fork therefore waits for calls in progress, and closes every
connection. Both processes open new ones as they need them.

SQLite reads through a log beside the file, which the last connection removes. A user who may only
read cannot make one, and so reads the file directly, without SQLite's locks. On Linux such a call
holds a lock on the folder instead, for which a write waits.
"""

# The fork handlers of these two must run after this module's, and so be registered before them.
import concurrent.futures.thread  # noqa: F401
import os
import sqlite3
import struct
import sys
import threading
import time
import weakref
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import niceness.base.threads  # noqa: F401
from niceness.base.errors import InputError

# How long a write waits for those of other threads and processes.
MAX_WAIT_SECONDS = 600
# How long a reader tries to open a log that another process may be making or removing.
MAX_LOG_WAIT_SECONDS = 2
MAX_IDLE_LOG_BYTES = 2**26
_FLOCK = struct.Struct("hhqqi4x")  # Linux' `struct flock`: type, whence, start, length and process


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
        self.inode = _inode(path)
        with fork_guard:
            fork_guard.pools.add(self)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection, and afterwards roll back any transaction that is still open."""
        if self.is_closed:
            raise InputError(f"{self.path} is closed; open it again with niceness.Collection")
        if _inode(self.path) != self.inode:  # SQLite would go on writing to a file with no name
            raise InputError(f"{self.path} was deleted or replaced; close it, and open it again")
        with fork_guard:
            try:
                with ExitStack() as after_call:
                    try:
                        connection, is_reusable = self.idle.pop(), True
                    except IndexError:
                        connection, is_reusable = self._open(after_call)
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
            _wait_for_direct_reads(self.path)  # no more begin, now that there is a log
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

    def _open(self, after_call: ExitStack) -> tuple[sqlite3.Connection, bool]:
        """Return a new connection, and whether it will see later writes."""
        if self.is_read_only and not is_writable(self.path):
            return _open_unwritable(self.path, after_call)
        connection = connect(self.path, "mode=rw")  # with "ro", the log would be left behind
        with ExitStack() as on_failure:
            on_failure.enter_context(closing(connection))
            connection.execute(f"PRAGMA query_only = {self.is_read_only}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA journal_size_limit = {MAX_IDLE_LOG_BYTES}")
            on_failure.pop_all()
        return connection, True


def _open_unwritable(path: Path, after_call: ExitStack) -> tuple[sqlite3.Connection, bool]:
    """Connect through the log if there is one, and otherwise directly, for one call."""
    deadline = time.monotonic() + MAX_LOG_WAIT_SECONDS
    while True:
        with ExitStack() as lock:
            lock.enter_context(_folder_lock(path, takes_it=True))
            if not Path(f"{path}-wal").exists():
                after_call.push(lock.pop_all())
                return connect(path, "mode=ro&immutable=1"), False
        connection = connect(path, "mode=ro")
        try:
            connection.execute("PRAGMA schema_version").fetchall()  # from now on the log stays
            return connection, True
        except sqlite3.OperationalError:
            connection.close()
            if time.monotonic() > deadline:
                raise
        time.sleep(0.001)


def _wait_for_direct_reads(path: Path) -> None:
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        with _folder_lock(path, takes_it=False) as is_held:
            if not is_held:
                return
        if time.monotonic() > deadline:
            raise InputError(f"cannot use {path}: another process has been reading it for too long")
        time.sleep(0.001)


@contextmanager
def _folder_lock(path: Path, takes_it: bool) -> Iterator[bool]:
    """Take the shared lock of this file's direct reads, or only look. Yield whether it is held.

    It is on one byte of the folder, since closing the file itself would drop SQLite's locks.
    """
    with ExitStack() as held:
        is_held = False
        if sys.platform == "linux":
            import fcntl

            command = fcntl.F_OFD_SETLK if takes_it else fcntl.F_OFD_GETLK
            kind = fcntl.F_RDLCK if takes_it else fcntl.F_WRLCK
            byte = zlib.crc32(os.fsencode(path.name))
            with suppress(OSError):  # the folder may not be listed, or has no such locks
                held.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
                answer = fcntl.fcntl(folder, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))
                is_held = _FLOCK.unpack(answer)[0] != fcntl.F_UNLCK
        yield is_held


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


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
        sqlite3.SQLITE_IOERR: "check the free space, and close any deleted file of this name",
    }
    remedy = remedies.get(_primary_code(error))
    return InputError(f"cannot use {path}: {error}" + (f"; {remedy}" if remedy else ""))


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
