"""The true recall of a default index under filters, growth and removal, for a target of 0.95."""

import warnings

import numpy as np
import pyarrow.parquet as pq

import niceness
from benchmarks import common
from benchmarks.common import show
from tests import zoo

SEEDS, QUERIES = range(3), 1000


def held_out(rows, rng):
    """Return the other rows, in their order, and random queries."""
    is_query = rng.permutation(len(rows)) < QUERIES
    return rows[~is_query], rows[is_query]


def filtered(X, Q, metric, is_allowed):
    found = niceness.build_index(X, metric=metric).search(Q, allowed=is_allowed)[0]
    return zoo.true_recall(X[is_allowed], Q, metric, is_allowed.cumsum()[found] - 1)


def grown(X, Q, metric, n_first):
    index = niceness.build_index(X[:n_first], metric=metric)
    for start in range(n_first, len(X), 100):
        index.add(X[start : start + 100])
    return zoo.true_recall(X, Q, metric, index.search(Q)[0])


def other_clusters(rng):
    rows, labels = zoo.clusters(rng, 22_000, 64, 200)
    Q = rows[20_000:][labels[20_000:] >= 100]
    return filtered(rows[:20_000], Q, "euclidean", labels[:20_000] < 100)


def a_small_cluster(rng):
    rows, labels = zoo.clusters(rng, 11_000, 32, 2, 6, [0.95, 0.05])
    return filtered(rows[QUERIES:], rows[:QUERIES], "cosine", labels[QUERIES:] == 1)


def a_range(rng):
    X, Q = held_out(np.load(common.DATA / "spambase.npz")["X"], rng)
    return filtered(X, Q, "euclidean", X[:, 56] <= 20)


def gas():
    return np.load(common.DATA / "gassensor.npz")["X"]


def banking():
    table = pq.read_table(common.DATA / "banking77_minilm.parquet")
    return np.stack(table["embedding"].to_numpy())


def removal(rng):
    X, Q = held_out(rng.permutation(banking())[: 5000 + QUERIES], rng)
    index = niceness.build_index(X, metric="cosine")
    index.remove(range(500, 5000))
    return zoo.true_recall(X[:500], Q, "cosine", index.search(Q)[0])


CASES = {
    "Half of 200 clusters, asked from the other half": other_clusters,
    "A far cluster of 5% of the rows, under cosine": a_small_cluster,
    "Spambase, a range of its widest column": a_range,
    "Gas in time order, from 3,000 rows": lambda r: grown(*held_out(gas(), r), "euclidean", 3000),
    "Gas shuffled, from 1,000": lambda r: grown(
        *held_out(r.permutation(gas()), r), "euclidean", 1000
    ),
    "Banking77 in file order, from 3,000": lambda r: grown(*held_out(banking(), r), "cosine", 3000),
    "Banking77, 90% of 5,000 rows removed": removal,
}

if __name__ == "__main__":
    common.describe_machine()
    warnings.simplefilter("ignore")
    for title, case in CASES.items():
        recalls = [case(np.random.default_rng(seed)) for seed in SEEDS]
        show(title, f"{min(recalls):.3f} to {max(recalls):.3f}", "at least 0.93")
