"""An hnswlib index."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError, import_extra
from niceness.base.threads import thread_count
from niceness.stores.backend import Backend, Search, turned

SPACES = {"l2": "euclidean", "cosine": "cosine", "ip": "dot"}


class HnswlibIndex(Backend):
    name, knob = "hnswlib's index", "ef"

    def __init__(self, index: Any) -> None:
        self.index, self.metric = index, SPACES[index.space]
        self.n_rows, self.width = index.element_count, index.dim

    def find(self, search: Search) -> Any:
        options: dict[str, Any] = {"num_threads": thread_count()}
        if search.allowed is not None:
            # Threads would only queue for a filter that is written in Python.
            options = {"num_threads": 1, "filter": set(search.allowed.tolist()).__contains__}
        with turned(self.index, "ef", search.effort):
            with suppress(RuntimeError):
                return self.index.knn_query(search.queries, search.k, **options)[0]
            return [self._longest_answer(query, search.k, options) for query in search.queries]

    def _longest_answer(self, query: np.ndarray, k: int, options: dict[str, Any]) -> Any:
        """hnswlib raises where it finds too few rows."""
        for count in range(k, 0, -1):
            with suppress(RuntimeError):
                return self.index.knn_query(query, count, **options)[0][0]
        return []

    def current_effort(self) -> int:
        return self.index.ef

    def instruction(self, effort: Any) -> str:
        return f"call index.set_ef({effort})"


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
