"""`NeighborsTransformer`: the certified graph as a scikit-learn transformer."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from niceness.base.arguments import check_recall, one_of, whole_number
from niceness.base.call_context import call_context
from niceness.base.errors import InputError, warn
from niceness.base.serialising.pickles import PickledEstimator
from niceness.base.types import MatrixLike, Metric, RandomState
from niceness.data.blocks import row_spans
from niceness.data.sparse import Matrix, is_sparse
from niceness.data.tensors import tensors_to_numpy
from niceness.data.vectors import check_dense_or_sparse
from niceness.engine.spaces.metrics import PRECOMPUTED
from niceness.graphs.knn import DEFAULT_RECALL
from niceness.graphs.new_rows import nearest_known
from niceness.graphs.result import sparse_graph, to_scipy_distances
from niceness.graphs.run import build_graph
from niceness.inputs.options import check_options

MODES = ("distance", "connectivity")


class NeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, PickledEstimator
):
    """Turn rows into a sparse graph of their neighbours, like `KNeighborsTransformer`.

    `fit` builds the certified graph of its rows. `transform` returns that graph for the same rows,
    and searches exactly for any others. The result is a CSR matrix with a column for each fitted
    row and the nearest first. The arguments not listed are those of `neighbor_graph`.

    Parameters
    ----------
    n_neighbors : int
        With too few rows to fit on, it warns and takes them all.
    mode : "distance" or "connectivity"
        As in scikit-learn, a fitted row is its own first neighbour. So "distance" stores
        `n_neighbors + 1` distances in each row, zeros included, and "connectivity" stores
        `n_neighbors` ones.
    metric : str or callable
        Any but "dot" and "precomputed". Under "cosine", a distance is one minus the cosine.

    Attributes
    ----------
    graph_ : NeighborGraph
        The graph of the fitted rows, with its certificate.
    n_samples_fit_ : int
        The number of those rows. The transformer keeps them, without a copy where it can.

    Examples
    --------
    >>> transformer = NeighborsTransformer(n_neighbors=1).fit([[0], [1], [3], [7]])
    >>> transformer.transform([[6]]).toarray()
    array([[0., 0., 3., 1.]])
    """

    def __init__(
        self,
        n_neighbors: int = 15,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        metric: Metric = "euclidean",
        recall: float = DEFAULT_RECALL,
        confidence_level: float = 0.95,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.mode, self.metric = n_neighbors, mode, metric
        self.recall, self.confidence_level = recall, confidence_level
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Build the graph of these rows, and keep them for `transform`."""
        mode, recall = one_of(self.mode, "mode", MODES), check_recall(self.recall)
        wanted = whole_number(self.n_neighbors, "n_neighbors") + (mode == "distance")
        options = check_options(
            metric=self.metric,
            confidence_level=self.confidence_level,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        if options.metric in ("dot", PRECOMPUTED):
            raise InputError(
                f"NeighborsTransformer needs a distance between vectors, not {options.metric}; "
                "use cosine or euclidean, or call neighbor_graph"
            )
        vectors = self._validate(X, reset=True)
        if (n_rows := vectors.shape[0]) < wanted:
            warn(
                f"n_neighbors={self.n_neighbors} needs at least {wanted} rows, but X has {n_rows}, "
                "so every row is a neighbour"
            )
        n_entries = min(wanted, n_rows)
        options = replace(options, k=max(1, n_entries - 1))
        self.graph_, rows = build_graph(vectors, recall, options, "X")
        # These names are the keys of a pickle, so they cannot change.
        self._vectors, self._metric, self._mode = rows.vectors, rows.given_metric, mode
        self._metric_parameters = getattr(rows.space, "parameters", None)
        self._n_entries, self.n_samples_fit_, self._n_features_out = n_entries, n_rows, n_rows
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> csr_matrix:
        """Return the certified graph of these rows, of shape (n_rows, n_rows)."""
        return self._as_matrix(*self.fit(X).graph_.to_umap())

    def transform(self, X: MatrixLike) -> csr_matrix:
        """Return each row's neighbours among the fitted rows, of shape (n_rows, n_fitted_rows)."""
        check_is_fitted(self)
        with call_context(self.n_jobs):
            new = check_dense_or_sparse(self._validate(X, reset=False), "X")
            if _are_equal(new, self._vectors):
                return self._as_matrix(*self.graph_.to_umap())
            indices, distances = nearest_known(
                self._vectors, new, self._metric, self._metric_parameters, self._n_entries
            )
        return self._as_matrix(indices, to_scipy_distances(distances, self._metric))

    def _validate(self, X: MatrixLike, reset: bool) -> Matrix:
        least = 2 if reset else 1
        return validate_data(
            self, tensors_to_numpy(X), accept_sparse="csr", ensure_min_samples=least, reset=reset
        )

    def _as_matrix(self, indices: np.ndarray, distances: np.ndarray) -> csr_matrix:
        indices, distances = indices[:, : self._n_entries], distances[:, : self._n_entries]
        values = distances if self._mode == "distance" else np.ones(indices.shape)
        return csr_matrix(sparse_graph(indices, values, self.n_samples_fit_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _are_equal(first: Matrix, second: Matrix) -> bool:
    if first.shape != second.shape or is_sparse(first) != is_sparse(second):
        return False
    return not any((first[span] != second[span]).sum() for span in row_spans(first))
