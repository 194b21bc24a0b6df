"""An index from `build_index`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.base.arguments import whole_number
from niceness.certifying.searcher import Searcher, SearchRequest, efforts_between
from niceness.data.blocks import Rows
from niceness.data.column import check_column
from niceness.data.id_lookup import IdLookup


class OwnIndex(Searcher):
    name, knob = "the index", "effort"

    def __init__(self, index: Any) -> None:
        self.index, self.metric, self.dimensions = index, index.metric, index.dimensions
        self.k = index.certificate.k
        self.n_rescored = index.certificate.rescore
        self.fetch: Any = None

    def ids_for(self, rows: np.ndarray) -> np.ndarray:
        is_in_order = self.index._standing.is_in_order(len(rows), len(self.index))
        ids = self.index.ids
        return check_column(ids, len(ids), "ids", "the index") if is_in_order else rows

    def lend(self, database: Rows, lookup: IdLookup) -> None:
        if self.n_rescored:
            self.fetch = lambda ids: database[lookup.rows(ids).clip(min=0)]

    def search(self, request: SearchRequest) -> np.ndarray:
        effort = (
            self.index.effort if request.effort is None else whole_number(request.effort, "effort")
        )
        return self.index._search(request.queries, request.k, request.allowed, self.fetch, effort)[
            0
        ]

    def rescore(self, effort: Any) -> int | None:
        return self.n_rescored

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, self.index._coder.n_lists)

    def current_effort(self) -> int:
        return self.index.effort

    def instruction(self, request: SearchRequest) -> str:
        return f"set index.effort = {request.effort}, or call index.tune"
