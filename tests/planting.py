"""Faults put into a map on purpose."""

import numpy as np
from scipy.spatial.distance import cdist

LEAST_ROWS = 30


def _large(y):
    labels, counts = np.unique(y, return_counts=True)
    return labels[counts >= LEAST_ROWS]


def merge(X, Z, y, rng):
    """Slides one class onto another, with which it shares under 2% of its neighbours."""
    while True:
        a, b = rng.choice(_large(y), 2, replace=False).tolist()
        both = (y == a) | (y == b)
        if np.mean(y[both][cdist(X[both], X[both]).argsort()[:, 1:11]] != y[both, None]) < 0.02:
            break
    moved = Z.copy()
    moved[y == b] += np.median(Z[y == a], axis=0) - np.median(Z[y == b], axis=0)
    return moved, (a, b)


def split(Z, y, rng, by_line=False):
    """Carries half of a class beyond the map's edge."""
    label, direction = rng.choice(_large(y)).item(), rng.normal(size=Z.shape[1])
    rows, direction = np.flatnonzero(y == label), direction / np.linalg.norm(direction)
    values = Z[rows] @ direction if by_line else rng.random(len(rows))
    moved = Z.copy()
    moved[rows[values > np.median(values)]] += direction * np.ptp(Z, axis=0).max()
    return moved, label


def scatter(Z, rng, share=0.02):
    is_moved = rng.permutation(len(Z)) < share * len(Z)
    moved = Z.copy()
    moved[is_moved] = rng.uniform(Z.min(axis=0), Z.max(axis=0), (is_moved.sum(), Z.shape[1]))
    return moved, is_moved


def faithful(X, Z, rng, kind):
    """An original and a reduction that distorts it little."""
    if kind == 0:  # the map's own layout, turned into 30 noisy dimensions
        axes = np.linalg.qr(rng.normal(size=(30, Z.shape[1])))[0]
        return Z @ axes.T + rng.normal(0, 0.005 * Z.std(), (len(Z), 30)), Z
    if kind == 1:
        return Z, Z + rng.normal(0, 0.02 * Z.std(), Z.shape)
    return X, X[:, : rng.integers(X.shape[1] // 2, X.shape[1])]
