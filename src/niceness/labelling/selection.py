"""Choosing rows to label: typical ones first, and then diverse ones among the most uncertain.

That is diverse mini-batch active learning (Zhdanov, 2019): k-means of the rows with the least
margin, weighted by their uncertainty. A share of each batch goes to the rows that the labels reach
least over the graph, which is where a class with no label yet is likely to be.
"""

import math
import warnings

import numpy as np

from niceness.data.labels import Labels
from niceness.labelling.geometry import Geometry
from niceness.labelling.pooling import N_FOLDS, isolated, predict
from niceness.linalg.kmeans import kmeans

# For each row to choose, this many are clustered. The first batch clusters up to so many rows.
POOL_PER_ROW, MAX_FIRST_POOL = 10, 20_000
EXPLORING_SHARE = 0.1
KMEANS_ROUNDS, MAX_KMEANS_PLUS_PLUS = 20, 1000  # beyond that many clusters, its start is too slow
# With more rows times classes than this, fewer folds are held out: choosing needs no fine weights.
MAX_VALUES_FOR_ALL_FOLDS = 5e6


def choose_rows(geometry: Geometry, labels: Labels | None, count: int, seed: int) -> np.ndarray:
    """Return `count` distinct rows that have no label. There must be that many."""
    labelled = labels.rows if labels else np.zeros(0, int)
    generator = np.random.default_rng([seed, 2, len(labelled)])
    free = generator.permutation(np.setdiff1d(np.arange(geometry.n_rows), labelled))
    n_exploring = math.ceil(EXPLORING_SHARE * count) if count > 1 else 0
    n_first = count - n_exploring
    if labels is None or len(labels.names) < 2:
        pool, weights = free[: max(MAX_FIRST_POOL, 2 * count)], None
        if labels:  # the other classes lie away from the one that is known
            pool = pool[_reach(geometry, labelled)[pool].argsort()[: max(len(pool) // 2, count)]]
    else:
        n_values = geometry.n_rows * len(labels.names)
        n_folds = int(np.clip(N_FOLDS * MAX_VALUES_FOR_ALL_FOLDS // n_values, 1, N_FOLDS))
        margins = predict(geometry, labels, seed, n_folds).margins
        pool = free[margins[free].argsort(kind="stable")[: POOL_PER_ROW * n_first]]
        weights = np.square(1 - margins[pool]) + 1e-12
    chosen = _typical_rows(geometry.coordinates, pool, weights, n_first, seed)
    if not n_exploring:
        return chosen
    free, reach = free[~np.isin(free, chosen)], _reach(geometry, np.append(labelled, chosen))
    n_pooled = max(POOL_PER_ROW * n_exploring, min(isolated(reach)[free].sum(), MAX_FIRST_POOL))
    pool = free[reach[free].argsort(kind="stable")[:n_pooled]]
    return np.append(chosen, _typical_rows(geometry.coordinates, pool, None, n_exploring, seed))


def _reach(geometry: Geometry, rows: np.ndarray) -> np.ndarray:
    return geometry.spread(rows, np.ones((len(rows), 1), np.float32))[:, 0]


def _typical_rows(
    coordinates: np.ndarray, pool: np.ndarray, weights: np.ndarray | None, count: int, seed: int
) -> np.ndarray:
    """Return the row nearest to each centroid of the pool, heaviest cluster first.

    If duplicates leave too few clusters, the first rows of the pool make up the count.
    """
    if count == len(pool):
        return pool
    points, start = coordinates[pool], "k-means++" if count <= MAX_KMEANS_PLUS_PLUS else "random"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of duplicates
        model = kmeans(points, count, KMEANS_ROUNDS, seed, start, weights)
    offsets = points - model.cluster_centers_[model.labels_]
    masses = np.bincount(model.labels_, weights)[model.labels_]
    order = np.lexsort((np.vecdot(offsets, offsets), -masses))
    nearest = order[np.sort(np.unique(model.labels_[order], return_index=True)[1])]
    return np.append(pool[nearest], np.delete(pool, nearest))[:count]
