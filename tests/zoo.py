"""Awkward but ordinary data. Each kind gives rows, and fresh queries from the same source."""

from functools import partial

import numpy as np


def clusters(rng, n_rows, width, count, separation=4, weights=None):
    """Return rows around `count` centres, and each row's cluster."""
    labels = rng.choice(count, n_rows, p=weights)
    rows = separation * rng.normal(size=(count, width))[labels] + rng.normal(size=(n_rows, width))
    return rows.astype(np.float32), labels


def _split(rows, n_queries):
    return rows[n_queries:], rows[:n_queries]


def _decaying(rng, n_rows, width):
    """Return rows whose variance falls from axis to axis, as that of embeddings does."""
    latent = min(width, 48)
    rows = rng.normal(size=(n_rows, latent)) / np.sqrt(1 + np.arange(latent))
    return np.float32(
        rows @ rng.normal(size=(latent, width)) + 0.3 * rng.normal(size=(n_rows, width))
    )


def plain(rng, n_rows, n_queries, width=24):
    return _split(_decaying(rng, n_rows + n_queries, width), n_queries)


def sorted_by_cluster(rng, n_rows, n_queries):
    rows, labels = clusters(rng, n_rows + n_queries, 16, 12, separation=2)
    return rows[n_queries:][labels[n_queries:].argsort(kind="stable")], rows[:n_queries]


def clustered(rng, n_rows, n_queries):
    return _split(clusters(rng, n_rows + n_queries, 16, 30, separation=30)[0], n_queries)


def repeated(rng, n_rows, n_queries):
    rows, queries = plain(rng, n_rows // 4, n_queries, 16)
    return np.repeat(rows, 4, axis=0), queries


def lopsided(rng, n_rows, n_queries):
    """One cluster has nearly all the rows, and the columns have very different units."""
    rows = clusters(rng, n_rows + n_queries, 12, 11, weights=[0.9, *[0.01] * 10])[0]
    return _split(rows * np.float32(3.0 ** -np.arange(12)), n_queries)


def heavy_tailed(rng, n_rows, n_queries):
    shape = (n_rows + n_queries, 16)
    return _split(
        np.float32(rng.normal(size=shape) * rng.lognormal(0, 1.5, (shape[0], 1))), n_queries
    )


def two_columns(rng, n_rows, n_queries):
    return _split(rng.normal(size=(n_rows + n_queries, 2)), n_queries)


# Each with the metric that suits it worst.
KINDS = {
    "embeddings": (partial(plain, width=64), "cosine"),
    "sorted": (sorted_by_cluster, "euclidean"),
    "clustered": (clustered, "euclidean"),
    "repeated": (repeated, "cosine"),
    "lopsided": (lopsided, "euclidean"),
    "heavy-tailed": (heavy_tailed, "dot"),
    "two columns": (two_columns, "euclidean"),
}


def true_recall(rows, queries, metric, found):
    """Return the mean recall by brute force, for as many results as were found. Ties are hits."""
    rows, queries = np.asarray(rows, float), np.asarray(queries, float)
    if metric == "cosine":
        rows, queries = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (rows, queries))
    if metric != "dot":
        rows, queries = rows - rows.mean(axis=0), queries - rows.mean(axis=0)
    keys = -2 * queries @ rows.T + (0 if metric == "dot" else np.square(rows).sum(axis=1))
    k = min(found.shape[1], len(rows))
    last = np.partition(keys, k - 1, axis=1)[:, [k - 1]]
    is_hit = (
        np.take_along_axis(keys, found[:, :k], 1)
        <= last + 1e-12 * np.abs(keys).max(axis=1)[:, None]
    )
    return float((is_hit & (found[:, :k] >= 0)).mean())
