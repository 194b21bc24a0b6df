"""The rows and columns that a choice is made from."""

from dataclasses import dataclass

import numpy as np

from niceness.data.blocks import fill_rows
from niceness.data.column_stats import column_means
from niceness.data.duplicates import first_occurrences
from niceness.data.labels import NO_LABEL
from niceness.data.memory import require_memory
from niceness.data.sparse import Matrix, is_sparse, nonempty_columns

# Heuristic limits on the sample, whose dense copy takes four bytes for each value.
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES = 10_000, 100_000, 2**28
BLOCK_ROWS = 128


@dataclass(frozen=True)
class Sample:
    """Distinct rows and varying columns in random order, as float32 values of about 1 at most."""

    matrix: Matrix  # centred, unless it is sparse
    rows: np.ndarray  # their numbers in the input
    n_duplicates: int


def draw_sample(vectors: Matrix, codes: np.ndarray | None, rng: np.random.Generator) -> Sample:
    """Return the sample. Duplicates are left out, since they would predict each other at any n."""
    order = rng.permutation(vectors.shape[0])
    if codes is not None:  # so that a labelled copy of a row is the one that stays
        order = order[np.argsort(codes[order] == NO_LABEL, kind="stable")]
    rows = order[np.sort(np.unique(first_occurrences(vectors)[order], return_index=True)[1])]
    n_duplicates, width = len(order) - len(rows), 1 if is_sparse(vectors) else vectors.shape[1]
    rows = rows[: int(np.clip(MAX_SAMPLE_VALUES // width, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))]
    copy = _sparse_copy if is_sparse(vectors) else _dense_copy
    return Sample(copy(vectors, rows, rng), rows, n_duplicates)


def _dense_copy(vectors: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    ranges = vectors.max(axis=0).astype(np.float64) - vectors.min(axis=0)
    columns = rng.permutation(np.flatnonzero(ranges))
    require_memory(4 * len(rows) * len(columns), "choosing components", "pass fewer columns")
    mean, size = column_means(vectors)[columns], ranges.max()
    return fill_rows(
        np.empty((len(rows), len(columns)), np.float32),
        lambda span: (vectors[rows[span]].take(columns, axis=1) - mean) / size,
        BLOCK_ROWS,
        "Reading the vectors",
    )


def _sparse_copy(vectors: Matrix, rows: np.ndarray, rng: np.random.Generator) -> Matrix:
    matrix = vectors[rows]
    if matrix.shape[1] > matrix.nnz:  # hashed features have millions of empty columns
        matrix = nonempty_columns(matrix)[1]
    matrix = matrix.tocsc()
    varies = (matrix.max(axis=0) != matrix.min(axis=0)).toarray().ravel()
    matrix = matrix[:, rng.permutation(np.flatnonzero(varies))]
    # A column with no zero may be far from 0, and can be moved there without filling it in.
    lengths = np.diff(matrix.indptr)
    matrix.data -= np.repeat((lengths == len(rows)) * matrix.data[matrix.indptr[:-1]], lengths)
    matrix.data /= np.abs(matrix.data).max(initial=0)
    return matrix.astype(np.float32).tocsr()
