"""Principal component analysis, of dense or sparse rows: the thesis' Algorithm 1, centred."""

import math
import numbers

import numpy as np

from niceness.base.arguments import number_between, refuse_more_than, whole_number
from niceness.data.column_stats import column_means
from niceness.data.memory import require_memory
from niceness.data.sparse import is_sparse, nonempty_columns, select_columns
from niceness.linalg.pca import components_for, principal_axes, with_fixed_signs
from niceness.linalg.sparse_pca import sparse_principal_axes
from niceness.reducers.base import Matrix, Reducer, training_sample

# A sparse matrix of no more cells than this is made dense, and gets the exact method.
MAX_DENSE_CELLS = 2**21


class Pca(Reducer):
    """Keep `n_components` directions or, for a fraction, the fewest that hold that much variance.

    With `center=False` the mean is kept, as angles and dot products need. A fraction is then of the
    squared norms, unless `centered_variance` asks for as many directions as centring would keep.
    """

    takes_sparse = True
    centered_variance = False  # older pickles lack it

    def __init__(
        self,
        n_components: float = 2,
        center: bool = True,
        n_jobs: int | None = None,
        normalize: bool = False,
        centered_variance: bool = False,
    ) -> None:
        super().__init__(n_jobs, normalize)
        self.n_components, self.center = n_components, center
        self.centered_variance = centered_variance

    def _fit(self, vectors: Matrix) -> int:
        self.n_samples_, size = vectors.shape[0], self._size()
        if isinstance(size, numbers.Integral):
            size = whole_number(size, "pca's dimension")
            refuse_more_than(min(vectors.shape), size, "pca", vectors)
        else:
            number_between(size, "pca's share of the variance", 0, 1)
            if self.centered_variance and not self.center:
                size = components_for(size, self._fit_axes(vectors, size, center=True)[0])
        shares, directions = self._fit_axes(vectors, size, self.center)
        count = int(size) if size >= 1 else components_for(size, shares)
        # A sparse matrix may use fewer columns than were asked for.
        self.components_ = np.pad(directions[:count], ((0, max(0, count - len(shares))), (0, 0)))
        self.explained_variance_ratio_ = shares[:count]
        return count

    def _size(self) -> float:
        return self.n_components

    def _fit_axes(self, vectors: Matrix, size: float, center: bool) -> tuple[np.ndarray, ...]:
        """Set `mean_` and `columns_`, and return the shares of the variance and the directions.

        For sparse input, the mean and the directions cover only the `columns_` that hold a value.
        """
        self.columns_ = None
        if self.normalize:
            vectors = self._prepare(training_sample(vectors))
        if is_sparse(vectors):
            self.columns_, matrix = nonempty_columns(training_sample(vectors).astype(np.float64))
            if math.prod(matrix.shape) > MAX_DENSE_CELLS and min(matrix.shape) > 2 * size + 1:
                self.mean_ = matrix.mean(axis=0) if center else np.zeros(matrix.shape[1])
                shares, directions = sparse_principal_axes(matrix, self.mean_, size)
                return shares, with_fixed_signs(directions)
            require_memory(24 * math.prod(matrix.shape), "so many components", "ask for fewer")
            vectors = matrix.toarray()
        self.mean_ = column_means(vectors) if center else np.zeros(vectors.shape[1])
        count = int(size) if size >= 1 else None
        return principal_axes(training_sample(vectors), self.mean_, count)

    def _transform(self, block: Matrix) -> np.ndarray:
        if is_sparse(block):
            block = block if self.columns_ is None else select_columns(block, self.columns_)
            return block @ self.components_.T - self.mean_ @ self.components_.T
        block = block if self.columns_ is None else block[:, self.columns_]
        return (block - self.mean_) @ self.components_.T


def is_pca(transformer: object) -> bool:
    """Return whether it is an orthogonal projection by our PCA or by scikit-learn's."""
    if isinstance(transformer, Pca):
        return not transformer.normalize
    module, name = type(transformer).__module__, type(transformer).__name__
    is_theirs = module.startswith("sklearn.") and name in ("PCA", "IncrementalPCA")
    return is_theirs and not getattr(transformer, "whiten", False)
