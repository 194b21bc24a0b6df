"""`Collection`, the public class: it checks arguments, and runs each call as one transaction."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from niceness.base.arguments import check_recall, optional_bool, whole_number
from niceness.base.errors import InputError
from niceness.base.output import PathLike, atomic_write, check_destination
from niceness.base.types import ColumnLike, MatrixLike, SearchMetric
from niceness.collection import rows
from niceness.collection.arguments import (
    check_batch,
    check_ids,
    check_metric,
    check_rows,
    columns_of,
)
from niceness.collection.connections import connect, explained
from niceness.collection.database import (
    State,
    begin_reading,
    collection_files,
    open_database,
    read_state,
)
from niceness.collection.filters import Filter, allowed_serials, parse_filter
from niceness.collection.index import MAX_CERTIFIED_K
from niceness.collection.results import Records
from niceness.collection.search import Kernels, search_snapshot
from niceness.collection.snapshot import Snapshots
from niceness.collection.upkeep import MIN_INDEXED_ROWS, Upkeep

if TYPE_CHECKING:
    from niceness.certifying.certificate import Certificate

MAX_K = 10_000
Where = Mapping[str, Any]


class Collection:
    """A vector store in one SQLite file, which keeps its searches at a certified recall.

    Any number of threads and processes may read and write it at once. Each call is one transaction,
    and a write that has returned is on the disk. `docs/collection.md` is the guide.

    Parameters
    ----------
    path : str or path
        The file, which is created if there is none.
    metric : {"euclidean", "cosine", "dot"}, optional
        The default is the file's own, and for a new file "euclidean". It can never change.
    recall : float, optional
        The least mean recall of a search, where 1 is exact. The default is the file's own, and for
        a new file 0.95. A new value is recorded in the file, unless that is read-only. Open handles
        follow the file's value, but never go below one that they were given.
    read_only : bool
        Whether to refuse writes. A file that this user may not write to is always read-only.
    """

    def __init__(
        self,
        path: PathLike,
        metric: SearchMetric | None = None,
        recall: float | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        if path == ":memory:":
            raise InputError("a collection is always a file; name one, as in a temporary folder")
        path = Path(path).expanduser().resolve()
        recall = None if recall is None else check_recall(recall)
        is_read_only = bool(optional_bool(read_only, "read_only"))
        self._pool, state = open_database(path, check_metric(metric), recall, is_read_only)
        self._metric, self._snapshots = state.metric, Snapshots(path)
        self._upkeep = Upkeep(self._pool, self._snapshots, recall or 0)

    @property
    def path(self) -> Path:
        return self._pool.path

    @property
    def metric(self) -> str:
        return self._metric

    @property
    def recall(self) -> float:
        """The least mean recall that its searches are held to."""
        return self._upkeep.calibrations.recall(self._state())

    @property
    def read_only(self) -> bool:
        return self._pool.is_read_only

    @property
    def dimensions(self) -> int | None:
        """The length of its vectors, which the first upsert fixes. Until then it is None."""
        return self._state().dimensions

    @property
    def certificate(self) -> "Certificate":
        """The certificate of the present rows, for k=10. After a write, reading it tests anew."""
        from niceness.collection.certificate import certificate_of

        Kernels.prepare()
        with self._pool.connection() as connection:
            snapshot = self._snapshots.begin(connection)
            calibration = (known := self._upkeep.calibrations).retest(connection, snapshot, None)
            return certificate_of(connection, snapshot, calibration, known.recall(snapshot.state))

    def upsert(
        self,
        ids: ColumnLike | int,
        vectors: MatrixLike,
        documents: ColumnLike | None = None,
        metadata: Iterable[Where | None] | Where | None = None,
    ) -> None:
        """Add rows, and replace those whose ids are stored already. One row needs no lists.

        Parameters
        ----------
        ids : integers or text
            7 and "7" are the same id.
        documents : text, optional
            One for each row, or None. If this is left out, stored rows keep their documents.
        metadata : dicts, optional
            One for each row, or None, with values that JSON can hold. It replaces all of a stored
            row's metadata. If this is left out, stored rows keep theirs.
        """
        batch = check_batch(ids, vectors, documents, metadata, self._metric)
        with self._pool.writing() as connection:
            state = rows.upsert_rows(connection, batch) if batch else read_state(connection)
        self._upkeep.after_write(state)

    def delete(self, ids: ColumnLike | int | None = None, *, where: Where | None = None) -> int:
        """Delete the rows that have these ids and pass this filter, and return their number.

        One of the two is needed. Ids that are not stored are ignored.
        """
        names, tree = None if ids is None else check_ids(ids), parse_filter(where)
        if names is None and tree is None:
            raise InputError("delete needs ids or a filter; for all rows, pass get().ids")
        with self._pool.writing() as connection:
            serials = _chosen_serials(connection, names, tree)
            state = rows.delete_rows(connection, read_state(connection), serials)
        self._upkeep.after_write(state)
        return len(serials)

    def get(
        self,
        ids: ColumnLike | int | None = None,
        *,
        where: Where | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Records:
        """Return the rows that have these ids and pass this filter, or by default all rows.

        They come in the order of `ids`, less any that are not stored, or else in the order in which
        they were last written. The first `offset` are skipped, and at most `limit` are returned.
        """
        names, tree = None if ids is None else check_ids(ids), parse_filter(where)
        start = whole_number(offset, "offset", 0)
        stop = None if limit is None else start + whole_number(limit, "limit", 0)
        with self._pool.connection() as connection:
            width = begin_reading(connection).dimensions or 0
            serials = _chosen_serials(connection, names, tree)[start:stop]
            found, documents, metadata = rows.read_records(connection, serials)
            vectors = rows.read_vectors(connection, serials, width).copy()
        return Records(found, vectors, documents, metadata)

    def search(self, queries: MatrixLike, k: int = 10, where: Where | None = None) -> Any:
        """Return the `Hits` of one 1-D query, or a list of them for a matrix of queries.

        `where` is a filter on the metadata, such as ``{"topic": 5, "year": {"$gte": 2020}}``. The
        recall holds under any filter and for any `k`.
        """
        if (k := whole_number(k, "k")) > MAX_K:
            raise InputError(f"k may be {MAX_K:,} at most")
        tree, upkeep, metric = parse_filter(where), self._upkeep, self._metric
        vectors, is_one = check_rows(queries, "queries", metric)
        found = []
        with self._pool.connection() as connection:
            snapshot = self._snapshots.begin(connection)
            vectors = rows.as_stored(vectors, columns_of(queries), snapshot.state, "queries")
            allowed = snapshot.allowed(connection, tree)
            calibration = (
                upkeep.calibrations.current(snapshot, tree) if k <= MAX_CERTIFIED_K else None
            )
            for hits in search_snapshot(connection, snapshot, vectors, k, allowed, calibration):
                found.append(hits)
                upkeep.after_search(snapshot, tree, allowed, k)
        return found[0] if is_one else found

    def optimize(
        self, queries: MatrixLike | None = None, *, keep_queries: bool = False
    ) -> "Certificate":
        """Rebuild the index now, and return the new certificate.

        Parameters
        ----------
        queries : array-like, optional
            A sample of real queries, best 1,000 or more, for which to certify the recall too.
        keep_queries : bool
            Whether to store them in the file, so that later certificates cover them as well.
            Otherwise the file records only how much more effort they needed than stored rows.
        """
        self._pool.require_writable()
        keeps_queries, given = bool(optional_bool(keep_queries, "keep_queries")), None
        if queries is not None:
            from niceness.collection.calibration import check_query_count

            given, state = check_rows(queries, "queries", self._metric)[0], self._state()
            if state.dimensions is None:
                raise InputError("the collection has no rows yet; upsert some before optimize")
            given = rows.as_stored(given, columns_of(queries), state, "queries")
            if self.recall < 1 and state.n_rows >= MIN_INDEXED_ROWS:
                check_query_count(len(given), self.recall)
        self._upkeep.rebuild(given, keeps_queries)
        return self.certificate

    def backup(self, path: PathLike) -> None:
        """Copy the rows as they are now to a new file, while others go on reading and writing."""
        target = check_destination(path, collection_files(self.path))
        if Path(f"{target}-wal").exists():
            raise InputError(f"{path} is a database that is in use; choose another name")
        with self._pool.connection() as connection, atomic_write(target, self.path) as draft:
            try:
                with closing(connect(draft, "mode=rw")) as copy:
                    copy.execute("PRAGMA journal_mode = OFF")
                    connection.backup(copy)
            except sqlite3.OperationalError as error:
                raise explained(error, target) from error

    def close(self) -> None:
        """Finish any work on the index, and release the file. Writes are safe without this."""
        if not self._pool.is_closed:
            try:
                self._upkeep.finish()
            finally:
                self._pool.close()
                self._snapshots.latest = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._state().n_rows

    def __contains__(self, name: object) -> bool:
        try:
            names = check_ids([name])
        except InputError:
            return False
        with self._pool.connection() as connection:
            return bool(rows.serials_of(connection, names))

    def __repr__(self) -> str:
        facts = "closed" if self._pool.is_closed else f"{len(self):,} rows, recall {self.recall:g}"
        return f"Collection({str(self.path)!r}, {self.metric}, {facts})"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """Pickle it by its path, so that another process opens the same file."""
        return partial(Collection, read_only=self.read_only), (str(self.path),)

    def _state(self) -> State:
        with self._pool.connection() as connection:
            return read_state(connection)


def wait_until_idle(collection: Collection) -> None:
    """Wait for the collection's background thread, for tests and benchmarks."""
    collection._upkeep.wait()


def _chosen_serials(
    connection: sqlite3.Connection, ids: list[rows.Id] | None, tree: Filter | None
) -> list[int]:
    """Return the distinct serials of the rows that have these ids, if any, and pass the filter."""
    if ids is None:
        return allowed_serials(connection, tree).tolist()
    stored = rows.serials_of(connection, ids)
    serials = [stored[text] for text in dict.fromkeys(map(str, ids)) if text in stored]
    if tree is None:
        return serials
    allowed = set(allowed_serials(connection, tree).tolist())
    return [serial for serial in serials if serial in allowed]
