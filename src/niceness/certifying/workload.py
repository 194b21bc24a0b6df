"""A database, and the queries that are put to it."""

from dataclasses import dataclass, replace

import numpy as np

from niceness.data.blocks import Rows


@dataclass(frozen=True)
class Workload:
    database: Rows
    queries: np.ndarray  # in random order
    metric: str
    covers: str
    labels: np.ndarray | None = None
    query_labels: np.ndarray | None = None
    is_held_out: bool = False  # the queries were rows of the same table
    notes: tuple[str, ...] = ()

    def asking(self, lines: slice | np.ndarray) -> "Workload":
        labels = None if self.query_labels is None else self.query_labels[lines]
        return replace(self, queries=self.queries[lines], query_labels=labels)

    def among(self, rows: np.ndarray) -> "Workload":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, database=self.database[rows], labels=labels)
