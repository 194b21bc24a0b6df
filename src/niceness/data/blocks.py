"""Processing a matrix in blocks of rows, so that temporaries stay small."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from niceness.base.executor import ThreadExecutor, bulk_executor, remote_executor
from niceness.data.memory import allocate, underlying_memmap
from niceness.data.protocols import is_chunked
from niceness.data.sparse import is_sparse

# Heuristics that trade the overhead of each step against temporary memory: the values in a block,
# and the bytes that a cluster returns at once.
BLOCK_VALUES = 2**20
BATCH_BYTES = 2**28

Result = TypeVar("Result")


class Rows(Protocol):
    """A matrix whose rows are made or fetched only when asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True)
class RowSubset:
    """A view of the rows `kept` of a matrix."""

    matrix: Rows
    kept: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kept), self.matrix.shape[1]

    def __getitem__(self, rows: int | slice | np.ndarray | list[int]) -> np.ndarray:
        return self.matrix[self.kept[rows]]


def bounded_sample(matrix: Rows, most: int, seed: int) -> np.ndarray:
    """Return all the rows or, if there are more than `most`, that many random ones in order."""
    if matrix.shape[0] <= most:
        return matrix[:]
    return matrix[np.sort(np.random.default_rng(seed).choice(matrix.shape[0], most, replace=False))]


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def row_spans(matrix: Rows) -> list[slice]:
    """Return slices of rows that hold about `BLOCK_VALUES` values each."""
    n_rows, width = matrix.shape
    if is_sparse(matrix):
        width = 1 + matrix.nnz // n_rows
    height = max(1, BLOCK_VALUES // width)
    if chunks := getattr(matrix, "chunks", None):  # reading part of a chunk costs all of it
        tallest = int(np.max(chunks[0]))
        height = tallest * max(1, height // tallest)
    return spans(n_rows, height)


def float_blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Yield float64 copies of successive blocks, which the caller may overwrite."""
    return (matrix[span].astype(np.float64) for span in row_spans(matrix))


def map_blocks(function: Callable[[np.ndarray], np.ndarray], matrix: Rows) -> np.ndarray:
    """Stack the results of a row-wise function, on disk if they are large."""
    first, *rest = row_spans(matrix)
    head = function(matrix[first])
    from_disk = underlying_memmap(matrix) is not None or is_chunked(matrix)
    result = allocate((matrix.shape[0], *head.shape[1:]), head.dtype, from_disk)
    result[first] = head
    for span in rest:
        result[span] = function(matrix[span])
    return result


def read_blocks(
    function: Callable[[np.ndarray, slice], Result], matrix: np.ndarray
) -> list[Result]:
    """Return `function(block, span)` for each block, in parallel. Each result should be small.

    A read-only matrix in a file may be read by the workers of a cluster.
    """
    parts = row_spans(matrix)
    if len(parts) == 1:
        return [function(matrix, parts[0])]
    is_in_memory = matrix.flags.writeable or underlying_memmap(matrix) is None
    executor = ThreadExecutor() if is_in_memory else bulk_executor()
    return executor.map(lambda span: function(matrix[span], span), parts, "Reading the vectors")


def fill_rows(
    out: np.ndarray, make: Callable[[slice], np.ndarray], height: int, stage: str
) -> np.ndarray:
    """Set `out[span] = make(span)` for each block of `height` rows, in parallel; return `out`."""
    parts = spans(len(out), height)
    if (cluster := remote_executor()) is None:
        ThreadExecutor().map(lambda span: np.copyto(out[span], make(span)), parts, stage)
        return out
    for batch in spans(len(parts), max(1, BATCH_BYTES // out[:height].nbytes)):
        for span, rows in zip(parts[batch], cluster.map(make, parts[batch], stage), strict=True):
            out[span] = rows
    return out
