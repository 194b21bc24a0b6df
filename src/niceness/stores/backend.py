"""What `certify` and `tune` ask of anything that searches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from niceness.base.arguments import whole_number
from niceness.data.blocks import Rows
from niceness.data.id_lookup import IdLookup

# Default efforts rise by this factor, so that the cheapest is found to within it.
EFFORT_STEP = 1.04
MOST_EFFORT = 4096


class Search(NamedTuple):
    queries: np.ndarray
    k: int
    effort: Any  # None leaves the knob as it is
    allowed: np.ndarray | None  # ids
    numbers: np.ndarray  # of the queries, among those that the user gave


class Backend:
    name: str
    metric: str | None = None
    knob: str | None = None
    n_rows: int | None = None
    width: int | None = None
    k = 10
    rescore: int | None = None
    can_filter = True

    def ids_for(self, rows: np.ndarray) -> np.ndarray:
        """Of these rows of the vectors. An index built without the others numbers only its own."""
        return np.arange(len(rows)) if self.n_rows == len(rows) else rows

    def lend(self, database: Rows, lookup: IdLookup) -> None:
        """The full vectors, for a search that rescores by them."""

    def find(self, search: Search) -> Any:
        """Ids, a line per query. -1 and None pad a short one."""
        raise NotImplementedError

    def efforts(self, k: int) -> Sequence[Any]:
        return efforts_between(k, max(MOST_EFFORT, 4 * k))

    def current_effort(self) -> Any:
        return None

    def variants(self) -> Sequence["Backend"]:
        """The same search under each value of a second knob, cheapest first."""
        return [self]

    def settings(self, effort: Any) -> dict[str, Any]:
        effort = self.current_effort() if effort is None else effort
        return {} if self.knob is None or effort is None else {self.knob: effort}

    def instruction(self, effort: Any) -> str:
        """How to apply that effort, to end the sentence "To use it, ..."."""
        return f"set {self.knob} to {effort!r}"

    def remarks(self, search: Search) -> Iterable[str]:
        """What a user must know of how that search ran."""
        return ()


def efforts_between(least: int, most: int) -> list[int]:
    count = math.ceil(math.log(max(most / least, 1)) / math.log(EFFORT_STEP)) + 1
    return np.unique(np.geomspace(min(least, most), most, count).round().astype(int)).tolist()


@contextmanager
def turned(holder: Any, attribute: str, value: Any) -> Iterator[None]:
    """Sets a knob, and gives it back as it was."""
    if value is None:
        yield
        return
    before = getattr(holder, attribute)
    setattr(holder, attribute, whole_number(value, attribute))
    try:
        yield
    finally:
        setattr(holder, attribute, before)
