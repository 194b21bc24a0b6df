"""A codec's search of a database."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError
from niceness.certifying.searcher import Searcher, SearchRequest, efforts_between
from niceness.codecs.base import Codec, Encoded
from niceness.data.blocks import Rows
from niceness.engine.search import rescored


@dataclass(frozen=True)
class CodecSearcher:
    """It encodes the database as it goes, so that no codes are kept."""

    codec: Codec
    database: Rows
    rescore: int | None

    def __post_init__(self) -> None:
        if (self.rescore or 0) > (n_rows := self.database.shape[0]):
            raise InputError(
                f"rescore={self.rescore} exceeds the database's {n_rows:,} rows; lower it"
            )

    @property
    def name(self) -> str:
        return self.codec.spec

    def search(self, queries: np.ndarray, k: int) -> np.ndarray:
        found = self.codec.search(Encoded(self.codec, self.database), queries, self.rescore or k)
        if self.rescore:
            return rescored(self.database, queries, self.codec.metric, found, k)
        return found


class PlanSearch(Searcher):
    """Its knob is how many rows it rescores. A filter leaves it only the allowed rows to search."""

    knob = "rescore"

    def __init__(self, plan: Any, database: Rows, ids: np.ndarray) -> None:
        self.plan, self.database, self.names, self.name = (
            plan,
            database,
            ids,
            f"the plan {plan.spec}",
        )

    def search(self, request: SearchRequest) -> list[np.ndarray]:
        depth = request.effort or self.plan.certificate.rescore
        depth = depth and min(max(whole_number(depth, "rescore"), request.k), len(self.names))
        rows = CodecSearcher(self.plan._codec, self.database, depth).search(
            request.queries, request.k
        )
        return [self.names[line[line >= 0]] for line in rows]

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(k, min(len(self.names), 100 * k))

    def current_effort(self) -> int | None:
        return self.plan.certificate.rescore

    def instruction(self, request: SearchRequest) -> str:
        return f"search the plan for {request.effort} rows with vectors=, and keep the first k"
