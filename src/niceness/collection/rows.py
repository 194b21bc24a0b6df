"""Reading and writing rows, within a transaction that the caller has begun."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from niceness.base.errors import InputError
from niceness.collection.database import State, read_state, update_state
from niceness.data.blocks import spans
from niceness.data.names import reorder_columns
from niceness.data.vectors import NamedColumns, unwrap_matrix

MAX_PARAMETERS = 900  # in one statement; the oldest SQLite allows 999
# A process that has missed more deletions than this compares all the serials.
MAX_TOMBSTONES = 10_000
BATCH_VALUES = 2**18  # so that a batch of vectors stays in the processor's cache

Id = int | str
Metadata = dict[str, Any]
Field = tuple[str, int | float | str | bytes]  # a key of the metadata, and one of its values


class Batch(NamedTuple):
    """Rows to write. Where `documents` or `metadata` is None, existing rows keep their own."""

    ids: list[Id]
    vectors: np.ndarray
    columns: Sequence[str] | None
    documents: list[str | None] | None
    metadata: list[str | None] | None  # as JSON
    fields: list[set[Field]]


def select_in(
    connection: sqlite3.Connection, query: str, values: Sequence[object], *first: object
) -> list[Any]:
    """Return the rows of a query that ends with IN. `first` are its parameters before that."""
    found = []
    for span in spans(len(values), MAX_PARAMETERS):
        marks = ",".join("?" * (span.stop - span.start))
        found += connection.execute(f"{query} ({marks})", (*first, *values[span])).fetchall()
    return found


def select_serials(
    connection: sqlite3.Connection, source: str, parameters: Sequence[object] = ()
) -> np.ndarray:
    """Return the serials of "FROM source", in any order. One text is quicker than many rows."""
    query = f"SELECT group_concat(serial) FROM {source}"
    text = connection.execute(query, parameters).fetchone()[0]
    return np.fromstring(text or "", np.int64, sep=",")


def serials_of(connection: sqlite3.Connection, ids: Sequence[Id]) -> dict[str, int]:
    """Return the serial of each of these ids that is stored, by the id's text."""
    return dict(select_in(connection, "SELECT id, serial FROM rows WHERE id IN", [*map(str, ids)]))


def upsert_rows(connection: sqlite3.Connection, batch: Batch) -> State:
    state, (count, width) = read_state(connection), batch.vectors.shape
    vectors = as_stored(batch.vectors, batch.columns, state, "vectors")
    if state.columns is None and batch.columns:
        update_state(connection, columns=json.dumps(batch.columns))
    stored, texts = serials_of(connection, batch.ids), [*map(str, batch.ids)]
    serials = range(state.last_serial + 1, state.last_serial + 1 + count)
    documents = batch.documents or _stored(connection, "document", texts, stored)
    metadata = batch.metadata or _stored(connection, "metadata", texts, stored)
    if batch.metadata is None:
        moves = [(new, stored[t]) for new, t in zip(serials, texts, strict=True) if t in stored]
        connection.executemany("UPDATE fields SET serial = ? WHERE serial = ?", moves)
    state = delete_rows(connection, state, list(stored.values()))
    are_integers = (isinstance(name, int) for name in batch.ids)
    blobs = map(vector_blob, vectors)
    rows = zip(serials, texts, are_integers, blobs, metadata, documents, strict=True)
    connection.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
    fields = ((s, *field) for s, own in zip(serials, batch.fields, strict=False) for field in own)
    connection.executemany("INSERT INTO fields VALUES (?, ?, ?)", fields)
    update_state(connection, last_serial=serials[-1], dimensions=width)
    return state._replace(last_serial=serials[-1], dimensions=width)


def _stored(
    connection: sqlite3.Connection, column: str, ids: list[str], serials: dict[str, int]
) -> list[str | None]:
    found = dict(select_in(connection, f"SELECT id, {column} FROM rows WHERE id IN", [*serials]))
    return [found.get(name) for name in ids]


