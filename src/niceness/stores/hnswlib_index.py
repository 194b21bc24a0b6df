"""An hnswlib index."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError, import_extra
from niceness.base.threads import thread_count
from niceness.certifying.searcher import Searcher, SearchRequest
from niceness.stores.knobs import temporarily_set

SPACES = {"l2": "euclidean", "cosine": "cosine", "ip": "dot"}


class HnswlibIndex(Searcher):
    name, knob = "hnswlib's index", "ef"

    def __init__(self, index: Any) -> None:
        self.index, self.metric = index, SPACES[index.space]
        self.dimensions = index.dim

    def search(self, request: SearchRequest) -> Any:
        options: dict[str, Any] = {"num_threads": thread_count()}
        if request.allowed is not None:
            # Threads would only queue for a filter that is written in Python.
            options = {"num_threads": 1, "filter": set(request.allowed.tolist()).__contains__}
        with temporarily_set(self.index, "ef", request.effort):
            with suppress(RuntimeError):
                return self.index.knn_query(request.queries, request.k, **options)[0]
            return [self._longest_answer(query, request.k, options) for query in request.queries]

    def _longest_answer(self, query: np.ndarray, k: int, options: dict[str, Any]) -> Any:
        """hnswlib raises where it finds too few rows."""
        for count in range(k, 0, -1):
            with suppress(RuntimeError):
                return self.index.knn_query(query, count, **options)[0][0]
        return []

    def ids(self) -> np.ndarray:
        return np.array(self.index.get_ids_list(), np.uint64)

    def current_effort(self) -> int:
        return self.index.ef

    def instruction(self, request: SearchRequest) -> str:
        return f"call index.set_ef({request.effort})"


def read_index(path: Path, metric: str | None, width: int) -> Any:
    spaces = {name: space for space, name in SPACES.items()}
    if metric not in spaces:
        raise InputError(f"{path} does not record its metric; pass the --metric it was built with")
    # hnswlib would read past each vector if the width were wrong. Its header has their extent.
    end, start = np.fromfile(path, "<u8", 2, offset=32).tolist()
    if end - start != 4 * width:
        raise InputError(f"{path} is no hnswlib index of {width:,} columns; check the files")
    index = import_extra("hnswlib", "indexes").Index(spaces[metric], width)
    index.load_index(str(path))
    return index
