"""A search that is a function, or whose answers are already in hand."""

from collections.abc import Callable, Sequence
from typing import Any

from niceness.certifying.answer import lines_of_ids
from niceness.certifying.searcher import MOST_EFFORT, Searcher, SearchRequest, efforts_between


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