def delete_rows(connection: sqlite3.Connection, state: State, serials: list[int]) -> State:
    """Delete these rows, which must be stored and distinct."""
    if not serials:
        return state
    for table in ("rows", "fields"):
        select_in(connection, f"DELETE FROM {table} WHERE serial IN", serials)
    n_deleted, latest = state.n_deleted + len(serials), serials[-MAX_TOMBSTONES:]
    tombstones = enumerate(latest, n_deleted - len(latest) + 1)
    connection.executemany("INSERT INTO tombstones VALUES (?, ?)", tombstones)
    connection.execute("DELETE FROM tombstones WHERE number <= ?", [n_deleted - MAX_TOMBSTONES])
    update_state(connection, n_deleted=n_deleted)
    return state._replace(n_deleted=n_deleted)


def deleted_since(
    connection: sqlite3.Connection, state: State, n_deleted: int
) -> np.ndarray | None:
    """Return the serials deleted after the first `n_deleted`, or None if some are forgotten."""
    deleted = select_serials(connection, "tombstones WHERE number > ?", [n_deleted])
    return deleted if len(deleted) == state.n_deleted - n_deleted else None


def as_stored(
    vectors: np.ndarray, columns: Sequence[str] | None, state: State, name: str
) -> np.ndarray:
    """Return the vectors, with a table's columns in the order of the first table stored."""
    check_width(vectors.shape[1], state.dimensions, name)
    if not columns or not state.columns:
        return vectors
    table = reorder_columns(NamedColumns(vectors, columns), name, json.loads(state.columns))
    return unwrap_matrix(table)


def check_width(width: int, dimensions: int | None, name: str) -> None:
    if dimensions not in (None, width):
        raise InputError(
            f"{name} has {width:,} columns, but this collection's vectors have {dimensions:,}; "
            "pass vectors of the same kind"
        )


def vector_blob(vector: np.ndarray) -> bytes:
    """Return the vector as float32 if that loses nothing, and otherwise as float64."""
    narrow = vector.astype("<f4", copy=False)
    is_exact = narrow is vector or (narrow == vector).all()
    return (narrow if is_exact else vector.astype("<f8")).tobytes()


def as_vectors(blobs: Sequence[bytes], width: int) -> np.ndarray:
    if len(joined := b"".join(blobs)) == 4 * width * len(blobs):
        return np.frombuffer(joined, "<f4").reshape(len(blobs), width)
    return np.array([np.frombuffer(blob, f"<f{len(blob) // width}") for blob in blobs], float)


def vectors_after(
    connection: sqlite3.Connection, serial: int, width: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of the serials above this one, ascending, with their vectors."""
    query = "SELECT serial, vector FROM rows WHERE serial > ? ORDER BY serial LIMIT ?"
    while rows := connection.execute(query, (serial, 1 + BATCH_VALUES // width)).fetchall():
        serials, blobs = zip(*rows, strict=True)
        yield np.array(serials), as_vectors(blobs, width)
        serial = serials[-1]


def read_vectors(connection: sqlite3.Connection, serials: list[int], width: int) -> np.ndarray:
    blobs = dict(select_in(connection, "SELECT serial, vector FROM rows WHERE serial IN", serials))
    return as_vectors([blobs[serial] for serial in serials], width)


def read_records(
    connection: sqlite3.Connection, serials: list[int]
) -> tuple[list[Id], list[str | None], list[Metadata | None]]:
    """Return the ids, the documents and the metadata of these rows, in their order."""
    query = "SELECT serial, id, id_is_integer, document, metadata FROM rows WHERE serial IN"
    found = {row[0]: row for row in select_in(connection, query, serials)}
    rows = [found[serial] for serial in serials]
    metadata = json.loads(f"[{','.join([row[4] or 'null' for row in rows])}]")
    return [int(row[1]) if row[2] else row[1] for row in rows], [row[3] for row in rows], metadata
