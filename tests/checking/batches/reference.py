"""Slow float64 versions of the scores of batches, which share no code with the library."""

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import chisquare, entropy


def nearest(X, k):
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    lists = distances.argsort(axis=1)[:, :k]
    return lists, np.take_along_axis(distances, lists, 1)


def lisi(X, classes):
    k, indices = min(89, len(X) - 1), []
    for members, distances in zip(*nearest(X, k), strict=True):
        gaps = (distances - distances[0]) / np.ptp(distances)
        beta = brentq(lambda b, g=gaps: entropy(np.exp(-b * g)) - np.log((k + 1) // 3), 0, 1e6)
        weights = np.exp(-beta * gaps)
        indices.append(1 / np.square(np.bincount(classes[members], weights / weights.sum())).sum())
    return np.array(indices)


def kbet_p_values(X, batches):
    """The rows are those of one label."""
    _, batches, sizes = np.unique(batches, return_inverse=True, return_counts=True)
    k = min(70, max(10, int(sizes.mean() / 4)), len(X) - 1)
    lists = np.column_stack([np.arange(len(X)), nearest(X, k)[0]])
    counts = (batches[lists][..., None] == np.arange(len(sizes))).sum(axis=1)
    return chisquare(counts, (k + 1) * sizes / len(X), axis=1).pvalue


def bras(X, batches):
    distances, is_same = cdist(X, X, "cosine"), batches == batches[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        inside = (distances * is_same).sum(axis=1) / (is_same.sum(axis=1) - 1)
    outside = (distances * ~is_same).sum(axis=1) / (~is_same).sum(axis=1)
    silhouettes = (outside - inside) / np.maximum(inside, outside)
    return 1 - np.abs(np.where(is_same.sum(axis=1) > 1, silhouettes, 0))


def connectivity(X, labels):
    edges, shares = np.zeros((len(X), len(X))), []
    np.put_along_axis(edges, nearest(X, 14)[0], 1, 1)
    for own in labels == np.unique(labels)[:, None]:
        parts = connected_components(edges[own][:, own], connection="strong")[1]
        shares.append(np.bincount(parts).max() / own.sum())
    return np.mean(shares)


def conservation(X, labels, k):
    values, lists = [], nearest(X, k)[0]
    for label, size in zip(*np.unique(labels, return_counts=True), strict=True):
        if size >= 5:
            hits, chance = (
                labels[lists[labels == label, : size - 1]] == label,
                (size - 1) / (len(X) - 1),
            )
            values.append((hits.mean() - chance) / (1 - chance))
    return np.mean(values)


def overlaps(X, batches, k):
    """Each batch's mixing in one label, before it is divided by its value after shuffling."""
    sizes, lists = np.bincount(batches), nearest(X, k)[0]
    ends = [[] for _ in sizes]
    for row, members in enumerate(lists):
        for member in members[: sizes[batches[row]] - 1]:
            ends[batches[row]].append(batches[member])
            ends[batches[member]].append(batches[row])
    values = []
    for batch, found in enumerate(ends):
        wanted = np.delete(sizes, batch) / (len(X) - 1)
        reached = np.delete(np.bincount(found, minlength=len(sizes)), batch) / len(found)
        values.append(np.minimum(reached, wanted).sum() / wanted.sum())
    return np.array(values)


def variance_shares(X, labels, batches):
    def centres(codes):
        return np.array([X[codes == code].mean(axis=0) for code in codes])

    of_labels, total = centres(labels), X.var(axis=0).sum()
    of_batches = centres(labels * (batches.max() + 1) + batches) - of_labels
    return of_labels.var(axis=0).sum() / total, np.square(of_batches).sum(axis=1).mean() / total
