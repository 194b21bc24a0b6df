"""The full vectors that a search is rescored with. Only the rows that are read are checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.vectors import check_same_rows
from niceness.engine.search import check_searchable


@dataclass(frozen=True)
class Checked:
    vectors: np.ndarray
    metric: str
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def __getitem__(self, rows: Any) -> np.ndarray:
        try:
            return check_searchable(self.vectors[rows], "vectors", self.metric, self.width)
        except InputError:
            check_searchable(self.vectors, "vectors", self.metric, self.width)  # for the real row
            raise


@dataclass(frozen=True)
class Fetched:
    fetch: Callable[[np.ndarray], Any]
    shape: tuple[int, int]
    metric: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        name = "what the function vectors fetched"
        found = check_searchable(self.fetch(rows), name, self.metric, self.shape[1])
        check_same_rows(len(found), name, len(rows), "its request")
        return found
