"""The exact answer to a workload."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.certifying.workload import TooLittleData, Workload
from niceness.engine.search import keys_to_rows, nearest_rows
from niceness.engine.space import tie_end


@dataclass(frozen=True)
class Truth:
    workload: Workload
    k: int

    def __post_init__(self) -> None:
        if self.k > (most := self.workload.most_results):
            raise TooLittleData(
                f"k={self.k} exceeds the {most:,} rows that a query may find",
                "add rows, or lower k",
            )

    @cached_property
    def rows(self) -> np.ndarray:
        """Each query's `k` nearest, nearest first."""
        asked = self.workload
        depth = self.k + int(asked.n_own.max())
        return asked.without_own(
            nearest_rows(asked.database, asked.queries, asked.metric, depth), self.k
        )

    def first(self, k: int) -> "Truth":
        """For a smaller `k`, with no second search."""
        return Truth(self.workload, k).knowing(self.rows[:, :k])

    def of_first(self, count: int) -> "Truth":
        """For the first few queries, likewise."""
        return Truth(self.workload.asking(slice(count)), self.k).knowing(self.rows[:count])

    def knowing(self, rows: np.ndarray) -> "Truth":
        vars(self)["rows"] = rows
        return self

    def includes(self, found: np.ndarray) -> np.ndarray:
        """Which of `found` are among the nearest. A row that ties with the k-th is."""
        lines = np.arange(len(found))[:, None] << 32
        listed = np.isin(lines + found, lines + self.rows)
        return listed | (self._keys(np.where(listed, -1, found)) <= tie_end(self._last_keys))

    @cached_property
    def _last_keys(self) -> np.ndarray:
        return self._keys(self.rows[:, -1:])

    def _keys(self, members: np.ndarray) -> np.ndarray:
        asked = self.workload
        return keys_to_rows(asked.database, asked.queries, asked.metric, members)
