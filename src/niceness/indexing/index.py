"""What `build_index` made, and its use."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.display import Reported
from niceness.base.errors import InputError, warn
from niceness.base.output import PathLike
from niceness.base.work import working
from niceness.certifying.certificate import Certificate
from niceness.certifying.inputs import Asked
from niceness.certifying.measured import Measured
from niceness.data.names import in_column_order
from niceness.data.vectors import one_or_many
from niceness.engine.search import MOST_RESULTS, check_searchable
from niceness.indexing import file, names, renewal
from niceness.indexing.collection import MOST_ROWS, Collection, View
from niceness.indexing.drift import warn_of_drift
from niceness.indexing.partition import Placed
from niceness.indexing.searching import BadQuery, Found, Scanner, rescored
from niceness.indexing.selecting import allowed_view, originals, serials_to_remove
from niceness.indexing.standing import Standing, read_standing, write_standing
from niceness.linalg.unit_rows import unit_rows

# Given the full vectors, an index that was certified without them rescores this many per result.
RESCORED_PER_RESULT = 3


class Index(Reported):
    """A searchable collection of vectors with a certified recall, from `build_index`.

    It holds codes and ids, not the vectors. Any number of threads may search it while another adds
    or removes rows, and each search sees the whole state before or after.
    """

    def __init__(self, collection: Collection, standing: Standing) -> None:
        self._collection, self._standing = collection, standing
        self._coder, self._scanner = collection.coder, Scanner(collection.coder)
        self._lock = threading.RLock()

    @property
    def certificate(self) -> Certificate:
        """After a change, its first note says that it speaks of the earlier rows."""
        return self._standing.shown_certificate()

    @property
    def is_certified(self) -> bool:
        """Whether the rows and the effort are still those that were certified."""
        return not self._standing.changes()

    @property
    def effort(self) -> int:
        """How many lists' worth of rows a search scans. It may be set."""
        return self._standing.effort

    @effort.setter
    def effort(self, effort: int) -> None:
        with self._lock:
            self._standing = replace(self._standing, effort=whole_number(effort, "effort"))

    @property
    def frontier(self) -> tuple[Measured, ...]:
        """Efforts that were tried when it was built or last tuned."""
        return self._standing.frontier

    @property
    def metric(self) -> str:
        return self._coder.frame.metric

    @property
    def dimensions(self) -> int:
        return self._coder.width

    @property
    def ids(self) -> np.ndarray:
        """In the order of their arrival."""
        view = self._collection.view
        return names.with_gaps(view.table, view.serials)

    @property
    def bytes_per_vector(self) -> float:
        """The size of its saved file, over its rows."""
        with self._lock:
            return file.size_of(self._parts()) / max(1, len(self))

    def __len__(self) -> int:
        return self._collection.view.n_rows

    def search(
        self,
        queries: Any,
        k: int | None = None,
        allowed: Any = None,
        *,
        vectors: Any = None,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scores of each query's best rows, best first. One query may be 1-D.

        Scores are distances, cosines or products, as the codes estimate them. Where too few rows
        may be found, a line ends in the id -1, or None among text, with an infinitely bad score.

        Parameters
        ----------
        k : int, optional
            The default is the certified one. Any other gets a warning that it is not.
        allowed : collection of ids or boolean mask, optional
            The only rows that may be found. A mask is in the order of `ids`.
        vectors : array-like or function, optional
            The full vectors, perhaps mapped from disk, by which the best candidates are reordered
            and scored exactly: in the order of `ids`, or a function from ids to their rows.
        """
        certified = self._standing.certificate
        k = certified.k if k is None else k
        if type(k) is not int or k != certified.k:
            if whole_number(k, "k") > MOST_RESULTS:
                raise InputError(f"k may be {MOST_RESULTS:,} at most")
            if k != certified.k:
                warn(f"this index was certified for k={certified.k}; k={k} is uncertified")
        if certified.rescore and vectors is None:
            warn(
                f"this index was certified with its best {certified.rescore} rescored; pass "
                "vectors= (--vectors) to get that recall"
            )
        return self._search(queries, int(k), allowed, vectors, self._standing.effort, n_jobs)

    def _search(
        self, given: Any, k: int, allowed: Any, vectors: Any, effort: int, n_jobs: Any = None
    ) -> Found:
        view = self._collection.view if allowed is None else self._allowing(allowed)
        # The kernel notices bad values, so the commonest input needs no other look.
        is_plain = type(given) is np.ndarray and given.dtype == np.float32 and given.size
        if is_plain and given.shape[-1:] == (self._coder.width,) and given.ndim <= 2:
            queries, is_one = (given[None], True) if given.ndim == 1 else (given, False)
        else:
            queries, is_one = self._vectors(given, "queries")
            queries = unit_rows(queries) if self.metric == "cosine" else queries
        depth = k
        if vectors is not None:
            depth = max(k, self._standing.certificate.rescore or RESCORED_PER_RESULT * k)
        try:
            found = self._scanner.search(view, queries, depth, effort, n_jobs)
        except BadQuery:
            self._vectors(given, "queries")
            raise
        if vectors is not None:
            with working(n_jobs, shows_progress=False):
                rows, rows_of = originals(vectors, view, self._coder, self._standing)
                found = rescored(self._coder, rows, queries, found, rows_of, k)
        ids, scores = names.with_gaps(view.table, found[0]), found[1]
        return (ids[0], scores[0]) if is_one else (ids, scores)

    def add(self, vectors: Any, ids: Any = None, *, n_jobs: int | None = None) -> np.ndarray:
        """Add one row or many, and return their ids. An id that is taken refuses them all.

        An index that was built without ids goes on counting.
        """
        rows, _ = self._vectors(vectors, "vectors")
        if ids is None and self._standing.next_id is None:
            raise InputError("this index has ids of its own; pass one for each new row")
        ids = None if ids is None else names.check_ids(ids, len(rows), self._collection.are_text)
        with working(n_jobs, shows_progress=False):
            placed = Placed(self._coder.frame, rows)
            lists = self._coder.partition.lists_of(placed)
            warn_of_drift(self._coder, placed, lists)
            records = self._coder.encode(placed, lists)
        with self._lock:
            standing, next_id = self._standing, self._standing.next_id
            ids = np.arange(len(rows)) + (next_id or 0) if ids is None else ids
            if (is_taken := self._collection.serials_of(ids) >= 0).any():
                raise InputError(
                    f"the index already has the id {ids[is_taken].tolist()[0]!r}; remove it first. "
                    "No row was added"
                )
            if not self._collection.are_text:
                names.check_beside(ids, self._collection.view.table)
            if self._collection.view.n_serials + len(ids) > MOST_ROWS:
                raise InputError(f"an index holds {MOST_ROWS:,} rows at most")
            self._collection.add(records, lists, ids)
            if next_id is not None:
                next_id = max(next_id, int(ids.max()) + 1) if int(ids.max()) < 2**62 else None
            self._changed(replace(standing, n_added=standing.n_added + len(ids), next_id=next_id))
        return ids

    def remove(self, ids: Any) -> None:
        """Remove one row or many. An unknown id refuses them all."""
        with self._lock:
            serials, standing = serials_to_remove(ids, self._collection), self._standing
            self._collection.remove(serials)
            self._changed(replace(standing, n_removed=standing.n_removed + len(serials)))

    def certify(
        self, vectors: Any, queries: Any = None, *, ids: Any = None, n_jobs: int | None = None
    ) -> Certificate:
        """Renew the certificate at today's effort, with both its ends, and return it.

        `vectors` are the full ones of its rows, in the order of `ids` or else named by the
        argument `ids`. `queries` must be fresh ones, and are as in `niceness.certify`.
        """
        with self._lock, working(n_jobs):
            searcher, workload = self._bench(vectors, queries, ids)
            self._standing = renewal.certified(self._standing, searcher, workload)
            return self.certificate

    def tune(
        self,
        vectors: Any,
        queries: Any = None,
        *,
        recall: float | None = None,
        ids: Any = None,
        n_jobs: int | None = None,
    ) -> Certificate:
        """Set the least effort that is certified for `recall`, by default the last target.

        If there is none, it raises `TargetNotMet` and changes nothing. The rest is as in `certify`.
        """
        with self._lock, working(n_jobs):
            searcher, workload = self._bench(vectors, queries, ids)
            self._standing = renewal.tuned(self._standing, searcher, workload, recall)
            return self.certificate

    def save(self, path: PathLike) -> None:
        """Write it as one file, for `niceness.load`."""
        with self._lock:
            parts = self._parts()
        file.write_parts(parts, path)

    def __getstate__(self) -> bytes:
        with self._lock:
            return b"".join(file.sealed(self._parts()))

    def __setstate__(self, saved: bytes) -> None:
        collection, header = file.read_parts(np.frombuffer(saved, np.uint8), "the pickled index")
        Index.__init__(self, collection, read_standing(header))

    def _parts(self) -> list[Any]:
        self._collection = self._collection.packed()
        return list(file.parts_of(self._collection, write_standing(self._standing)))

    def _changed(self, standing: Standing) -> None:
        self._standing = standing
        if self._collection.is_untidy:
            self._collection = self._collection.packed()

    def _allowing(self, allowed: Any) -> View:
        with self._lock:
            return allowed_view(allowed, self._collection, self._standing)

    def _vectors(self, source: Any, name: str) -> tuple[np.ndarray, bool]:
        matrix, is_one = one_or_many(source)
        matrix = in_column_order(matrix, name, self._standing.columns)
        return check_searchable(matrix, name, self.metric, self.dimensions), is_one

    def _bench(self, vectors: Any, queries: Any, ids: Any) -> tuple[Any, Any]:
        rows, view = self._vectors(vectors, "vectors")[0], self._collection.view
        asked = Asked(vectors, queries, ids=ids)
        return renewal.bench(self._standing, self._scanner, view, self.metric, asked, rows)


def read_index(path: Path) -> Index:
    collection, header = file.read_parts(np.asarray(np.memmap(path, np.uint8, "r")), path)
    return Index(collection, read_standing(header))
