"""Column means, standard deviations and z-scores, computed in blocks of rows."""

import numpy as np

from niceness.data.blocks import float_blocks, map_blocks
from niceness.data.sparse import Sparse, nonempty_columns

# A heuristic ratio of standard deviations. Pixels and embeddings stay far below it.
MIN_DOMINANT_RATIO = 10


def column_means(vectors: np.ndarray) -> np.ndarray:
    # Subtracting the first row keeps a large offset out of the sum, and a constant column exact.
    origin = vectors[0].astype(np.float64)
    return origin + sum((b - origin).sum(axis=0) for b in float_blocks(vectors)) / len(vectors)


def column_deviations(vectors: np.ndarray) -> np.ndarray:
    means = column_means(vectors)
    # Dividing by each column's range keeps the squares from overflowing.
    ranges = vectors.max(axis=0).astype(np.float64) - vectors.min(axis=0)
    ranges[ranges == 0] = 1
    squares = sum((((b - means) / ranges) ** 2).sum(axis=0) for b in float_blocks(vectors))
    return ranges * np.sqrt(squares / len(vectors))


def dominant_columns(deviations: np.ndarray) -> np.ndarray:
    """Return which columns vary so much more than the median one that their unit must differ."""
    if not deviations.any():
        return np.zeros(len(deviations), bool)
    median = np.quantile(deviations[deviations > 0], 0.5, method="lower")
    return deviations >= MIN_DOMINANT_RATIO * median


def standardize_columns(vectors: np.ndarray) -> np.ndarray:
    """Z-score each column; a constant one becomes zero."""
    means, deviations = column_means(vectors), column_deviations(vectors)
    deviations[deviations == 0] = 1
    return map_blocks(lambda block: (block - means) / deviations, vectors)


def scale_sparse_columns(vectors: Sparse) -> Sparse:
    """Scale each column to unit variance. Centring would make it dense, and moves no distance."""
    _, used = nonempty_columns(vectors)
    columns, n_rows = used.indices, used.shape[0]
    means = np.bincount(columns, used.data) / n_rows
    squares = np.bincount(columns, (used.data - means[columns]) ** 2)
    deviations = np.sqrt((squares + (n_rows - np.bincount(columns)) * means**2) / n_rows)
    scaled = vectors.astype(np.float64)
    scaled.data /= np.where(deviations > 1e-15 * np.abs(means), deviations, np.inf)[columns]
    return scaled
