"""Spaces of up to three columns, such as t-SNE and UMAP maps.

Differences are then cheaper than a matrix product, and a k-d tree can replace a pass over all
pairs.
"""

from functools import cached_property

import numpy as np

from niceness.base.executor import ThreadExecutor
from niceness.base.jit import estimating_kernel
from niceness.data.blocks import spans
from niceness.engine.spaces.base import ROUNDED_DOWN, TIE_TOLERANCE, KeyBounds, Space, TileOperand
from niceness.engine.spaces.dense import MIN_SLACK, DenseSpace
from niceness.engine.spaces.kd_tree import N_AXES, KdTree

TARGETS_PER_JOB = 2**14


def dense_space(vectors: np.ndarray, metric: str) -> DenseSpace:
    if vectors.shape[1] <= N_AXES and metric != "dot":
        return LowDimensionalSpace(vectors, metric)
    return DenseSpace(vectors, metric)


class LowDimensionalSpace(DenseSpace):
    """At most three columns: tiles come from differences, and neighbours from a k-d tree."""

    fills_strided_tiles = False

    def next_operand(
        self, rows: np.ndarray, is_column: bool, spent: TileOperand | None
    ) -> TileOperand:
        """Return the points as an array of shape (3, len(rows)), with zeros for missing axes."""
        coordinates = np.zeros((N_AXES, len(rows)))
        coordinates[: len(self.center)] = self.vectors[rows].T
        coordinates *= self.scales[rows]
        return TileOperand(coordinates, np.full(len(rows), MIN_SLACK, np.float32))

    def estimate(self, rows: TileOperand, columns: TileOperand, out: np.ndarray) -> KeyBounds:
        _fill_tile(rows.data, columns.data, out)
        return KeyBounds(out, rows.slack, columns.slack)

    def with_float64_products(self) -> Space:
        return self

    def tree_shortlist(self, width: int) -> tuple[np.ndarray, np.ndarray] | None:
        if self.n_rows <= width + 1:
            return None
        members, keys = self._tree.nearest(width)
        return members, (keys[:, -1] * (1 - ROUNDED_DOWN) - 2 * MIN_SLACK).astype(np.float32)

    def tree_neighbors(
        self, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        members, keys = self._tree.nearest(k, groups)
        keys[keys <= self.zero_key] = 0
        return members, keys

    def tree_ranks(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
        targets = np.where(targets == np.inf, -1, targets)  # so that padding counts nothing
        tie_ends = np.maximum(targets * (1 + TIE_TOLERANCE), self.zero_key)
        tie_ranges = np.stack([targets * (1 - TIE_TOLERANCE), tie_ends], axis=2)
        tree, counts = self._tree, np.zeros(tie_ranges.shape, np.int64)

        def count(span: slice) -> None:
            counts[span] = tree.count(self.row_operand(rows[span]).data, tie_ranges[span])

        parts = spans(len(rows), max(1, TARGETS_PER_JOB // targets.shape[1]))
        ThreadExecutor().map(count, parts, "Counting ranks")
        closer, within = counts[..., 0] - (targets > 0), counts[..., 1] - 1  # less the query itself
        return np.stack([closer, within - closer])

    def local_order(self) -> np.ndarray:
        return self._tree.rows.astype(np.int64)

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree(self.row_operand(np.arange(self.n_rows)).data)


@estimating_kernel
def _fill_tile(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Write lower bounds to `out` (m, n), for `rows` (3, m) against `columns` (3, n)."""
    xs, ys, zs = columns[0], columns[1], columns[2]
    for r in range(len(out)):
        keys, x, y, z = out[r], rows[0, r], rows[1, r], rows[2, r]
        for c in range(len(keys)):
            dx, dy, dz = xs[c] - x, ys[c] - y, zs[c] - z
            keys[c] = (dx * dx + dy * dy + dz * dz) * (1 - ROUNDED_DOWN) - 2 * MIN_SLACK
