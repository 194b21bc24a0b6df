"""The passes that find every query's neighbours in each space, and their ranks in the other.

1. Each reduced space finds its neighbours.
2. The original finds its own and counts the ranks of those. Its wide product runs only here.
3. Each reduced space counts the ranks of the original's neighbours that it had not listed.
4. Rows that ties or rounding left unsettled are done again, whole, from strips.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from niceness.base.jit import kernel
from niceness.data.blocks import spans
from niceness.engine.neighbors import (
    Neighbors,
    Ranks,
    nearest_in_strip,
    settle,
    shortlist_width,
)
from niceness.engine.ranks import RankCount
from niceness.engine.shortlist import Candidates, Shortlist
from niceness.engine.space import Space
from niceness.engine.strips import RowValues, fold_strip, joined, map_strips
from niceness.engine.tiles import Reduction, Runner, Tile

# Beyond this k, shortlists for all rows take too much memory, and every row comes from a strip.
LARGEST_SHORTLISTED_K = 100
ROWS_PER_JOB = 2048


@dataclass(frozen=True)
class Crossing:
    """A reduced space's neighbours, and each space's neighbours as the other ranks them."""

    reduced: Neighbors
    reduced_in_original: Ranks
    original_in_reduced: Ranks


@dataclass(frozen=True)
class Neighborhoods:
    """Some rows with their `k` nearest, tie groups whole."""

    rows: np.ndarray
    original: Neighbors
    crossing: Crossing | None


Scorer = Callable[[Neighborhoods], RowValues]


@dataclass(frozen=True)
class Survey:
    runner: Runner
    original: Space
    queries: np.ndarray
    k: int
    score: Scorer

    def run(
        self, reduced: Sequence[Space], riders: Sequence[Reduction]
    ) -> tuple[list[RowValues], dict[Reduction, Any]]:
        """The queries' scores against each reduced space, or for the original alone if none.

        `riders` share the tiles of the pass over the original; their totals come back too.
        """
        sweep = partial(self.runner.sweep, queries=self.queries)
        if self.k > LARGEST_SHORTLISTED_K:
            alone: list[Space | None] = [*reduced] or [None]
            scores = [self._from_strips(space, self.queries) for space in alone]
            return scores, sweep(riders, stage="Comparing all pairs")

        shortlists = [self._shortlist(space) for space in reduced]
        totals = sweep(shortlists, stage="Finding reduced neighbours")
        lists = [self._settled(s.space, totals.pop(s)) for s in shortlists]
        counts = [RankCount(self.original, self._keys(self.original, f)) for f in lists]

        shortlist = self._shortlist(self.original)
        totals = sweep([shortlist, *counts, *riders], stage="Comparing all pairs")
        near = self._settled(self.original, totals.pop(shortlist)).first(self.k)
        if not reduced:
            return [self._scores(near, None, None)], totals

        scores = []
        for space, found, count in zip(reduced, lists, counts, strict=True):
            ranks = count.ranks(totals.pop(count))
            crossing = Crossing(found.first(self.k), ranks, self._ranks_in(space, found, near))
            scores.append(self._scores(near, space, crossing))
        return scores, totals

    def _shortlist(self, space: Space) -> Shortlist:
        return Shortlist(space, len(self.queries), shortlist_width(self.k))

    def _in_parts(self, function: Callable[..., Any], *lines: np.ndarray) -> list[Any]:
        parts = [[line[span] for line in lines] for span in spans(len(lines[0]), ROWS_PER_JOB)]
        return self.runner.executor.map(partial(_spread, function), parts, "Checking neighbours")

    def _settled(self, space: Space, found: Candidates) -> Neighbors:
        parts = self._in_parts(partial(settle, space), self.queries, found.members, found.limits)
        columns = [(p.members, p.keys, p.ranks.closer, p.ranks.tied) for p in parts]
        members, keys, closer, tied = map(np.concatenate, zip(*columns, strict=True))
        members[members[:, min(self.k, members.shape[1]) - 1] < 0] = -1  # all `k`, or none
        return Neighbors(members, keys, Ranks(closer, tied))

    def _keys(self, space: Space, found: Neighbors) -> np.ndarray:
        members = found.first(self.k).members
        return np.concatenate(self._in_parts(space.keys_to, self.queries, members))

    def _ranks_in(self, space: Space, listed: Neighbors, near: Neighbors) -> Ranks:
        """The ranks of `near` in a space that has already `listed` its own nearest."""
        places = np.zeros(near.members.shape, np.int64)
        _find_places(near.members, listed.members, places)
        ranks = listed.ranks[np.arange(len(places))[:, None], places]
        missing = (places < 0) & (near.members >= 0) & (listed.members[:, :1] >= 0)
        pending = np.flatnonzero(missing.any(axis=1))
        if 2 * len(pending) > space.n_rows:  # the triangle is then smaller than their rectangle
            pending = np.arange(len(self.queries))
        if len(pending):
            rows, members = self.queries[pending], np.where(missing, near.members, -1)[pending]
            count = RankCount(space, np.concatenate(self._in_parts(space.keys_to, rows, members)))
            counted = count.ranks(self.runner.sweep([count], rows, "Counting ranks")[count])
            ranks.closer[missing] = counted.closer[missing[pending]]
            ranks.tied[missing] = counted.tied[missing[pending]]
        return ranks

    def _scores(self, near: Neighbors, space: Space | None, crossing: Crossing | None) -> RowValues:
        settled = near.members[:, 0] >= 0
        if crossing:
            settled &= crossing.reduced.members[:, 0] >= 0
        quick, slow = np.flatnonzero(settled), np.flatnonzero(~settled)
        batches = [
            Neighborhoods(self.queries[lines], near[lines], _lines_of(crossing, lines))
            for lines in (quick[span] for span in spans(len(quick), 4 * ROWS_PER_JOB))
        ]
        parts = self.runner.executor.map(self.score, batches, "Scoring rows")
        if len(slow):
            parts.append(self._from_strips(space, self.queries[slow]))
        order = np.argsort(np.concatenate([quick, slow]))
        return {name: values[order] for name, values in joined(parts).items()}

    def _from_strips(self, space: Space | None, rows: np.ndarray) -> RowValues:
        spaces = [self.original, space] if space else [self.original]
        visit = partial(_score_strip, spaces, self.k, self.score)
        return joined(map_strips(self.runner, spaces, rows, visit, "Settling ties"))


def _spread(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


def _lines_of(crossing: Crossing | None, lines: np.ndarray) -> Crossing | None:
    return crossing and Crossing(
        crossing.reduced[lines],
        crossing.reduced_in_original[lines],
        crossing.original_in_reduced[lines],
    )


def _score_strip(spaces: Sequence[Space], k: int, score: Scorer, strip: Tile) -> RowValues:
    def ranks_in(space: Space, found: Neighbors) -> Ranks:
        count = RankCount(space, space.keys_to(strip.rows, found.members))
        return count.ranks(fold_strip(count, strip))

    near, crossing = nearest_in_strip(strip, spaces[0], k), None
    if len(spaces) == 2:
        found = nearest_in_strip(strip, spaces[1], k)
        crossing = Crossing(found, ranks_in(spaces[0], found), ranks_in(spaces[1], near))
    return score(Neighborhoods(strip.rows, near, crossing))


@kernel
def _find_places(wanted: np.ndarray, listed: np.ndarray, places: np.ndarray) -> None:
    """Writes where each of `wanted` stands in the same line of `listed`, or -1."""
    for line in range(len(wanted)):
        for w in range(wanted.shape[1]):
            place = -1
            for candidate in range(listed.shape[1]):
                place = candidate if listed[line, candidate] == wanted[line, w] else place
            places[line, w] = place
