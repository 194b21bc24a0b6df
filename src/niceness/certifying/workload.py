"""A database, and the queries that are put to it."""

from dataclasses import dataclass, replace

import numpy as np

from niceness.certifying.judgements import Judgements
from niceness.data.blocks import Rows, Selection

PER_QUERY = ("queries", "query_labels", "numbers", "own_rows", "judgements")


@dataclass(frozen=True)
class Workload:
    database: Rows
    queries: np.ndarray  # in random order
    metric: str
    covers: str
    labels: np.ndarray | None = None
    query_labels: np.ndarray | None = None
    numbers: np.ndarray | None = None  # each query's place among those given
    own_rows: np.ndarray | None = None  # of queries that are still in the database, or else -1
    judgements: Judgements | None = None
    is_held_out: bool = False  # the queries were rows of the same table
    notes: tuple[str, ...] = ()

    def asking(self, lines: slice | np.ndarray) -> "Workload":
        parts = {name: getattr(self, name) for name in PER_QUERY}
        return replace(self, **{n: part[lines] for n, part in parts.items() if part is not None})

    def among(self, rows: np.ndarray) -> "Workload":
        """With only these ascending rows in the database."""
        own = self.own_rows
        return replace(
            self,
            database=Selection(self.database, rows),
            labels=None if self.labels is None else self.labels[rows],
            own_rows=None
            if own is None
            else np.where(np.isin(own, rows), rows.searchsorted(own), -1),
            judgements=self.judgements and self.judgements.among(rows),
        )
