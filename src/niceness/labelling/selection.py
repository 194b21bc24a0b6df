"""Choosing rows to label: typical ones first, and then diverse ones among the most uncertain.

That is diverse mini-batch active learning (Zhdanov, 2019): k-means of the rows with the least
margin, weighted by their uncertainty. A share of each batch goes to the rows that the labels reach
least over the graph, which is where a class with no label yet is likely to be.
"""

import math
import warnings

import numpy as np

from niceness.data.blocks import bounded_sample
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options
from niceness.labelling.geometry import Geometry
from niceness.labelling.pooling import isolated, predict
from niceness.linalg.kmeans import kmeans

POOL_PER_ROW = 10  # for each row to choose, this many are clustered
EXPLORING_SHARE = 0.1
KMEANS_ROUNDS, MAX_KMEANS_PLUS_PLUS = 20, 1000  # beyond that many clusters, its start is too slow
# The models see at most this many random rows that have a label, and as many that have none.
# Exploring always looks at every row, since a rare class could be missing from those.
MAX_MODELLED_ROWS = 25_000


def choose_rows(dataset: Dataset, count: int, options: Options) -> np.ndarray:
    """Return `count` distinct rows that have no label. There must be that many."""
    geometry, labels, seed = Geometry(dataset, options), dataset.labels, options.seed
    labelled = labels.rows if labels else np.zeros(0, int)
    generator = np.random.default_rng([seed, 2, len(labelled)])
    free = generator.permutation(np.setdiff1d(np.arange(geometry.n_rows), labelled))
    n_exploring = math.ceil(EXPLORING_SHARE * count) if count > 1 else 0
    n_first, pool, weights = count - n_exploring, free[:MAX_MODELLED_ROWS], None
    if labels and len(labels.names) > 1:
        margins = _margins(dataset, geometry, pool, options)
        least = margins.argsort(kind="stable")[: POOL_PER_ROW * n_first]
        pool, weights = pool[least], np.square(1 - margins[least]) + 1e-12
    elif labels:  # the other classes lie away from the one that is known
        pool = pool[_reach(geometry, labelled)[pool].argsort()[: max(len(pool) // 2, count)]]
    chosen = _typical_rows(geometry, pool, weights, n_first, seed)
    if not n_exploring:
        return chosen
    free, reach = free[~np.isin(free, chosen)], _reach(geometry, np.append(labelled, chosen))
    n_pooled = max(POOL_PER_ROW * n_exploring, min(isolated(reach)[free].sum(), MAX_MODELLED_ROWS))
    pool = free[reach[free].argsort(kind="stable")[:n_pooled]]
    return np.append(chosen, _typical_rows(geometry, pool, None, n_exploring, seed))


def _margins(
    dataset: Dataset, geometry: Geometry, pool: np.ndarray, options: Options
) -> np.ndarray:
    assert dataset.labels
    labelled, codes = dataset.labels.rows, dataset.labels.codes
    one_of_each = labelled[np.unique(codes[labelled], return_index=True)[1]]
    sampled = bounded_sample(labelled, MAX_MODELLED_ROWS, options.seed)
    if len(rows := np.unique(np.concatenate([pool, one_of_each, sampled]))) < dataset.n_rows:
        geometry = Geometry(dataset := dataset.subset(rows), options)
    assert dataset.labels
    return predict(geometry, dataset.labels, options.seed).margins[rows.searchsorted(pool)]


def _reach(geometry: Geometry, rows: np.ndarray) -> np.ndarray:
    return geometry.spread(rows, np.ones((len(rows), 1), np.float32))[:, 0]


def _typical_rows(
    geometry: Geometry, pool: np.ndarray, weights: np.ndarray | None, count: int, seed: int
) -> np.ndarray:
    """Return the row nearest to each centroid of the pool, heaviest cluster first.

    If duplicates leave too few clusters, the first rows of the pool make up the count.
    """
    if count == len(pool):
        return pool
    points = geometry.project(pool).astype(np.float32)
    start = "k-means++" if count <= MAX_KMEANS_PLUS_PLUS else "random"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of duplicates
        model = kmeans(points, count, KMEANS_ROUNDS, seed, start, weights)
    offsets = points - model.cluster_centers_[model.labels_]
    masses = np.bincount(model.labels_, weights)[model.labels_]
    order = np.lexsort((np.vecdot(offsets, offsets), -masses))
    nearest = order[np.sort(np.unique(model.labels_[order], return_index=True)[1])]
    return np.append(pool[nearest], np.delete(pool, nearest))[:count]
