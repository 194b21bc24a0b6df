"""Labels made wrong on purpose."""

import numpy as np
from sklearn.metrics import pairwise_distances

KINDS, CLUMP = ("any class", "nearest class", "clumps"), 5


def noisy_labels(X, y, kind, rng, share=0.05):
    """A row's nearest class is that of its nearest row with another label."""
    noisy, count = y.copy(), y.max() + 1
    rows = rng.permutation(len(y))[: round(share * len(y) / (CLUMP if kind == "clumps" else 1))]
    others = (y[rows] + rng.integers(1, count, len(rows))) % count
    if kind == "any class":
        noisy[rows] = others
        return noisy
    for row, other, gaps in zip(rows, others, pairwise_distances(X[rows], X), strict=True):
        if kind == "clumps":
            noisy[np.where(y == y[row], gaps, np.inf).argsort()[:CLUMP]] = other
        else:
            noisy[row] = y[np.where(y == y[row], np.inf, gaps).argmin()]
    return noisy
