"""Principal component analysis: the thesis' Algorithm 1, centred."""

import numbers
from typing import Any

import numpy as np

from niceness.data.arguments import number_between, whole_number
from niceness.data.blocks import float_blocks
from niceness.data.columns import column_means
from niceness.reducers.base import Reducer, refuse_more_than


class Pca(Reducer):
    """Keep `n_components` directions or, for a fraction, the fewest that hold that much variance.

    With `center=False` the mean is kept, as dot products need.
    """

    def __init__(self, n_components: int | float = 2, center: bool = True) -> None:
        self.n_components = n_components
        self.center = center

    def _learn(self, vectors: np.ndarray) -> int:
        by_count = isinstance(self.n_components, numbers.Integral)
        if by_count:
            count = whole_number(self.n_components, "pca's dimension")
            refuse_more_than(min(vectors.shape), count, "pca", vectors)
        else:
            number_between(self.n_components, "pca's share of the variance", 0, 1)
        self.mean_ = column_means(vectors) if self.center else np.zeros(vectors.shape[1])
        shares, directions = principal_axes(vectors, self.mean_)
        if not by_count:
            count = components_for(self.n_components, shares)
        self.n_samples_ = vectors.shape[0]
        self.components_ = directions[:count].copy()
        self.explained_variance_ratio_ = shares[:count]
        return count

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return (block - self.mean_) @ self.components_.T


def components_for(share: float, shares: np.ndarray) -> int:
    return min(len(shares), int(np.searchsorted(shares.cumsum(), share)) + 1)


def is_pca(transformer: Any) -> bool:
    """Whether it is ours or scikit-learn's, and so an orthogonal projection."""
    theirs = type(transformer).__module__.startswith("sklearn.") and (
        type(transformer).__name__ in ("PCA", "IncrementalPCA")
    )
    return isinstance(transformer, Pca) or (theirs and not transformer.whiten)


def principal_axes(vectors: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each direction's share of the variance about `mean`, largest first, and the directions."""
    n_rows, width = vectors.shape
    # Squares of the raw values could overflow or vanish.
    size = max((vectors.max(axis=0) - mean).max(), (mean - vectors.min(axis=0)).max()) or 1.0
    if n_rows < width:
        _, roots, directions = np.linalg.svd((vectors - mean) / size, full_matrices=False)
        variances = roots**2
    else:
        scatter = np.zeros((width, width))
        for block in float_blocks(vectors):
            block -= mean
            block /= size
            scatter += block.T @ block
        values, columns = np.linalg.eigh(scatter)
        variances, directions = values[::-1].clip(min=0), columns.T[::-1]
    # A direction's sign is arbitrary; fixing it makes `binary` after `pca` repeatable.
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    shares = variances / variances.sum() if variances.any() else np.eye(1, len(variances))[0]
    return shares, directions * np.sign(largest)
