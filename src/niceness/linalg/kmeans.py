"""k-means by scikit-learn, within this call's limit on threads."""

from typing import Any

import numpy as np

from niceness.base.threads import limit_openmp_threads


def kmeans(
    rows: np.ndarray,
    count: int,
    rounds: int,
    random_state: object,
    start: object = "k-means++",
    weights: np.ndarray | None = None,
) -> Any:
    """Return a `KMeans` of `count` clusters, fitted from one start in up to `rounds` iterations."""
    from sklearn.cluster import KMeans

    model = KMeans(count, init=start, n_init=1, max_iter=rounds, random_state=random_state)
    with limit_openmp_threads():
        return model.fit(rows, sample_weight=weights)
