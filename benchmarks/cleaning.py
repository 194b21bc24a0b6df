"""Planted near duplicates that `check` and SemHash remove, at the same cosine, and their times.

Run `python -m benchmarks.cleaning [SET ...]`. SemHash has its default index, USearch's HNSW.
"""

import sys
import time
import warnings

import numpy as np
from semhash import SemHash

import niceness
from benchmarks.common import describe_machine, labelled_set

SETS = ("mnist", "har", "isolet", "gassensor", "spambase", "banking77")
SEEDS, MAX_ROWS, PLANTED_SHARE = 5, 8000, 0.05
# The threshold is the cosine that this share of the rows reach with their nearest, up to the limit.
NATURAL_SHARE, MAX_THRESHOLD = 0.02, 0.99


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def threshold_for(X):
    points = unit(X)
    nearest = np.partition(points[:: len(X) // 500] @ points.T, -2, axis=1)[:, -2]
    return min(MAX_THRESHOLD, round(float(np.quantile(nearest, 1 - NATURAL_SHARE)), 3))


def planted(X, threshold, rng):
    """Shuffled rows, and the pairs among them of a row and its copy within the threshold."""
    sources = rng.choice(len(X), int(PLANTED_SHARE * len(X)), replace=False)
    points, noise = unit(X[sources]), rng.normal(size=(len(sources), X.shape[1]))
    across = unit(noise - points * (noise * points).sum(axis=1, keepdims=True))
    angles = np.arccos(threshold) * rng.uniform(0, 0.99, (len(sources), 1))
    lengths = np.linalg.norm(X[sources], axis=1, keepdims=True)
    copies = lengths * (np.cos(angles) * points + np.sin(angles) * across)
    order = rng.permutation(len(X) + len(sources))
    pairs = order.argsort()[np.array([sources, len(X) + np.arange(len(sources))])]
    return np.vstack([X, copies]).astype(np.float32)[order], pairs


def with_niceness(X, threshold):
    return niceness.check(X, metric="cosine", twin_threshold=threshold).rows["keep"]


def with_semhash(X, threshold):
    names = [str(row) for row in range(len(X))]
    selected = SemHash.from_embeddings(X, names, model=None).self_deduplicate(threshold).selected
    return np.isin(names, selected)


def measure(keep_of, X, threshold, pairs):
    """The planted pairs that lost a row, the other rows removed, and the wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    keep = keep_of(X, threshold)
    times = time.perf_counter() - wall, time.process_time() - cpu
    return np.sum(~keep[pairs].all(axis=0)), np.sum(~np.delete(keep, pairs.ravel())), *times


def main():
    describe_machine()
    warnings.simplefilter("ignore")
    print("Each cell has niceness, then SemHash, as means over the seeds.\n")
    print(
        "| | Rows | Cosine | Planted | Removed | Unplanted rows removed | Seconds | CPU seconds |"
    )
    print("| --- " * 8 + "|")
    for name in sys.argv[1:] or SETS:
        rows, results = labelled_set(name, MAX_ROWS)[0], []
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS]]
        threshold = threshold_for(rows := rows[rows.any(axis=1)])
        for seed in range(SEEDS):
            X, pairs = planted(rows, threshold, np.random.default_rng(seed))
            for contender in (with_niceness, with_semhash) if not seed else ():
                contender(X[:1500], threshold)  # to load the kernels
            results.append([measure(c, X, threshold, pairs) for c in (with_niceness, with_semhash)])
        means = zip(np.mean(results, axis=0).T, (1, 1, 2, 2), strict=True)
        cells = [f"{ours:,.{n}f}, {theirs:,.{n}f}" for (ours, theirs), n in means]
        print(
            "|",
            name,
            f"| {len(X):,} |",
            threshold,
            "|",
            pairs.shape[1],
            "|",
            " | ".join(cells),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
