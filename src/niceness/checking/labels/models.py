"""Out-of-fold predictions of each row's class, made for a block of rows at a time.

The features come from distances to landmark rows, so that the models work under any metric. A
model's weights have shape (n_features + 1, n_outputs), with the intercepts last.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.special import log_softmax

from niceness.base.executor import ThreadExecutor
from niceness.base.threads import limit_openmp_threads
from niceness.checking.labels.candidates import Arrays, Predictor
from niceness.checking.labels.regression import N_FOLDS, group_folds
from niceness.data.blocks import bounded_sample
from niceness.engine.spaces.approximate import LandmarkMds
from niceness.inputs.dataset import Dataset

# These trade accuracy against time and memory.
N_LANDMARKS, N_COMPONENTS, MAX_ITERATIONS = 1024, 400, 50
MAX_TRAINING_ROWS, MAX_CLASSES = 15_000, 300
# For the kernel model, a row tends to share its fold with this many of its nearest neighbours.
FOLD_NEIGHBORS = 6
# The bandwidth is relative to the median distance, and the penalty to the mean squared feature.
KERNEL_BANDWIDTH, KERNEL_PENALTY = 0.5, 3e-3

RowFunction = Callable[[np.ndarray], np.ndarray]  # from row numbers to some values for each


def can_fit_models(labels: np.ndarray) -> bool:
    """Return whether the rows are enough for the folds, and the classes few enough to fit."""
    return labels.max() < MAX_CLASSES and len(labels) >= 4 * N_FOLDS


class FoldModels:
    """Logistic regression on landmark MDS, and ridge classification on a Laplacian kernel."""

    def __init__(self, dataset: Dataset, neighbors: np.ndarray, seed: int) -> None:
        assert dataset.labels
        labels = dataset.labels.codes
        self.labels, self.n_classes = labels, int(labels.max()) + 1
        self.mds = LandmarkMds(dataset.space, N_LANDMARKS, N_COMPONENTS, seed)
        self.kernel_folds = _neighborhood_folds(neighbors, seed)
        self.linear_folds = group_folds(dataset, seed)
        self.training = bounded_sample(np.arange(len(labels)), MAX_TRAINING_ROWS, seed + 1)
        between = self.mds.among
        self.median_key = float(np.median(between[between > 0])) if self.mds.axes.size else 1.0
        self.training_keys = self.mds.keys(self.training)

    def logistic_model(self, c_values: Sequence[float]) -> Predictor:
        """Return what gives log-probabilities for each of these values of scikit-learn's `C`."""
        coordinates = self.mds.coordinates(self.training_keys)
        # Rows get a mean squared norm of 1, so that `C` means the same for all data.
        scale = np.square(coordinates).sum(axis=1).mean() ** -0.5 if coordinates.size else 1
        features, labels = (coordinates * scale).astype(np.float32), self.labels[self.training]

        def fit(fold: int) -> np.ndarray:
            rows = self.linear_folds[self.training] != fold
            weights = fit_logistic(features[rows], labels[rows], self.n_classes, c_values)
            weights[:-1] *= scale
            return weights

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of early stopping, and of many classes
            fits = ThreadExecutor().map(fit, range(N_FOLDS), "Fitting linear models")
        models = [self._linear_model(weights) for weights in fits]

        def log_probs(span: slice) -> Arrays:
            logits = _out_of_fold(models, self.linear_folds, len(c_values) * self.n_classes, span)
            return [log_softmax(part, axis=1) for part in np.hsplit(logits, len(c_values))]

        return log_probs

    def kernel_model(self, sample_weights: np.ndarray) -> Callable[[slice], np.ndarray]:
        """Return what gives the weighted ridge regression of the one-hot labels."""
        features, labels = self._kernel_features(self.training), self.labels[self.training]
        roots, by_fold = np.sqrt(sample_weights[self.training]).astype(np.float32), []
        for fold in range(N_FOLDS):
            rows = np.flatnonzero(self.kernel_folds[self.training] == fold)
            weighted = np.column_stack([features[rows], np.ones(len(rows))]) * roots[rows, None]
            one_hot = csr_array(
                (roots[rows], (labels[rows], np.arange(len(rows)))), (self.n_classes, len(rows))
            )
            by_fold.append((weighted.T @ weighted, (one_hot @ weighted).T))
        models = [partial(self._kernel_scores, each) for each in _solve_without_each(by_fold)]
        return partial(_out_of_fold, models, self.kernel_folds, self.n_classes)

    def _linear_model(self, weights: np.ndarray) -> RowFunction:
        products = self.mds.linear_map(weights[:-1])
        return lambda rows: products(rows) + weights[-1]

    def _kernel_scores(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._kernel_features(rows) @ weights[:-1].astype(np.float32) + weights[-1]

    def _kernel_features(self, rows: np.ndarray) -> np.ndarray:
        has_all_keys = len(self.training) == len(self.labels)
        values = self.training_keys[rows] if has_all_keys else self.mds.keys(rows)
        np.sqrt(values, out=values)
        values *= np.float32(-1 / (KERNEL_BANDWIDTH * self.median_key**0.5))
        return np.exp(values, out=values)


def _out_of_fold(
    models: Sequence[RowFunction], folds: np.ndarray, n_outputs: int, span: slice
) -> np.ndarray:
    """Apply to each of these rows the model that was fitted without its fold."""
    scores = np.empty((len(folds[span]), n_outputs), np.float32)
    for fold, model in enumerate(models):
        members = np.flatnonzero(folds[span] == fold)
        scores[members] = model(span.start + members)
    return scores


def _solve_without_each(by_fold: list[tuple[np.ndarray, np.ndarray]]) -> Arrays:
    """Return the ridge weights without each fold, from every fold's `X.T @ X` and `X.T @ Y`."""
    xtx, xty = (np.sum(terms, axis=0) for terms in zip(*by_fold, strict=True))
    ridge = KERNEL_PENALTY * (np.trace(xtx) / len(xtx) + 1e-9) * np.eye(len(xtx))
    return [cho_solve(cho_factor(xtx - own[0] + ridge), xty - own[1]) for own in by_fold]


def _neighborhood_folds(neighbors: np.ndarray, seed: int) -> np.ndarray:
    """Return folds that keep close rows together, so that none confirms a shared wrong label."""
    priorities = np.random.default_rng([seed, 4]).permutation(len(neighbors))
    lowest = np.minimum(priorities, priorities[neighbors[:, :FOLD_NEIGHBORS]].min(axis=1))
    return np.minimum(lowest, lowest[neighbors[:, :2]].min(axis=1)) % N_FOLDS


def fit_logistic(
    features: np.ndarray, labels: np.ndarray, n_classes: int, c_values: Sequence[float]
) -> np.ndarray:
    """Return weights with an output for each value of `C` and each class."""
    from sklearn.linear_model import LogisticRegression

    weights = np.zeros((features.shape[1] + 1, len(c_values), n_classes))
    if features.size and np.ptp(labels):
        model = LogisticRegression(max_iter=MAX_ITERATIONS, warm_start=True)
        for position, c in enumerate(c_values):
            with limit_openmp_threads():
                model.set_params(C=c).fit(features, labels)
            # A class that the fold lacks is never predicted.
            weights[-1, position, np.setdiff1d(np.arange(n_classes), model.classes_)] = -30
            fitted = model.classes_[-len(model.coef_) :]  # two classes have one row of weights
            weights[:, position, fitted] = np.vstack([model.coef_.T, model.intercept_])
    return weights.reshape(len(weights), -1)
