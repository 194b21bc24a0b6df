"""Scoring rows from their whole lines, where ties or a large `k` are beyond a shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from niceness.engine.crowds import Crowd, crowds_among
from niceness.engine.neighborhoods import Crossing, Neighborhoods, Scorer
from niceness.engine.neighbors import Neighbors, Ranks, nearest_in_strip
from niceness.engine.ranks import RankCount
from niceness.engine.space import Space
from niceness.engine.standings import Standings
from niceness.engine.strips import (
    RowValues,
    fold_strip,
    in_order,
    joined,
    map_strips,
    once_per_kind,
)
from niceness.engine.tiles import Runner, Tile

# With more neighbours than this, sorting a line is quicker than counting along it.
LARGEST_COUNTED_K = 100
STAGE = "Settling ties"


@dataclass(frozen=True)
class WholeLines:
    spaces: Sequence[Space]  # the original, and perhaps a reduced one
    k: int
    score: Scorer
    codes: np.ndarray | None

    def scores(self, runner: Runner, rows: np.ndarray) -> RowValues:
        return once_per_kind(partial(self._of_distinct, runner), rows, self.spaces, self.codes)

    def _of_distinct(self, runner: Runner, rows: np.ndarray) -> RowValues:
        groups, parts = [], []
        if len(self.spaces) == 2 and self.codes is not None:
            groups = crowds_among(self.spaces[1], rows, self.k)
            for group in groups:
                crowd = Crowd(self.spaces[1], group[0], self.codes, self.k)
                sharp = self.spaces[0].sharpened()  # nearly every key's rank is wanted
                visit = partial(self._of_crowd, sharp, crowd)
                parts += map_strips(runner, [sharp], group, visit, STAGE)
        others = np.setdiff1d(rows, np.concatenate(groups)) if groups else rows
        parts += map_strips(runner, self.spaces, others, self._of_strip, STAGE)
        return in_order(joined(parts), np.concatenate([*groups, others]))

    def _of_strip(self, strip: Tile) -> RowValues:
        kind = Standings if self.k > LARGEST_COUNTED_K else _Counted
        before, *rest = (kind(strip, space) for space in self.spaces)
        near, crossing = before.nearest(self.k), None
        for after in rest:
            found = after.nearest(self.k)
            crossing = Crossing(found, before.ranks(found.members), after.ranks(near.members))
        return self.score(Neighborhoods(strip.rows, near, crossing))

    def _of_crowd(self, original: Space, crowd: Crowd, strip: Tile) -> RowValues:
        near = (before := Standings(strip, original)).nearest(self.k)
        found, ranks = crowd.neighbors(before, near.members)
        crossing = Crossing(found, ranks, crowd.ranks(near.members))
        return self.score(Neighborhoods(strip.rows, near, crossing))


@dataclass(frozen=True)
class _Counted:
    strip: Tile
    space: Space

    def nearest(self, k: int) -> Neighbors:
        return nearest_in_strip(self.strip, self.space, k)

    def ranks(self, members: np.ndarray) -> Ranks:
        count = RankCount(self.space, self.space.keys_to(self.strip.rows, members))
        return count.ranks(fold_strip(count, self.strip))
