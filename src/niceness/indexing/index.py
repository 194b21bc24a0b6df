"""`Index`, the public face of an `IndexState`: it checks arguments and serialises changes."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Self, TypedDict, Unpack

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.call_context import call_context
from niceness.base.display import Reported
from niceness.base.errors import InputError, warn
from niceness.base.output import PathLike
from niceness.base.serialising.array_files import with_checksum
from niceness.base.serialising.pickles import Pickled
from niceness.base.types import ColumnLike, MatrixLike, Unlabelled
from niceness.certifying.candidate import Candidate
from niceness.certifying.certificate import Certificate
from niceness.certifying.inputs import SearchInputs
from niceness.certifying.judgements import Qrels
from niceness.certifying.searcher import as_searcher
from niceness.codecs.rescoring import FullVectors
from niceness.data.names import reorder_columns
from niceness.data.vectors import as_batch
from niceness.engine.rescoring import n_to_rescore
from niceness.engine.search import MAX_RESULTS, check_searchable
from niceness.indexing import recertify
from niceness.indexing.changes import add_rows, rebuild_advice, remove_rows
from niceness.indexing.fastscan.scanner import BadQuery
from niceness.indexing.searching.lookup import apply_filter
from niceness.indexing.searching.rescoring import rescore_candidates
from niceness.indexing.searching.searcher import searcher_of
from niceness.indexing.storage import file
from niceness.indexing.storage.rows import RowStorage
from niceness.indexing.storage.state import IndexState, scan_budget
from niceness.linalg.unit_rows import unit_rows

# Given the full vectors, an index that was certified without them rescores this many per result.
RESCORED_PER_RESULT = 3


class TargetInputs(TypedDict, total=False):
    """The arguments of `build_index` that `accuracy_loss` and `ndcg_loss` are measured with."""

    labels: ColumnLike | None
    query_labels: ColumnLike | None
    qrels: Qrels | None
    query_ids: ColumnLike | None
    unlabelled: Unlabelled
    align: bool | None


class Index(Reported, Pickled):
    """A searchable set of vectors with a certified search, from `build_index`.

    It holds ids and codes, and the full vectors only of rows that a code would represent badly. Any
    number of threads may search it while another changes it. Each search sees the whole state
    before or after, and an interrupted change leaves one or the other.
    """

    def __init__(self, state: IndexState) -> None:
        # Changes take the lock, and replace the state in one step. Nothing else needs it.
        self._state, self._lock = state, threading.RLock()

    @property
    def certificate(self) -> Certificate:
        """The last certificate. After a change, its first note says that it is of earlier rows."""
        return self._state.certificate

    @property
    def is_certified(self) -> bool:
        """Whether the certificate is for today's rows and effort, and shows every target met."""
        return self._state.is_certified

    @property
    def effort(self) -> int:
        """How far searches go, in lists of average size, like `nprobe`. It may be set."""
        return self._state.metadata.effort

    @effort.setter
    def effort(self, effort: int) -> None:
        with self._lock:
            metadata = replace(self._state.metadata, effort=whole_number(effort, "effort"))
            self._state = IndexState(self._state.storage, metadata)

    @property
    def frontier(self) -> tuple[Candidate, ...]:
        """The efforts that were tried when it was built or last tuned."""
        return self._state.metadata.frontier

    @property
    def metric(self) -> str:
        return self._state.storage.metric

    @property
    def dimensions(self) -> int:
        return self._state.storage.width

    @property
    def ids(self) -> np.ndarray:
        """The rows' ids: ascending if they are row numbers, and otherwise in order of arrival."""
        state = self._state
        return state.storage.ids.of(state.serials).copy()

    @property
    def n_exact(self) -> int:
        """The number of rows that are stored exactly, and not as codes."""
        return len(self._state.storage.exact.live)

    @property
    def bytes_per_vector(self) -> float:
        """The size of its saved file, over its rows."""
        state = self._state
        return file.file_size(state) / max(1, state.storage.n_rows)

    def __len__(self) -> int:
        return self._state.storage.n_rows

    def search(
        self,
        queries: MatrixLike,
        k: int | None = None,
        allowed: ColumnLike | None = None,
        *,
        vectors: FullVectors | None = None,
        rescore: int | bool | None = None,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids and scores of each query's best rows, best first. One query may be 1-D.

        Scores are distances, cosines or products, as the codes estimate them. If fewer than `k`
        rows are found, the ids are padded with -1, or None among text, and infinitely bad scores.

        Parameters
        ----------
        k : int, optional
            The default is the certified one. Any other gets a warning that it is not.
        allowed : collection of ids or boolean mask, optional
            The only rows that may be found. `docs/search.md` says how a mask names them.
        vectors : array-like or function, optional
            The full vectors, perhaps mapped from disk, by which the best candidates are reordered
            and scored exactly: a table that names its rows as a mask does, or a function from ids
            to their rows. An index that was built with `rescore` needs them.
        rescore : int or False, optional
            Another number of candidates to reorder, or False for none. Neither is certified.
        """
        storage, metadata = state = self._state
        certified = (metadata.certificate.rescore, metadata.certificate.k)
        k = metadata.certificate.k if k is None else _check_k(k, state)
        depth = n_to_rescore(rescore, vectors, k, certified, RESCORED_PER_RESULT)
        budget = scan_budget(storage, metadata, metadata.effort, is_filtered=allowed is not None)
        searched = storage if allowed is None else apply_filter(allowed, state)
        batch, is_one = self._query_batch(queries, storage)
        try:
            found = searched.search(batch, depth or k, budget, n_jobs)
        except BadQuery:
            self._check_vectors(queries, "queries")  # which names the value that is at fault
            raise
        if depth and vectors is not None:
            with call_context(n_jobs, shows_progress=False):
                found = rescore_candidates(state, vectors, batch, found, k)
        ids, scores = storage.ids.of(found[0]), found[1]
        return (ids[0], scores[0]) if is_one else (ids, scores)

    def add(
        self, vectors: MatrixLike, ids: ColumnLike | None = None, *, n_jobs: int | None = None
    ) -> np.ndarray:
        """Add one row or many, and return their ids. If any id is taken, no row is added.

        An index that was built without ids goes on counting. A row that a code would represent
        badly is stored exactly, and a warning says when `rebuild` has become worthwhile.
        """
        rows, _ = self._check_vectors(vectors, "vectors")
        with self._lock, call_context(n_jobs, shows_progress=False):
            before = self._state
            after, new_ids = add_rows(before, rows, ids)
            self._state = after
        if (advice := rebuild_advice(after)) and not rebuild_advice(before):
            warn(advice)
        return new_ids

    def remove(self, ids: ColumnLike) -> None:
        """Remove one row or many. If any id is unknown, no row is removed."""
        with self._lock:
            self._state = remove_rows(self._state, ids)

    def certify(
        self,
        vectors: MatrixLike,
        queries: MatrixLike | None = None,
        *,
        ids: ColumnLike | None = None,
        n_jobs: int | None = None,
        **target_inputs: Unpack[TargetInputs],
    ) -> Certificate:
        """Renew the certificate at today's effort, with a low and a high bound, and return it.

        `vectors` are the full ones of its rows: a table as in `search`, or any table whose rows the
        argument `ids` names. `queries` must be fresh ones, and are as in `niceness.certify`.

        `labels`, `query_labels`, `qrels`, `query_ids`, `unlabelled` and `align` are as in
        `build_index`. A target that cannot be measured without them is left uncertified.
        """
        inputs = SearchInputs(vectors, queries, ids=ids, **target_inputs)
        with self._lock, call_context(n_jobs):
            self._state = recertify.certify_state(self._state, inputs)
            return self.certificate

    def tune(
        self,
        vectors: MatrixLike,
        queries: MatrixLike | None = None,
        *,
        recall: float | None = None,
        ids: ColumnLike | None = None,
        n_jobs: int | None = None,
        **target_inputs: Unpack[TargetInputs],
    ) -> Certificate:
        """Set the least effort that is certified for the index's targets, or for a new `recall`.

        If the codes no longer meet the targets that they were built for, it calls `rebuild`. If
        they cannot reach a higher recall, it raises `TargetNotMet` and changes nothing. The other
        arguments are as in `certify`. A target whose `labels` or `qrels` are missing raises an
        error, unless `recall` is given; then that target is dropped, with a warning.
        """
        inputs = SearchInputs(vectors, queries, ids=ids, **target_inputs)
        with self._lock, call_context(n_jobs):
            self._state = recertify.tune_state(self._state, inputs, recall)
            return self.certificate

    def rebuild(
        self,
        vectors: MatrixLike,
        queries: MatrixLike | None = None,
        *,
        recall: float | None = None,
        ids: ColumnLike | None = None,
        n_jobs: int | None = None,
        **target_inputs: Unpack[TargetInputs],
    ) -> Certificate:
        """Fit new codes to the rows that it holds now, as `build_index` would, and keep their ids.

        The arguments are as in `tune`.
        """
        inputs = SearchInputs(vectors, queries, ids=ids, **target_inputs)
        with self._lock, call_context(n_jobs):
            goal = recertify.current_goal(self._state.metadata, inputs, recall)
            self._state = recertify.rebuild_state(self._state, inputs, goal)
            return self.certificate

    def save(self, path: PathLike) -> None:
        """Write it as one file, for `niceness.load`."""
        file.write_file(self._state, path)

    def _to_entry(self) -> dict[str, bytes]:
        return {"file": b"".join(with_checksum(file.file_parts(self._state)))}

    @classmethod
    def _from_entry(cls, entry: dict[str, bytes]) -> Self:
        return cls(_unpickle_state(entry["file"]))

    def __setstate__(self, saved: bytes) -> None:
        """Migrate a pickle of format 1, which holds the file's bytes alone."""
        Index.__init__(self, _unpickle_state(saved))

    def _check_vectors(self, source: MatrixLike, name: str) -> tuple[np.ndarray, bool]:
        """Return the checked matrix, and whether it was given as one 1-D vector."""
        matrix, is_one = as_batch(source)
        matrix = reorder_columns(matrix, name, self._state.metadata.columns)
        return check_searchable(matrix, name, self.metric, self.dimensions), is_one

    def _query_batch(self, queries: MatrixLike, storage: RowStorage) -> tuple[np.ndarray, bool]:
        # The scan kernel notices bad values, so the commonest input skips the slower checks.
        if storage.coded and type(queries) is np.ndarray and queries.dtype == np.float32:
            batch = queries[None] if queries.ndim == 1 else queries
            if batch.shape[1:] == (storage.width,) and len(batch):
                return batch, queries.ndim == 1
        batch, is_one = self._check_vectors(queries, "queries")
        return unit_rows(batch) if storage.metric == "cosine" else batch, is_one


def index_state(index: Index) -> IndexState:
    """Return the index's rows and metadata at this moment, for reports and the command line."""
    return index._state


as_searcher.register(Index, lambda index: searcher_of(index_state(index)))


def read_index(path: Path, mmap: bool | None) -> Index:
    return Index(file.read_file(path, mmap))


def _unpickle_state(data: bytes) -> IndexState:
    return file.read_state(np.frombuffer(data, np.uint8), "the pickled index")


def _check_k(k: int, state: IndexState) -> int:
    certified = state.metadata.certificate.k
    if type(k) is not int or k != certified:
        if (k := whole_number(k, "k")) > MAX_RESULTS:
            raise InputError(f"k may be {MAX_RESULTS:,} at most")
        if k != certified and state.storage.coded:
            warn(f"this index was certified for k={certified}; k={k} is uncertified")
    return k
