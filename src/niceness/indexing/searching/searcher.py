"""An index's search as a `Searcher`, which is how `certifying` measures and tunes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError
from niceness.certifying.searcher import BuiltinSearcher, SearchRequest, efforts_between
from niceness.data.blocks import Rows
from niceness.data.ids import distinct_ids
from niceness.engine.rescoring import rescore_depth
from niceness.indexing.searching.lookup import apply_filter, row_lookup
from niceness.indexing.searching.rescoring import check_same_vectors
from niceness.indexing.storage.rows import RowStorage
from niceness.indexing.storage.state import IndexMetadata, IndexState, scan_budget


@dataclass
class IndexSearcher(BuiltinSearcher):
    """While an index is being built it has no `metadata`, and its ids are the database's rows."""

    storage: RowStorage
    k: int
    n_rescored: int | None = None
    metadata: IndexMetadata | None = None

    name, knob = "the index", "effort"

    def __post_init__(self) -> None:
        self.metric, self.dimensions = self.storage.metric, self.storage.width
        self.columns = self.metadata.columns if self.metadata else None

    @property
    def _state(self) -> IndexState:
        assert self.metadata is not None
        return IndexState(self.storage, self.metadata)

    def held_rows(
        self, vectors: object, n_rows: int, kept: np.ndarray, ids: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        live_ids = self.storage.live_ids
        if not len(live_ids):
            raise InputError("the index has no rows; add some first")
        if ids is None:
            unmarked = None if len(kept) == n_rows else kept
            rows_of = row_lookup(vectors, "vectors", n_rows, self._state, "ids=", unmarked)
            is_lacking = ~np.isin(rows := rows_of(self.storage.serials), kept)
        else:
            positions = distinct_ids(ids).rows(live_ids)
            rows, is_lacking = kept[positions], positions < 0
        if is_lacking.any():
            raise InputError(
                f"vectors has no row for {is_lacking.sum():,} of the index's ids, such as "
                f"{live_ids[is_lacking].tolist()[0]!r}; pass a row for each of index.ids"
            )
        order = rows.argsort()
        return rows[order], live_ids[order]

    def attached(self, database: Rows, ids: np.ndarray, k: int) -> "IndexSearcher":
        check_same_vectors(self.storage, self.storage.serials_of(ids), database)
        n_rescored = self.n_rescored and rescore_depth(self.n_rescored, self.k, k)
        return replace(self, k=k, n_rescored=n_rescored)

    def search(self, request: SearchRequest) -> np.ndarray:
        allowed, effort = request.allowed, request.effort
        effort = whole_number(self.current_effort() if effort is None else effort, "effort")
        budget = scan_budget(self.storage, self.metadata, effort, allowed is not None)
        storage = self.storage if allowed is None else apply_filter(allowed, self._state)
        return storage.ids.of(storage.search(request.queries, request.k, budget)[0])

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, self.storage.coded.encoder.n_lists if self.storage.coded else 1)

    def current_effort(self) -> int | None:
        return self.metadata.effort if self.metadata else None

    def rescore(self, effort: object) -> int | None:
        return self.n_rescored

    def instruction(self, request: SearchRequest) -> str:
        return f"run `index.effort = {request.effort}`"


def searcher_of(state: IndexState) -> IndexSearcher:
    certificate = state.metadata.certificate
    return IndexSearcher(state.storage, certificate.k, certificate.rescore, state.metadata)
