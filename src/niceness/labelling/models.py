"""Four predictions of every row's class from some labelled rows, on the scale of log-probabilities.

They are a logistic regression, the same smoothed over the graph, label spreading, and ridge
regression with a Gaussian kernel.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve
from scipy.special import softmax

from niceness.base.threads import using_threads
from niceness.checking.labels.models import MAX_TRAINING_ROWS, fit_logistic
from niceness.data.blocks import fill_rows
from niceness.labelling.geometry import Geometry

INVERSE_PENALTY = 100  # scikit-learn's `C`
MAX_KERNEL_ROWS, KERNEL_DECAY, KERNEL_PENALTY, KERNEL_SCALE = 2000, 0.75, 0.01, 8
# These are added to probabilities, so that no model alone can rule out a class.
LINEAR_FLOOR, GRAPH_FLOOR = 1e-5, 1e-3


class Models:
    """The models of these labelled `rows`. `reach` is how much of their labels spread to a row."""

    def __init__(
        self, geometry: Geometry, rows: np.ndarray, codes: np.ndarray, n_classes: int
    ) -> None:
        self.geometry, self.rows, self.codes = geometry, rows, codes
        self.one_hot = np.zeros((len(rows), n_classes), np.float32)
        self.one_hot[np.arange(len(rows)), codes] = 1
        self.spread = geometry.spread(rows, self.one_hot)
        self.reach = self.spread.sum(axis=1)

    def predictions(self, wanted: np.ndarray | slice) -> Iterator[np.ndarray]:
        """Yield each model's matrix of the wanted rows by the classes."""
        probabilities = self._logistic()
        yield np.log(probabilities[wanted] + LINEAR_FLOOR)
        probabilities[self.rows] = self.one_hot
        yield np.log(self.geometry.smooth(probabilities)[wanted] + GRAPH_FLOOR)
        del probabilities
        yield np.log(self.spread[wanted] / self.reach[wanted, None].clip(min=1e-30) + GRAPH_FLOOR)
        yield self._kernel_ridge(self.geometry.coordinates[wanted])

    def _training(self, most: int) -> np.ndarray:
        """Return the places of at most that many rows, of each class in proportion to its size."""
        order = np.random.default_rng(0).permutation(len(self.rows))
        order = order[self.codes[order].argsort(kind="stable")]
        codes, sizes = self.codes[order], np.bincount(self.codes)
        ranks = np.arange(len(order)) - codes.searchsorted(codes)
        return order[(ranks / sizes[codes]).argsort(kind="stable")[:most]]

    def _logistic(self) -> np.ndarray:
        coordinates, at = self.geometry.coordinates, self._training(MAX_TRAINING_ROWS)
        with warnings.catch_warnings(), using_threads(1):  # more only contend, on so few rows
            warnings.simplefilter("ignore", UserWarning)  # of early stopping, and of many classes
            weights = fit_logistic(
                coordinates[self.rows[at]], self.codes[at], self.one_hot.shape[1], [INVERSE_PENALTY]
            ).astype(np.float32)
        return softmax(coordinates @ weights[:-1] + weights[-1], axis=1)

    def _kernel_ridge(self, points: np.ndarray) -> np.ndarray:
        at = self._training(MAX_KERNEL_ROWS)
        centers, targets = self.geometry.coordinates[self.rows[at]], self.one_hot[at]
        gram = _gaussian(centers.astype(float), centers.astype(float))
        gram += KERNEL_PENALTY * np.eye(len(at))
        mean = targets.mean(axis=0)
        weights = solve(gram, targets - mean, assume_a="pos").astype(np.float32)

        def predict(span: slice) -> np.ndarray:
            return KERNEL_SCALE * (_gaussian(points[span], centers) @ weights + mean)

        out = np.empty((len(points), len(mean)), np.float32)
        return fill_rows(out, predict, 1024, "Predicting the labels")


def _gaussian(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    values = points @ (2 * centers.T)
    values -= np.vecdot(points, points)[:, None]
    values -= np.vecdot(centers, centers)
    values *= KERNEL_DECAY
    return np.exp(values.clip(-60, 0, out=values), out=values)
