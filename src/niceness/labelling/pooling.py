"""Stacking the models by a logarithmic opinion pool, and each row's confidence."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from niceness.data.labels import Labels
from niceness.data.memory import require_memory
from niceness.labelling.geometry import Geometry
from niceness.labelling.models import Models

N_FOLDS, MAX_HELD_OUT_ROWS = 5, 1000  # in one fold
# With few labels the weights stay near these, by a Gaussian prior of this precision.
PRIOR_WEIGHTS, PRIOR_PRECISION = np.array([0.05, 0.4, 0.7, 0.15]), 10
# A row is isolated from the labelled rows if it has less than this share of the median reach.
MIN_REACH = 1e-3
# One label for each class may have been chosen, and not drawn at random.
MAX_UNSEEN_SHARE = 0.5


class Prediction(NamedTuple):
    codes: np.ndarray
    confidence: np.ndarray  # the probability that the code is right
    margins: np.ndarray  # by which its probability exceeds that of the next class
    is_isolated: np.ndarray


class _HeldOut(NamedTuple):
    """Labelled rows, as models without their fold saw them."""

    predictions: np.ndarray  # (n_rows, n_classes, n_models)
    codes: np.ndarray
    is_isolated: np.ndarray


def predict(geometry: Geometry, labels: Labels, seed: int) -> Prediction:
    n_classes, codes = len(labels.names), labels.codes[labels.rows]
    what = f"predicting {n_classes:,} classes for {geometry.n_rows:,} rows"
    require_memory(32 * geometry.n_rows * n_classes, what, "use fewer rows or classes")
    held = _held_out(geometry, labels, seed)
    weights = _fit_weights(held)
    models = Models(geometry, labels.rows, codes, n_classes)
    pairs = zip(weights.tolist(), models.predictions(slice(None)), strict=True)
    probabilities = softmax(sum(weight * prediction for weight, prediction in pairs), axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T.astype(float)
    # No model knows a class that has no label. Good and Turing's estimate gives the share of such
    # rows. They are likely to be isolated, and Laplace's rule says how often those are right.
    unseen = min((np.sum(np.bincount(codes) == 1) + 1) / (len(codes) + 2), MAX_UNSEEN_SHARE)
    is_right = (held.predictions @ weights).argmax(axis=1) == held.codes
    if_isolated = (is_right[held.is_isolated].sum() + 1) / (held.is_isolated.sum() + 2)
    is_isolated = isolated(models.reach)
    confidence = first * (1 - unseen)
    confidence[is_isolated] = confidence[is_isolated].clip(max=if_isolated)
    best = probabilities.argmax(axis=1)
    return Prediction(best, confidence, first - second, is_isolated)


def isolated(reach: np.ndarray) -> np.ndarray:
    return reach <= MIN_REACH * np.median(reach)


def _held_out(geometry: Geometry, labels: Labels, seed: int) -> _HeldOut:
    """Hold out stratified folds. A class with one label has nothing to be predicted from."""
    codes, n_classes = labels.codes[labels.rows], len(labels.names)
    generator, folds = np.random.default_rng([seed, 1]), np.empty(len(codes), int)
    folds[np.lexsort((generator.random(len(codes)), codes))] = np.arange(len(codes)) % N_FOLDS
    folds[np.bincount(codes)[codes] == 1] = -1
    parts = [(np.zeros((0, n_classes, len(PRIOR_WEIGHTS))), codes[:0], np.zeros(0, bool))]
    for fold in np.unique(folds[folds >= 0]):
        models = Models(geometry, labels.rows[folds != fold], codes[folds != fold], n_classes)
        rows = generator.permutation(labels.rows[folds == fold])[:MAX_HELD_OUT_ROWS]
        predictions = np.stack(list(models.predictions(rows)), axis=2)
        parts.append((predictions, labels.codes[rows], isolated(models.reach)[rows]))
    return _HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def _fit_weights(held: _HeldOut) -> np.ndarray:
    truth = np.arange(len(held.codes)), held.codes

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, offsets = log_softmax(held.predictions @ weights, axis=1), weights - PRIOR_WEIGHTS
        residuals = np.exp(logs)
        residuals[truth] -= 1
        gradient = np.tensordot(residuals, held.predictions, 2) + PRIOR_PRECISION * offsets
        return PRIOR_PRECISION * offsets @ offsets / 2 - logs[truth].sum(), gradient

    return minimize(loss, PRIOR_WEIGHTS, jac=True, bounds=[(0, None)] * len(PRIOR_WEIGHTS)).x
