"""Scoring a codec's search against the exact one, query by query."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.data.errors import InputError
from niceness.data.twins import first_twins
from niceness.engine.search import keys_to_rows, nearest_rows, rescored
from niceness.engine.space import tie_end
from niceness.reducers.codecs.base import Codec, Encoded
from niceness.reducers.codecs.workload import Workload
from niceness.stats.votes import count_votes

# Each query's `recall` and, with labels, its `accuracy_loss`.
Outcomes = dict[str, np.ndarray]


@dataclass(frozen=True)
class Trial:
    workload: Workload
    metric: str
    k: int
    rescore: int | None

    def __post_init__(self) -> None:
        name, needed = ("rescore", self.rescore) if self.rescore else ("k", self.k)
        if needed > (n_rows := self.workload.database.shape[0]):
            raise InputError(f"{name}={needed} exceeds the database's {n_rows:,} rows; lower it")

    def run(self, codec: Codec) -> Outcomes:
        database, queries = self.workload.database, self.workload.queries
        found = codec.search(Encoded(codec, database), queries, self.rescore or self.k)
        if self.rescore:
            found = rescored(database, queries, self.metric, found, self.k)
        # A row that ties with the k-th nearest is as good, so only the others need measuring.
        lines = np.arange(len(found))[:, None] << 32
        listed = np.isin(lines + found, lines + self._truth)
        tied = self._keys(np.where(listed, -1, found)) <= tie_end(self._last_keys)
        outcomes = {"recall": (listed | tied).mean(axis=1)}
        if self.workload.labels is not None:
            outcomes["accuracy_loss"] = self._wins(self._truth) - self._wins(found)
        return outcomes

    def doubts(self) -> list[str]:
        """Signs that the queries are not the independent, unseen ones that a certificate needs."""
        queries, found = self.workload.queries, []
        # Under dot, a row need not be its own nearest.
        nearest = self._truth.T[: self.k if self.metric == "dot" else 1]
        copies = np.any(
            [(self.workload.database[r] == queries).all(axis=1) for r in nearest], axis=0
        )
        if copies.mean() > 0.5:
            found.append(
                f"{copies.mean():.0%} of the queries are also rows of the database, so the "
                "certificate says nothing of new queries. Pass a mask to hold such rows out."
            )
        if (repeats := np.mean(first_twins(queries) != np.arange(len(queries)))) >= 0.4:
            found.append(
                f"{repeats:.0%} of the queries repeat another. The certificate holds only if they "
                "were drawn independently, not copied."
            )
        return found

    @cached_property
    def _truth(self) -> np.ndarray:
        return nearest_rows(self.workload.database, self.workload.queries, self.metric, self.k)

    @cached_property
    def _last_keys(self) -> np.ndarray:
        return self._keys(self._truth[:, -1:])

    def _keys(self, members: np.ndarray) -> np.ndarray:
        return keys_to_rows(self.workload.database, self.workload.queries, self.metric, members)

    def _wins(self, members: np.ndarray) -> np.ndarray:
        labels, own = self.workload.labels, self.workload.query_labels
        assert labels is not None and own is not None
        return count_votes(labels[members], 1.0 * (members >= 0), own)[0]
