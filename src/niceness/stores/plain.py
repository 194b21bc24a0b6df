"""A search that is a function, or whose answers are already in hand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.searcher import MOST_EFFORT, Searcher, SearchRequest, efforts_between
from niceness.data.tensors import without_tensors


class Function(Searcher):
    """It applies any filter itself."""

    knob = "effort"

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, "the search function"

    def search(self, request: SearchRequest) -> Any:
        more = () if request.effort is None else (request.effort,)
        return self.function(request.queries, request.k, *more)

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, MOST_EFFORT)

    def instruction(self, request: SearchRequest) -> str:
        return f"call the function with the effort {request.effort!r}"


class Found(Searcher):
    name = "the given answers"

    def __init__(self, found: Any) -> None:
        self.lines = lines_of_ids(found, self.name)

    def search(self, request: SearchRequest) -> Any:
        return [self.lines[number] for number in request.numbers]


def lines_of_ids(found: Any, name: str) -> list[Any]:
    found = without_tensors(found)
    if hasattr(found, "columns"):
        found = np.asarray(found, object)
    for method in ("to_pylist", "to_list"):
        found = getattr(found, method)() if hasattr(found, method) else found
    is_listed = isinstance(found, Iterable) and not isinstance(found, str | bytes | Mapping)
    lines = list(found) if is_listed and getattr(found, "ndim", 1) > 0 else [None]
    if not all(
        isinstance(line, list | tuple | range | np.ndarray) and _is_flat(line) for line in lines
    ):
        pair = ", not scores and ids together" * isinstance(found, tuple)
        raise InputError(f"{name} must give a line of ids for each query{pair}")
    return lines


def _is_flat(line: Any) -> bool:
    return getattr(line, "ndim", 1) == 1 and not (len(line) and np.ndim(line[0]))
