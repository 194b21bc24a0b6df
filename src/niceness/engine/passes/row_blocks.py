"""Blocks of full rows of the distance matrix: a few queries against all rows, as one `Tile`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from niceness.data.blocks import spans
from niceness.engine.passes.tiles import TILE_SIZE, Runner, Tile
from niceness.engine.spaces.base import KeyBounds, Space

RowValues = dict[str, np.ndarray]  # named arrays, each with one entry per query on its first axis
Result = TypeVar("Result")

# Tall blocks keep the matrix product efficient. They are visited in smaller slices, because a
# visitor may hold several arrays of the block's size. Both numbers of pairs are heuristics.
PRODUCT_PAIRS, VISIT_PAIRS = 2**23, 2**20
# For fewer rows, computing all their blocks is cheaper than finding duplicates (a heuristic).
MIN_DEDUPLICATED_ROWS = 32


def map_row_blocks(
    runner: Runner,
    spaces: Sequence[Space],
    rows: np.ndarray,
    visit: Callable[[Tile], Result],
    stage: str,
) -> list[Result]:
    """Return the results of `visit` for successive blocks of `rows`, in order."""
    height = min(runner.tile, 256, max(16, PRODUCT_PAIRS // spaces[0].n_rows))
    batches = [rows[span] for span in spans(len(rows), height)]
    visited = runner.executor.map(partial(_visit_batch, spaces, visit), batches, stage)
    return [result for results in visited for result in results]


def measure_distinct_rows(
    measure: Callable[[np.ndarray], RowValues],
    rows: np.ndarray,
    spaces: Sequence[Space],
    labels: np.ndarray | None,
) -> RowValues:
    """Return `measure(rows)`, but measure only one of each set of interchangeable rows.

    Rows are interchangeable if they are duplicates in every space and have the same label. Values
    whose name ends in `member` or `members` are row numbers. A row that finds itself among the
    copied ones gets the measured row in its place.
    """
    if labels is None or len(rows) < MIN_DEDUPLICATED_ROWS:
        return measure(rows)
    identities = [labels[rows]]
    for space in spaces:
        if space.first_duplicates is None:
            return measure(rows)
        identities.append(space.first_duplicates[rows])
    _, firsts, inverse = np.unique(np.column_stack(identities), True, True, axis=0)
    measured, representatives = np.sort(rows[firsts]), rows[firsts][inverse.ravel()]
    positions = measured.searchsorted(representatives)
    found = {name: values[positions] for name, values in measure(measured).items()}
    for name, values in found.items():
        if name.endswith(("member", "members")):
            np.copyto(values.T, representatives, casting="unsafe", where=rows == values.T)
    return found


def concatenate_values(parts: Sequence[RowValues], rows: np.ndarray | None = None) -> RowValues:
    """Join the parts. If `rows` says whose values they are, sort the result by it."""
    order = slice(None) if rows is None else np.argsort(rows)
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _visit_batch(spaces: Sequence[Space], visit: Callable, rows: np.ndarray) -> list:
    batch, results = {space: _full_rows(space, rows) for space in spaces}, []
    for span in spans(len(rows), max(1, VISIT_PAIRS // spaces[0].n_rows)):
        estimates = {
            space: KeyBounds(bounds.low[span], bounds.row_slack[span], bounds.column_slack)
            for space, bounds in batch.items()
        }
        results.append(visit(Tile(rows[span], 0, 0, False, estimates)))
    return results


def _full_rows(space: Space, rows: np.ndarray) -> KeyBounds:
    low, operand = np.empty((len(rows), space.n_rows), np.float32), space.row_operand(rows)
    buffer, tiles = np.empty(len(rows) * TILE_SIZE, np.float32), []
    for span in spans(space.n_rows, TILE_SIZE):
        part = low[:, span]
        out = part if space.fills_strided_tiles else buffer[: part.size].reshape(part.shape)
        columns = space.column_operand(np.arange(span.start, span.stop))
        tiles.append(replace(space.estimate(operand, columns, out), exact=None))
        if out is not part:
            part[:] = out
    low[np.arange(len(rows)), rows] = np.nan
    row_slack = np.max([tile.row_slack for tile in tiles], axis=0)
    return KeyBounds(low, row_slack, np.concatenate([tile.column_slack for tile in tiles]))
