"""The SQLite file: its schema, creating and recognising one, and its one row of state.

`docs/formats.md` specifies it.
"""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from niceness.base.errors import InputError
from niceness.base.output import PathLike
from niceness.base.versions import check_format
from niceness.collection.connections import (
    MAX_WAIT_SECONDS,
    Pool,
    connect,
    explained,
    fork_guard,
    is_busy,
    is_writable,
)

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"NICE")
DEFAULT_METRIC, DEFAULT_RECALL = "euclidean", 0.95
SCHEMA = (
    """CREATE TABLE collection (
        metric TEXT NOT NULL,
        recall REAL NOT NULL,
        dimensions INTEGER,
        last_serial INTEGER NOT NULL DEFAULT 0,
        n_deleted INTEGER NOT NULL DEFAULT 0,
        effort_factor REAL NOT NULL DEFAULT 1,
        index_token TEXT,
        former_index_token TEXT,
        indexed_rows INTEGER NOT NULL DEFAULT 0,
        indexed_version INTEGER NOT NULL DEFAULT 0,
        columns TEXT
    )""",
    """CREATE TABLE rows (
        serial INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        id_is_integer INTEGER NOT NULL,
        vector BLOB NOT NULL,
        metadata TEXT,
        document TEXT
    )""",
    """CREATE TABLE fields (
        serial INTEGER, key TEXT, value, PRIMARY KEY (serial, key, value)
    ) WITHOUT ROWID""",
    "CREATE INDEX fields_by_value ON fields (key, value)",
    "CREATE TABLE tombstones (number INTEGER PRIMARY KEY, serial INTEGER NOT NULL)",
    "CREATE TABLE queries (vector BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class State(NamedTuple):
    """The one row of the table `collection`."""

    metric: str
    recall: float
    dimensions: int | None
    last_serial: int
    n_deleted: int  # serials, of which an update deletes one too
    effort_factor: float  # how much more effort the user's queries needed than stored rows
    # An index file belongs to this database if it has either token. A new token is committed
    # before its file replaces the former one, so that readers always find one that they can use.
    index_token: str | None
    former_index_token: str | None
    indexed_rows: int
    indexed_version: int
    columns: str | None  # the names of the first table's columns, as JSON

    @property
    def n_rows(self) -> int:
        return self.last_serial - self.n_deleted

    @property
    def version(self) -> int:
        """The number of rows ever added, plus that of rows ever deleted."""
        return self.last_serial + self.n_deleted


_SELECT_STATE = f"SELECT {', '.join(State._fields)} FROM collection"


def read_state(connection: sqlite3.Connection) -> State:
    if (row := connection.execute(_SELECT_STATE).fetchone()) is None:
        raise sqlite3.DatabaseError("its table `collection` is empty; restore it from a backup")
    return State._make(row)


def begin_reading(connection: sqlite3.Connection) -> State:
    """Begin a transaction in which every read sees the state that is returned."""
    connection.execute("BEGIN")
    return read_state(connection)


def update_state(connection: sqlite3.Connection, **changes: object) -> None:
    settings = ", ".join(f"{name} = :{name}" for name in changes)
    connection.execute(f"UPDATE collection SET {settings}", changes)


def is_collection(path: PathLike) -> bool:
    """Return whether it is a collection. Reading it with `open` would drop SQLite's locks."""
    if not (path := Path(path).expanduser().resolve()).is_file():
        return False
    try:
        with fork_guard, closing(connect(path, "mode=ro&immutable=1")) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # or a checkpoint looks like damage
            return _pragma(connection, "application_id") == APPLICATION_ID
    except sqlite3.DatabaseError:
        return False


def collection_files(path: PathLike) -> list[Path]:
    """Return a collection's file, and those that may lie beside it."""
    path = Path(path).expanduser().resolve()
    return [Path(f"{path}{ending}") for ending in ("", "-wal", "-shm", "-index", "-lock")]


def open_database(
    path: Path, metric: str | None, recall: float | None, is_read_only: bool
) -> tuple[Pool, State]:
    """Open the file or create it, and record a new `recall` if it may be written to."""
    if _is_unreadable(path):
        raise InputError(f"cannot read {path}; check its permissions, and those of its folder")
    is_read_only = is_read_only or (path.is_file() and not is_writable(path))
    # A journal may be that of a process that was killed while it created the file.
    if is_collection(path) and (is_read_only or not Path(f"{path}-journal").exists()):
        _check_length(path)
    else:
        if is_read_only and not path.exists():
            raise InputError(f"{path} does not exist; check the path, or leave out read_only")
        if is_read_only or path.is_dir():
            raise _no_collection(path)
        _create(path, metric or DEFAULT_METRIC, recall or DEFAULT_RECALL)
    pool = Pool(path, is_read_only)
    try:
        return pool, _check_and_configure(pool, metric, recall)
    except BaseException:
        pool.close()
        raise


def _is_unreadable(path: Path) -> bool:
    try:
        return path.exists() and not os.access(path, os.R_OK)
    except PermissionError:
        return True


def _check_length(path: Path) -> None:
    """Refuse a file that was cut short. SQLite would read the rest of its last page as zeros."""
    size = path.stat().st_size
    try:
        with fork_guard, closing(connect(path, "mode=ro&immutable=1")) as connection:
            _pragma(connection, "schema_version")  # which fails if whole pages are missing
            if size % _pragma(connection, "page_size") == 0:
                return
    except sqlite3.DatabaseError:
        pass
    is_in_use = any(Path(f"{path}-{name}").exists() for name in ("wal", "journal"))
    if not is_in_use and path.stat().st_size == size:
        raise InputError(f"{path} is damaged or was cut short; restore it from a backup")


def _check_and_configure(pool: Pool, metric: str | None, recall: float | None) -> State:
    with pool.connection() as connection:
        check_format(_pragma(connection, "user_version"), FORMAT, pool.path)
        state = read_state(connection)
        if metric not in (None, state.metric):
            raise InputError(
                f"{pool.path} has the metric {state.metric}, not {metric}; leave out metric, or "
                "name a new file"
            )
        if not pool.is_read_only:
            _use_write_ahead_log(connection)
    if recall not in (None, state.recall) and not pool.is_read_only:
        with pool.writing() as connection:
            update_state(connection, recall=recall)
    return state


def _create(path: Path, metric: str, recall: float) -> None:
    """Write the schema to a new or empty file, unless another process has just done so."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        problem = "is read-only" if path.parent.is_dir() else "does not exist"
        raise InputError(f"cannot create {path}: its folder {problem}; choose another")
    if path.exists() and path.stat().st_size % 512:  # SQLite takes a file of one byte for empty
        raise _no_collection(path)
    has_log = Path(f"{path}-wal").exists()  # which a connection would copy into the file
    if has_log and path.exists() and path.stat().st_size and not is_collection(path):
        raise _no_collection(path)
    try:
        with fork_guard, closing(connect(path, "mode=rwc")) as connection:
            if _is_blank(connection):
                connection.execute("BEGIN IMMEDIATE")
            if _is_blank(connection):
                for statement in SCHEMA:
                    connection.execute(statement)
                insert = "INSERT INTO collection (metric, recall) VALUES (?, ?)"
                connection.execute(insert, (metric, recall))
                connection.commit()
            if _pragma(connection, "application_id") != APPLICATION_ID:
                raise _no_collection(path)
    except sqlite3.DatabaseError as error:
        is_foreign = error.sqlite_errorcode == sqlite3.SQLITE_NOTADB
        raise (_no_collection(path) if is_foreign else explained(error, path)) from None


def _is_blank(connection: sqlite3.Connection) -> bool:
    return _pragma(connection, "schema_version") == _pragma(connection, "application_id") == 0


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch a new or restored file. SQLite does not wait here if others are switching it too."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _no_collection(path: Path) -> InputError:
    return InputError(f"{path} is not a niceness collection; name one, or a new file")
