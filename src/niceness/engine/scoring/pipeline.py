"""The passes that find every query's neighbours in each space, and their ranks in the other.

1. One pass finds the neighbours in every reduced space.
2. One pass over the original finds its neighbours, and ranks those of step 1. The original has the
   most columns, so its matrix products are computed only here.
3. A pass over each reduced space ranks the original's neighbours that step 1 did not list.
4. Queries whose ties overflowed a shortlist are redone from their full rows of distances.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from niceness.base.jit import kernel
from niceness.data.blocks import spans
from niceness.engine.neighbors.lists import NeighborLists, Ranks, refine_candidates, shortlist_width
from niceness.engine.neighbors.shortlist import Shortlist
from niceness.engine.passes.row_blocks import RowValues, concatenate_values
from niceness.engine.passes.tiles import PassTotals, Runner, TileReduction
from niceness.engine.ranks.counting import RankCount
from niceness.engine.scoring.full_rows import FullRowScoring
from niceness.engine.scoring.neighborhoods import CrossRanks, Neighborhoods, NeighborhoodScorer
from niceness.engine.spaces.base import Space

# Beyond this k, shortlists for all rows take too much memory, so every query gets a full row.
MAX_SHORTLISTED_K = 100
# For a smaller share of the rows, a pass costs less than building a tree (a heuristic).
MIN_TREE_SHARE = 0.05
ROWS_PER_JOB = 2048
MAIN_STAGE = "Comparing all pairs"


@dataclass(frozen=True)
class NeighborPipeline:
    """Finds the `k` nearest neighbours of the ascending rows `queries`, and calls `score` on them.

    Pass `codes`, an integer per row, if `score` tells rows apart by nothing else. Duplicates with
    the same code are then scored once. With `ranks_reduced` off, a reduced neighbour's original
    rank only says whether it is within `k`. `ranks_original` does the same the other way round.
    """

    runner: Runner
    original: Space
    queries: np.ndarray
    k: int
    score: NeighborhoodScorer
    codes: np.ndarray | None = None
    ranks_reduced: bool = True
    ranks_original: bool = True

    def run(
        self, reduced: Sequence[Space], extra: Sequence[TileReduction]
    ) -> tuple[list[RowValues], PassTotals]:
        """Return the scores against each reduced space, or of the original alone if there is none.

        The `extra` reductions share the pass over the original. Their totals are returned too.
        """
        if self.k > MAX_SHORTLISTED_K:
            spaces: Sequence[Space | None] = reduced or [None]
            scores = [self._score_full_rows(space, self.queries) for space in spaces]
            return scores, self.runner.sweep(extra, self.queries, MAIN_STAGE)

        reduced_lists, _ = self._find_neighbors(reduced, [], "Finding reduced neighbours")
        counts = list(map(self._rank_count, reduced_lists)) if self.ranks_reduced else []
        (original,), totals = self._find_neighbors([self.original], [*counts, *extra], MAIN_STAGE)
        near, scores = original.first(self.k), []
        for at, lists in enumerate(reduced_lists):
            if self.ranks_reduced:
                ranks = counts[at].ranks(totals.pop(counts[at]))
            else:
                ranks = self._look_up_ranks(lists.first(self.k), original)[0]
            cross = CrossRanks(lists.first(self.k), ranks, self._ranks_in(reduced[at], lists, near))
            scores.append(self._score(near, reduced[at], cross))
        return scores or [self._score(near, None, None)], totals

    def _rank_count(self, reduced: NeighborLists) -> RankCount:
        """Return the reduction that ranks a reduced space's neighbours in the original."""
        return RankCount(self.original, self._keys(self.original, reduced.first(self.k).members))

    def _find_neighbors(
        self, spaces: Sequence[Space], extra: Sequence[TileReduction], stage: str
    ) -> tuple[list[NeighborLists], PassTotals]:
        """Return each space's refined shortlists, from a tree or one pass, and `extra`'s totals."""
        count, width = len(self.queries), shortlist_width(self.k)
        candidates = {
            s: found for s in spaces if count == s.n_rows and (found := s.tree_shortlist(width))
        }
        shortlists = [Shortlist(s, count, width) for s in spaces if s not in candidates]
        totals = self.runner.sweep([*shortlists, *extra], self.queries, stage)
        for shortlist in shortlists:
            heaps = totals.pop(shortlist)
            candidates[shortlist.space] = heaps.members, heaps.limits
        return [self._refine(space, *candidates[space]) for space in spaces], totals

    def _refine(self, space: Space, members: np.ndarray, limits: np.ndarray) -> NeighborLists:
        """Return exact lists. That of a query with fewer than `k` final members is left empty."""
        parts = self._map_batches(partial(refine_candidates, space), self.queries, members, limits)
        columns = [(p.members, p.keys, p.ranks.closer, p.ranks.tied) for p in parts]
        members, keys, closer, tied = map(np.concatenate, zip(*columns, strict=True))
        members[members[:, min(self.k, members.shape[1]) - 1] < 0] = -1
        return NeighborLists(members, keys, Ranks(closer, tied))

    def _keys(
        self, space: Space, members: np.ndarray, at: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        return np.concatenate(self._map_batches(space.keys_to, self.queries[at], members[at]))

    def _map_batches(self, function: Callable, *arrays: np.ndarray) -> list:
        """Call `function` on matching slices of the arrays, in parallel."""
        batches = [[a[span] for a in arrays] for span in spans(len(arrays[0]), ROWS_PER_JOB)]
        executor = self.runner.executor.local
        return executor.map(partial(_call, function), batches, "Checking neighbours")

    def _look_up_ranks(self, near: NeighborLists, known: NeighborLists) -> tuple[Ranks, np.ndarray]:
        """Return the ranks of `near` in `known`, and which are missing there and so beyond `k`."""
        positions = np.zeros(near.members.shape, np.int64)
        _find_positions(near.members, known.members, positions)
        ranks = known.ranks[np.arange(len(positions))[:, None], positions]
        missing = (positions < 0) & (near.members >= 0) & (known.members[:, :1] >= 0)
        ranks.closer[missing] = self.k
        return ranks, missing

    def _ranks_in(self, space: Space, known: NeighborLists, near: NeighborLists) -> Ranks:
        """Return the ranks of `near` in a reduced space, and count those that `known` lacks."""
        ranks, missing = self._look_up_ranks(near, known)
        pending = np.flatnonzero(missing.any(axis=1))
        if not self.ranks_original or not len(pending):
            return ranks
        if 2 * len(pending) > space.n_rows:  # the triangle is then smaller than their rectangle
            pending = np.arange(len(self.queries))
        rows = self.queries[pending]
        targets = self._keys(space, np.where(missing, near.members, -1), pending)
        is_many = len(rows) >= MIN_TREE_SHARE * space.n_rows
        if is_many and (from_tree := space.tree_ranks(rows, targets)) is not None:
            counted = Ranks(*from_tree)
        else:
            count = RankCount(space, targets)
            counted = count.ranks(self.runner.reduce(count, rows, "Counting ranks"))
        ranks.closer[missing] = counted.closer[missing[pending]]
        ranks.tied[missing] = counted.tied[missing[pending]]
        return ranks

    def _score(
        self, near: NeighborLists, space: Space | None, cross: CrossRanks | None
    ) -> RowValues:
        """Score every query: from these lists, or from its full rows if one of them is empty."""
        has_lists = near.members[:, 0] >= 0
        if cross:
            has_lists &= cross.reduced.members[:, 0] >= 0
        listed, redone = np.flatnonzero(has_lists), np.flatnonzero(~has_lists)
        batches = [
            Neighborhoods(self.queries[at], near[at], cross[at] if cross else None)
            for at in (listed[span] for span in spans(len(listed), 4 * ROWS_PER_JOB))
        ]
        parts = self.runner.executor.local.map(self.score, batches, "Scoring rows")
        if len(redone):
            parts.append(self._score_full_rows(space, self.queries[redone]))
        return concatenate_values(parts, np.concatenate([listed, redone]))

    def _score_full_rows(self, space: Space | None, rows: np.ndarray) -> RowValues:
        spaces = [self.original, space] if space else [self.original]
        return FullRowScoring(spaces, self.k, self.score, self.codes).run(self.runner, rows)


def _call(function: Callable, arguments: Sequence) -> object:
    return function(*arguments)


@kernel
def _find_positions(wanted: np.ndarray, known: np.ndarray, positions: np.ndarray) -> None:
    """Write to `positions[q, w]` where `wanted[q, w]` is in `known[q]`, or -1."""
    for q in range(len(wanted)):
        for w in range(wanted.shape[1]):
            position = -1
            for candidate in range(known.shape[1]):
                position = candidate if known[q, candidate] == wanted[q, w] else position
            positions[q, w] = position
