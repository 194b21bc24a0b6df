"""Principal component analysis that chooses its own number of components."""

from typing import Self

import numpy as np

from niceness.base.types import ColumnLike, MatrixLike, RandomState
from niceness.components.run import choose_components, components_to_keep
from niceness.data.blocks import bounded_sample
from niceness.data.labels import Labels, check_labels
from niceness.reducers.base import Matrix, max_training_rows, training_sample
from niceness.reducers.pca import Pca

# A heuristic: many whole numbers are classes only if half of them have this many rows.
MIN_CLASS_ROWS = 5


class AutoPca(Pca):
    """Keep the number of components that `choose_components` gives.

    `fit` chooses by the labels if `y` holds classes, and otherwise by held-out columns. Afterwards
    `n_components_` is the number kept, and `choice_` is the `ComponentChoice`.
    """

    def __init__(
        self,
        max_components: int = 100,
        center: bool = True,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        normalize: bool = False,
    ) -> None:
        self.max_components, self.center, self.random_state = max_components, center, random_state
        self.n_jobs, self.normalize = n_jobs, normalize

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        vectors = self._validate(X, reset=True)
        self.choice_ = choose_components(
            self._prepare(training_sample(vectors)) if self.normalize else vectors,
            _classes(y, vectors, self.normalize),
            max_components=self.max_components,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        self.n_components_ = components_to_keep(self.choice_, self.center)
        return super().fit(X)

    def _size(self) -> float:
        return self.n_components_


def _classes(y: object, vectors: Matrix, is_sampled: bool) -> ColumnLike | None:
    """Return `y` for the rows that are used, or None unless it is one column of classes."""
    if y is None or (values := np.asarray(y)).shape[1:] not in ((), (1,)):
        return None
    labels = check_labels(values.ravel(), vectors.shape[0], "y", "X", takes_quantities=True)
    if labels.may_be_quantity and _is_quantity(labels):
        return None
    most = max_training_rows(vectors) if is_sampled else len(values)
    return bounded_sample(values.ravel(), most, seed=0)  # the rows of `training_sample`


def _is_quantity(labels: Labels) -> bool:
    """Return whether numbers look like a regression's target: fractions, or mostly rare values."""
    assert labels.numbers is not None
    counts = np.bincount(labels.codes[labels.rows])
    return bool((labels.numbers % 1).any() or np.median(counts) < MIN_CLASS_ROWS)
