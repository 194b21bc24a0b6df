"""The loop over tiles of the distance matrix, and the interface of what it feeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from niceness.base.executor import Executor, ThreadExecutor
from niceness.data.blocks import spans
from niceness.engine.spaces.base import KeyBounds, Space, TileOperand

# Rows and columns per tile. Larger tiles suit BLAS, and smaller ones the cache (a heuristic).
TILE_SIZE = 1024
# The tiles of a job share one column operand. Ctrl-C takes effect only between jobs.
TILES_PER_JOB = 4

Totals = TypeVar("Totals")


@dataclass(frozen=True)
class Tile:
    """Some query rows against consecutive columns, in each space of the pass."""

    rows: np.ndarray  # the queries' row numbers
    first_query: int  # the position of `rows[0]` among the queries of the pass
    first_column: int
    mirrored: bool  # it also stands for its transpose, so its columns count as queries too
    estimates: dict[Space, KeyBounds]

    @property
    def queries(self) -> slice:
        return slice(self.first_query, self.first_query + len(self.rows))

    @property
    def columns(self) -> slice:
        width = len(next(iter(self.estimates.values())).column_slack)
        return slice(self.first_column, self.first_column + width)


class TileReduction(Generic[Totals]):
    """Folds tiles into totals. It never changes itself, so workers can share it."""

    space: Space

    @property
    def spaces(self) -> Sequence[Space]:
        """The spaces whose keys it reads."""
        return (self.space,)

    def start(self) -> Totals:
        """Return the totals of no tiles."""
        raise NotImplementedError

    def accumulate(self, totals: Totals, tile: Tile) -> None:
        """Add one tile to `totals`, in place."""
        raise NotImplementedError

    def merge(self, left: Totals, right: Totals) -> Totals:
        """Return the combined totals of two workers. It may reuse `left`."""
        raise NotImplementedError

    def of_tile(self, tile: Tile) -> Totals:
        totals = self.start()
        self.accumulate(totals, tile)
        return totals


PassTotals = dict[TileReduction, Any]


@dataclass(frozen=True)
class Runner:
    """Runs passes, with an executor and a tile size. Neither changes a result."""

    executor: Executor = field(default_factory=ThreadExecutor)
    tile: int = TILE_SIZE

    def sweep(
        self, reductions: Sequence[TileReduction], queries: np.ndarray, stage: str
    ) -> PassTotals:
        """Run one pass of the ascending rows `queries` against all rows, for all `reductions`."""
        if not reductions:
            return {}
        totals = self.executor.run(_Pass(reductions, queries, self.tile), stage)
        return dict(zip(reductions, totals, strict=True))

    def reduce(self, reduction: TileReduction[Totals], queries: np.ndarray, stage: str) -> Totals:
        """Run one pass for a single reduction."""
        return self.sweep([reduction], queries, stage)[reduction]


class _Pass:
    """A `Work` that visits the upper triangle if every row is a query, and else every tile."""

    def __init__(self, reductions: Sequence[TileReduction], queries: np.ndarray, size: int) -> None:
        self.reductions, self.queries, self.size = reductions, queries, size
        self.spaces = list(dict.fromkeys(s for r in reductions for s in r.spaces))
        self.is_triangle = len(queries) == self.spaces[0].n_rows

    @property
    def jobs(self) -> list[tuple[slice, slice]]:
        """A range of queries, up to `TILES_PER_JOB` tiles tall, and a range of columns."""
        return [
            (queries, columns)
            for columns in spans(self.spaces[0].n_rows, self.size)
            for queries in spans(
                columns.stop if self.is_triangle else len(self.queries), self.size * TILES_PER_JOB
            )
        ]

    def fold(self, jobs: Iterator[tuple[slice, slice]]) -> list:
        totals = [reduction.start() for reduction in self.reductions]
        buffers = {space: np.empty(self.size**2, np.float32) for space in self.spaces}
        operands: dict[tuple[Space, bool], TileOperand] = {}
        for job in jobs:
            for tile in self._tiles(*job, buffers, operands):
                for reduction, total in zip(self.reductions, totals, strict=True):
                    reduction.accumulate(total, tile)
        return totals

    def merge(self, left: list, right: list) -> list:
        return [r.merge(a, b) for r, a, b in zip(self.reductions, left, right, strict=True)]

    def _tiles(self, queries: slice, span: slice, buffers: dict, operands: dict) -> Iterator[Tile]:
        """Yield the tiles of one job. Each overwrites the last one's `buffers` and `operands`."""

        def operand(space: Space, rows: np.ndarray, is_column: bool) -> TileOperand:
            side = space, is_column
            operands[side] = space.next_operand(rows, is_column, operands.get(side))
            return operands[side]

        columns = np.arange(span.start, span.stop)
        right = {space: operand(space, columns, True) for space in self.spaces}
        for first in range(queries.start, queries.stop, self.size):
            rows, estimates = self.queries[first : min(first + self.size, queries.stop)], {}
            diagonal = np.flatnonzero((rows >= span.start) & (rows < span.stop))
            for space in self.spaces:
                out = buffers[space][: len(rows) * len(columns)].reshape(len(rows), -1)
                estimates[space] = space.estimate(operand(space, rows, False), right[space], out)
                out[diagonal, rows[diagonal] - span.start] = np.nan
            yield Tile(rows, first, span.start, self.is_triangle and first < span.start, estimates)
