"""An index from `build_index`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.base.arguments import whole_number
from niceness.data.blocks import Rows
from niceness.data.column import check_column
from niceness.data.id_lookup import IdLookup
from niceness.stores.backend import Backend, Search, efforts_between


class OwnIndex(Backend):
    name, knob = "the index", "effort"

    def __init__(self, index: Any) -> None:
        self.index, self.metric, self.width = index, index.metric, index.dimensions
        self.n_rows, self.k = len(index), index.certificate.k
        self.rescore = index.certificate.rescore
        self.fetch: Any = None

    def ids_for(self, rows: np.ndarray) -> np.ndarray:
        is_in_order = self.index._standing.is_in_order(len(rows), len(self.index))
        ids = self.index.ids
        return check_column(ids, len(ids), "ids", "the index") if is_in_order else rows

    def lend(self, database: Rows, lookup: IdLookup) -> None:
        if self.rescore:
            self.fetch = lambda ids: database[lookup.rows(ids).clip(min=0)]

    def find(self, search: Search) -> np.ndarray:
        effort = (
            self.index.effort if search.effort is None else whole_number(search.effort, "effort")
        )
        return self.index._search(search.queries, search.k, search.allowed, self.fetch, effort)[0]

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, self.index._coder.n_lists)

    def current_effort(self) -> int:
        return self.index.effort

    def instruction(self, effort: Any) -> str:
        return f"set index.effort = {effort}, or call index.tune, which renews its certificate too"
