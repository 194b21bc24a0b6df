"""Principal component scores of a sample, with or without some of its columns."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import eigh

from niceness.base.progress import report_progress
from niceness.data.blocks import spans
from niceness.data.sparse import Matrix, is_sparse
from niceness.linalg.sparse_pca import sparse_principal_axes

# Up to this many columns or rows, one matrix of all their products is the fastest way (a
# heuristic). It serves every fold, and takes 128 MiB at most.
MAX_PRODUCT_SIZE = 4096
BLOCK_ROWS = 4096


def component_scores(matrix: Matrix, held_out: Sequence[slice], count: int) -> Iterator[np.ndarray]:
    """Yield, for each slice, every row's first `count` scores in a PCA of the other columns.

    The scores of a sparse matrix are not centred, which moves no distance.
    """
    n_rows, width = matrix.shape
    mean = np.zeros(width, np.float32)
    if is_sparse(matrix):
        mean += np.bincount(matrix.indices, matrix.data, width) / n_rows
    if width <= min(MAX_PRODUCT_SIZE, 2 * n_rows):
        scatter = _scatter(matrix, mean)
        for columns in held_out:
            kept, axes = np.delete(np.arange(width), columns), np.zeros((width, count), np.float32)
            axes[kept] = _leading(scatter[np.ix_(kept, kept)], count)[1]
            yield matrix @ axes
    elif n_rows <= MAX_PRODUCT_SIZE:
        gram = _gram(matrix)
        for columns in held_out:
            values, vectors = _leading(gram - _gram(matrix[:, columns]), count)
            yield vectors * np.sqrt(values.clip(min=0))
    else:
        for columns in held_out:
            kept = np.delete(np.arange(width), columns)
            yield _iterative_scores(matrix[:, kept], mean[kept], count)


def _scatter(matrix: Matrix, mean: np.ndarray) -> np.ndarray:
    scatter = np.zeros((len(mean), len(mean)))
    for span in spans(matrix.shape[0], BLOCK_ROWS):
        report_progress("Finding components", span.start / matrix.shape[0])
        block = matrix[span].toarray() - mean if is_sparse(matrix) else matrix[span]
        scatter += block.T @ block
    return scatter


def _gram(matrix: Matrix) -> np.ndarray:
    """Return the products of the centred rows."""
    if not is_sparse(matrix):
        return (matrix @ matrix.T).astype(np.float64)
    gram = (matrix.astype(np.float64) @ matrix.T).toarray()
    means = gram.mean(axis=0)
    return gram - means - means[:, None] + means.mean()


def _leading(products: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues, in descending order, and their eigenvectors as columns."""
    size = len(products)
    values, vectors = eigh(products, subset_by_index=(size - count, size - 1), check_finite=False)
    return values[::-1], vectors[:, ::-1]


def _iterative_scores(matrix: Matrix, mean: np.ndarray, count: int) -> np.ndarray:
    if is_sparse(matrix):
        return matrix @ sparse_principal_axes(matrix, mean, count)[1].T
    from sklearn.utils.extmath import randomized_svd

    vectors, values, _ = randomized_svd(matrix, count, random_state=0)
    return vectors * values
