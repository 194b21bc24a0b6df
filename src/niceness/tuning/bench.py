"""A user's search beside the exact answers to its queries."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from niceness.base.errors import InputError, first_line
from niceness.base.wording import counted, percent, settings_text
from niceness.certifying.grader import Outcomes
from niceness.certifying.searcher import Searcher, SearchRequest
from niceness.certifying.workload import Workload
from niceness.data.id_lookup import UNKNOWN, IdLookup
from niceness.stores.plain import lines_of_ids

# A few unknown ids are a search's own fault. Beyond this share, it holds other rows.
MOST_UNKNOWN = 0.01
LEAST_PLAUSIBLE_RECALL = 0.05


@dataclass(frozen=True)
class Bench:
    backend: Searcher
    workload: Workload
    k: int
    lookup: IdLookup  # of all rows, allowed or not
    places: np.ndarray | None  # with a filter: each row's place among the allowed, or -1
    filter: str | None
    notes: tuple[str, ...]

    @cached_property
    def allowed(self) -> np.ndarray | None:
        return None if self.places is None else self.lookup.ids[self.places >= 0]


@dataclass
class Setting:
    """The search at one effort, as a searcher. It remembers how its last run went."""

    bench: Bench
    backend: Searcher
    workload: Workload
    effort: Any
    seconds_per_query: float = math.nan

    @property
    def settings(self) -> dict[str, Any]:
        return self.backend.settings(self.effort)

    @property
    def name(self) -> str:
        settings = settings_text(self.settings)
        return f"{self.backend.name} at {settings}" if settings else self.backend.name

    def search(self, queries: np.ndarray, k: int) -> np.ndarray:
        assert self.workload.numbers is not None
        # The search sees its queries in the order that the user gave them.
        order = np.argsort(self.workload.numbers, kind="stable")
        allowed = self.bench.allowed if self.backend.can_filter else None
        self.asked = SearchRequest(
            queries[order], k, self.effort, allowed, self.workload.numbers[order]
        )
        start = time.perf_counter()
        lines = self._lines(self.asked)
        self.seconds_per_query = (time.perf_counter() - start) / len(queries)
        rows = np.empty((len(queries), k), np.int64)
        rows[order] = self._rows(lines, k)
        return rows

    def notes(self, outcomes: Outcomes) -> Iterator[str]:
        yield from self.bench.notes
        yield from self.backend.notes(self.asked)
        if self.unknown_share > MOST_UNKNOWN:
            yield (
                f"{percent(self.unknown_share)} of the ids found name no row of vectors, and count "
                "as misses. If the search calls its rows otherwise, pass ids (--id)."
            )
        elif outcomes["recall"].mean() < LEAST_PLAUSIBLE_RECALL and self.bench.places is None:
            yield "Recall is near zero. Check the metric, the ids and the order of the rows."
        if self.forbidden_share and self.backend.can_filter:
            yield f"{percent(self.forbidden_share)} of the rows found are not allowed."
        elif self.forbidden_share:
            yield f"{self.backend.name} cannot filter, so its answers were filtered afterwards."
        if self.short_share:
            yield f"{percent(self.short_share)} of the queries got fewer rows than were asked for."

    def terms(self) -> dict[str, Any]:
        """Of its certificate."""
        metric = "hamming" if self.backend.metric == "hamming" else self.workload.metric
        terms = {"search": self.name, "filter": self.bench.filter, "metric": metric}
        rescore = self.backend.rescore(self.effort)
        settings = self.settings | self.backend.environment()
        return terms | {"rescore": rescore and max(rescore, self.bench.k), "settings": settings}

    def _lines(self, asked: SearchRequest) -> list[Any]:
        try:
            found = self.backend.search(asked)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the user's own code, or another library's
            raise InputError(
                f"{self.backend.name} raised {type(error).__name__}: {first_line(error)}"
            ) from error
        lines = lines_of_ids(found, self.backend.name)
        if len(lines) != len(asked.queries):
            raise InputError(
                f"{self.backend.name} gave {counted(len(lines), 'line')} of ids for "
                f"{len(asked.queries):,} queries; give one for each"
            )
        return lines

    def _rows(self, lines: list[Any], k: int) -> np.ndarray:
        lengths = np.array([min(k, len(line)) for line in lines])
        ids = [name for line in lines for name in _plain(line[:k])]
        found = self.bench.lookup.rows(ids)
        is_padding = (found == UNKNOWN) & np.array(
            [name in (None, -1, "") or name != name for name in ids], bool
        )
        is_unknown = (found == UNKNOWN) & ~is_padding
        if is_unknown.sum() > 100 * (found >= 0).sum():
            raise InputError(
                f"the ids from {self.backend.name}, such as {ids[is_unknown.argmax()]!r}, name no "
                "rows; pass each row's id as ids (--id)"
            )
        places = (
            found
            if self.bench.places is None
            else np.where(found >= 0, self.bench.places[found], -1)
        )
        rows, given = np.full((len(lines), k), -1), np.zeros((len(lines), k), bool)
        is_filled = np.arange(k) < lengths[:, None]
        rows[is_filled], given[is_filled] = places, ~is_padding
        self.unknown_share = is_unknown.sum() / max(1, len(ids))
        self.forbidden_share = ((found >= 0) & (places < 0)).sum() / max(1, len(ids))
        self.short_share = float((~given.all(axis=1)).mean())
        return rows


def _plain(line: Any) -> Any:
    return line.tolist() if isinstance(line, np.ndarray) else line
