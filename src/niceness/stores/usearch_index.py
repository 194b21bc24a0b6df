"""A USearch index."""

from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError, import_extra
from niceness.base.threads import thread_count
from niceness.certifying.searcher import Searcher, SearchRequest
from niceness.stores.knobs import temporarily_set

METRICS = {"L2sq": "euclidean", "Cos": "cosine", "IP": "dot"}


class UsearchIndex(Searcher):
    name, knob, can_filter = "USearch's index", "expansion_search", False

    def __init__(self, index: Any) -> None:
        if index.metric_kind.name not in METRICS:
            raise InputError(
                f"USearch's {index.metric_kind.name} is no metric that can be certified"
            )
        self.index, self.metric = index, METRICS[index.metric_kind.name]
        self.dimensions = index.ndim

    def search(self, request: SearchRequest) -> Any:
        queries = np.ascontiguousarray(request.queries, np.float32)
        with temporarily_set(self.index, "expansion_search", request.effort):
            found = self.index.search(queries, request.k, threads=thread_count())
        if len(queries) == 1:
            return [found.keys]
        # Beyond its count, a line holds zeros that would pass for an id.
        return [keys[:count] for keys, count in zip(found.keys, found.counts, strict=True)]

    def ids(self) -> np.ndarray:
        return np.asarray(self.index.keys)

    def current_effort(self) -> int:
        return self.index.expansion_search

    def instruction(self, request: SearchRequest) -> str:
        return f"set index.expansion_search = {request.effort}"


def read_index(path: Path, metric: str | None, width: int) -> Any:
    if (index := import_extra("usearch.index", "indexes").Index.restore(str(path))) is None:
        raise RuntimeError("it has no header")
    return index
