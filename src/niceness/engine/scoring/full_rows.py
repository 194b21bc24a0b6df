"""Scoring queries from their full rows of distances, when a shortlist cannot hold their ties."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from niceness.engine.neighbors.lists import NeighborLists, Ranks, nearest_in_block
from niceness.engine.passes.row_blocks import (
    RowValues,
    concatenate_values,
    map_row_blocks,
    measure_distinct_rows,
)
from niceness.engine.passes.tiles import Runner, Tile
from niceness.engine.ranks.collapsed import CollapsedGroup, collapsed_groups
from niceness.engine.ranks.counting import RankCount
from niceness.engine.ranks.long_lists import LongLists
from niceness.engine.ranks.sorting import SortedRows
from niceness.engine.scoring.neighborhoods import CrossRanks, Neighborhoods, NeighborhoodScorer
from niceness.engine.spaces.base import Space

# For more neighbours, quickselect and a look-up table beat a heap and a search (a heuristic).
MAX_COUNTED_K = 100
STAGE = "Resolving ties"


@dataclass(frozen=True)
class FullRowScoring:
    """The slow path of `NeighborPipeline`, whose fields these are."""

    spaces: Sequence[Space]  # the original, and perhaps one reduced space
    k: int
    score: NeighborhoodScorer
    labels: np.ndarray | None

    def run(self, runner: Runner, rows: np.ndarray) -> RowValues:
        measure = partial(self._score_rows, runner)
        return measure_distinct_rows(measure, rows, self.spaces, self.labels)

    def _score_rows(self, runner: Runner, rows: np.ndarray) -> RowValues:
        groups, parts = [], []
        if len(self.spaces) == 2 and self.labels is not None:
            groups = collapsed_groups(self.spaces[1], rows, self.k)
            for group in groups:
                collapsed = CollapsedGroup(self.spaces[1], group[0], self.labels, self.k)
                original = self.spaces[0].with_float64_products()  # nearly every rank is needed
                visit = partial(self._score_collapsed, original, collapsed)
                parts += map_row_blocks(runner, [original], group, visit, STAGE)
        others = np.setdiff1d(rows, np.concatenate(groups)) if groups else rows
        parts += map_row_blocks(runner, self.spaces, others, self._score_block, STAGE)
        return concatenate_values(parts, np.concatenate([*groups, others]))

    def _score_block(self, block: Tile) -> RowValues:
        ranker = LongLists if self.k > MAX_COUNTED_K else _UnsortedRows
        before = ranker(block, self.spaces[0])
        near, cross = before.nearest(self.k), None
        if len(self.spaces) == 2:
            after = ranker(block, self.spaces[1])
            reduced = after.nearest(self.k)
            cross = CrossRanks(reduced, before.ranks(reduced.members), after.ranks(near.members))
        return self.score(Neighborhoods(block.rows, near, cross))

    def _score_collapsed(self, original: Space, group: CollapsedGroup, block: Tile) -> RowValues:
        before = SortedRows(block, original)
        near = before.nearest(self.k)
        cross = CrossRanks(*group.neighbors(before, near.members), group.ranks(near.members))
        return self.score(Neighborhoods(block.rows, near, cross))


@dataclass(frozen=True)
class _UnsortedRows:
    """Answers as `SortedRows` does, by selecting and counting."""

    block: Tile
    space: Space

    def nearest(self, k: int) -> NeighborLists:
        return nearest_in_block(self.block, self.space, k)

    def ranks(self, members: np.ndarray) -> Ranks:
        count = RankCount(self.space, self.space.keys_to(self.block.rows, members))
        return count.ranks(count.of_tile(self.block))
