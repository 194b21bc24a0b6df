"""Finding rows that were copied too many times for a list of nearest neighbours to show it.

The lists of such rows hold only each other, so they form a sink component of the k-NN graph. One
row of each such component is compared with all rows, to see where its group ends and how far away
the next groups are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from niceness.checking.neighbors import KnnGraph
from niceness.engine.passes.row_blocks import map_row_blocks
from niceness.engine.passes.tiles import Tile
from niceness.engine.spaces.base import Space, upper_bound
from niceness.inputs.options import Options

# The graph has an edge to this many neighbours of each row.
GRAPH_DEGREE = 4
# The next row must be this many times as far as a group's last.
MIN_GAP = 4
# A larger fraction of the distinct rows is a class, however tight.
MAX_FRACTION = 0.075
# Limits on a group's width. A group within the first is too tight for any class. If there are many
# groups, the second will do as their median, or the third if labels show that they are no classes.
COPY_WIDTH, COPY_WIDTH_IF_MANY, COPY_WIDTH_IF_LABELLED = 1 / 100, 1 / 40, 1 / 15
MANY_GROUPS = 10
# Wider groups than this are not even worth a note.
MAX_WIDTH = 1 / 5
# A key is computed exactly if its rounding error could be more than this share of it.
MAX_BLUR = 0.01


class TightGroup(NamedTuple):
    rows: np.ndarray
    radius: float  # the key from the row that was probed to the farthest
    local_scale: float  # the key to about its tenth neighbouring group
    width: float  # its median distance over that one; 0 for a row's few near duplicates
    is_class: bool  # it holds most rows of a label


class Surroundings(NamedTuple):
    """The distinct rows as seen from one of them, nearest first."""

    lows: np.ndarray  # lower bounds on their keys
    ends: np.ndarray  # the positions after which the distances jump
    highs: np.ndarray  # upper bounds on the keys, at least up to the last of those
    ranks: np.ndarray  # of each among all distinct rows, from 0; they skip if rows were sampled
    rows_within: Callable[[float], np.ndarray]  # from a key to the ascending rows, copies included

    def key_at(self, rank: int, end: int) -> float:
        """Return a lower bound on the key at this rank, which lies beyond the position `end`."""
        return self.lows[max(end + 1, int(self.ranks.searchsorted(rank, "right")) - 1)]


def jumps(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Return where a group may end: the positions after which the sorted keys jump."""
    ends = np.flatnonzero(lows[1:] > MIN_GAP**2 * highs[:-1])
    return ends[ends > 0]


class TightGroupFinder:
    """`k` is the length of the k-NN lists.

    A group of up to `k` distinct rows must lie within `ratio` times the distance to the k-th.
    """

    def __init__(
        self, space: Space, firsts: np.ndarray, labels: np.ndarray | None, k: int, ratio: float
    ) -> None:
        self.space, self.firsts, self.labels, self.k, self.ratio = space, firsts, labels, k, ratio
        self.is_distinct = firsts == np.arange(space.n_rows)
        self.n_distinct = int(self.is_distinct.sum())
        self.max_size = max(k, int(MAX_FRACTION * self.n_distinct))
        self.label_sizes = np.bincount(np.zeros(0, int) if labels is None else labels[labels >= 0])

    def find(self, graph: KnnGraph, options: Options) -> tuple[list[TightGroup], list[TightGroup]]:
        """Return the groups of copies, and the groups that could as well be small clusters."""
        probes = np.unique(self.firsts[self._sink_components(graph.indices[:, :GRAPH_DEGREE])])
        if not len(probes):
            return [], []
        groups = {int(g.rows[0]): g for g in self._probe(probes, graph, options) if g}.values()
        sure = [g for g in groups if g.width <= (COPY_WIDTH if len(g.rows) > self.k else 0)]
        # In one or two dimensions, a few sink components are tight by chance.
        many = max(MANY_GROUPS, len(probes) / 10)
        if len(widths := [group.width for group in groups if group.width]) < many:
            return sure, []
        if np.median(widths) <= COPY_WIDTH_IF_MANY:
            return [g for g in groups if not g.is_class or g.width <= COPY_WIDTH], []
        likely = [group for group in groups if group.width and not group.is_class]
        if len(likely) < many:
            return sure, []
        has_classes = self.labels is not None and self.labels.max() > 0
        if has_classes and np.median([group.width for group in likely]) <= COPY_WIDTH_IF_LABELLED:
            return sure + likely, []
        return sure, likely

    def _sink_components(self, indices: np.ndarray) -> np.ndarray:
        """Return a row of each small strongly connected component that no edge leaves."""
        n_rows, degree = indices.shape
        starts = degree * np.arange(n_rows + 1)
        graph = csr_array((np.ones(indices.size, bool), indices.ravel(), starts), (n_rows, n_rows))
        components = connected_components(graph, connection="strong")[1]
        leaves = (components[indices] != components[:, None]).any(axis=1)
        is_sink = np.bincount(components, leaves) == 0
        is_small = np.bincount(components, self.is_distinct) <= self.max_size
        return np.unique(components, return_index=True)[1][is_small & is_sink]

    def _probe(
        self, probes: np.ndarray, graph: KnnGraph, options: Options
    ) -> list[TightGroup | None]:
        """Return the group around each of these rows, from its keys to all rows."""
        runner, visit = options.runner, self._groups_in
        blocks = map_row_blocks(runner, [self.space], probes, visit, "Finding copies")
        return [group for block in blocks for group in block]

    def _groups_in(self, block: Tile) -> list[TightGroup | None]:
        bounds = block.estimates[self.space]
        slacks = (slack + bounds.column_slack for slack in bounds.row_slack)
        views = map(self._surroundings, block.rows, np.nan_to_num(bounds.low).clip(min=0), slacks)
        return list(map(self._best_group, views))

    def _surroundings(self, probe: int, keys: np.ndarray, slack: np.ndarray) -> Surroundings:
        """Return the view from a probe, given lower bounds on its keys, which it overwrites."""
        blurred = np.flatnonzero(upper_bound(keys, slack) > (1 + MAX_BLUR) * keys)
        keys[blurred] = self.space.exact(np.full(len(blurred), probe), blurred)
        lows = np.sort(keys[self.is_distinct])
        highs, ranks = (1 + MAX_BLUR) * lows, np.arange(len(lows))
        return Surroundings(
            lows, jumps(lows, highs), highs, ranks, lambda key: np.flatnonzero(keys <= key)
        )

    def _best_group(self, around: Surroundings) -> TightGroup | None:
        highs, best = around.highs, None
        for end in around.ends[around.ends < self.max_size].tolist():
            scale = around.key_at(min(self.k * (end + 1), max(self.n_distinct // 2, self.k)), end)
            width = float(np.sqrt(highs[end // 2] / scale))
            is_few = end < self.k and highs[end] <= self.ratio**2 * around.key_at(self.k, end)
            if is_few or (end >= GRAPH_DEGREE and width <= MAX_WIDTH):
                rows = around.rows_within(highs[end])
                is_class = self._is_class(rows)
                width = 0 if is_few and not is_class else width
                # Of nested groups, the outer one is taken only if it is surely no cluster.
                if best is None or width <= (COPY_WIDTH if best.width else COPY_WIDTH_IF_MANY):
                    best = TightGroup(rows, highs[end], scale, width, is_class)
        return best

    def _is_class(self, rows: np.ndarray) -> bool:
        if self.labels is None or not (own := self.labels[rows][self.labels[rows] >= 0]).size:
            return False
        counts = np.bincount(own)
        return bool(2 * counts.max() > self.label_sizes[counts.argmax()])
