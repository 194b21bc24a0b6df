"""Active learning with propagated labels, beside margin sampling and scikit-activeml.

python -m benchmarks.labelling [errors] [million] [coverage] [pl_curve] [--seeds N]
"""

import argparse
import time
import warnings
from functools import partial
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import spearmanr
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, MaxHerding, TypiClust
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

import niceness
from benchmarks import common
from benchmarks.common import pool_of, show
from benchmarks.tokens import token_embeddings

THESIS_SETS = ("mnist", "har", "isolet", "gassensor", "spambase")
SETS = (*THESIS_SETS, "banking77")
BATCH, N_ROUNDS = 100, 10
C_VALUES = (10, 100, 1000, 10_000)  # the peers get the best of these, by the error over all rows
PL_SHARE = 0.01  # PL-Conditional is read at the radius that this share of the pairs lie within


def logistic(c):
    return LogisticRegression(C=c, max_iter=300)


def logistic_error(X, y, rows, c):
    """The error over all rows, of which the labelled ones are right."""
    is_wrong = logistic(c).fit(X[rows], y[rows]).predict(X) != y
    is_wrong[rows] = False
    return is_wrong.mean()


def ours(name, n_rounds, seed):
    """Return the error, and the gap between confidence and accuracy, after each round."""
    X, y = pool_of(name)
    labels, errors, gaps = np.full(len(y), np.nan), [], []
    settings = {
        "graph": niceness.neighbor_graph(X, 10, n_jobs=1),
        "random_state": seed,
        "n_jobs": 1,
    }
    for _ in range(n_rounds):
        rows = niceness.rows_to_label(X, labels, BATCH, **settings)
        labels[rows] = y[rows]
        spread = niceness.propagate_labels(X, labels, **settings)
        errors.append(np.mean(spread.labels != y))
        excess = (spread.confidence - (spread.labels == y))[spread.propagated]
        bins = (10 * spread.confidence[spread.propagated]).astype(int)
        gaps.append(np.abs(np.bincount(bins, excess)).sum() / len(excess))
    return errors, gaps


def max_herding(X, count):
    """MaxHerding's choice by lazy greedy. scikit-activeml's own takes 13 minutes for each set."""
    kernel = rbf_kernel(normalize(X).astype(np.float32), gamma=1)
    covered, chosen = np.zeros(len(X), np.float32), []
    heap = sorted(zip(-kernel.sum(axis=1, dtype=float), range(len(X)), strict=True))
    while len(chosen) < count:
        row = heappop(heap)[1]
        if (loss := -(kernel[row] - covered).clip(min=0).sum(dtype=float)) <= heap[0][0]:
            chosen.append(row)
            np.maximum(covered, kernel[row], out=covered)
        else:
            heappush(heap, (loss, row))
    return chosen


def herded(X, count):
    few = X[:1000]
    theirs = MaxHerding(metric_dict={"gamma": 1}).query(few, np.full(1000, np.nan), batch_size=20)
    assert np.allclose(few[max_herding(few, 20)], few[theirs])
    return max_herding(X, count)


def badge(X, labels, c, rng, is_checked):
    """BADGE without forming the gradients. scikit-activeml's own takes a second for each row."""
    known = ~np.isnan(labels)
    model, free = logistic(c).fit(X[known], labels[known]), np.flatnonzero(~known)
    factors, points = model.predict_proba(X[free]), X[free]
    factors[np.arange(len(free)), factors.argmax(axis=1)] -= 1
    squares = np.vecdot(factors, factors) * np.vecdot(points, points)

    def distances_to(at):
        return (squares + squares[at] - 2 * (factors @ factors[at]) * (points @ points[at])).clip(0)

    chosen = [squares.argmax()]
    nearest = np.minimum(squares, distances_to(chosen[0]))
    if is_checked:
        theirs = Badge().query(
            X, labels, SklearnClassifier(logistic(c)), batch_size=2, return_utilities=True
        )
        assert np.nansum(np.abs(theirs[1][1, free] - nearest / nearest.sum())) < 1e-3
    while len(chosen) < BATCH:
        nearest[chosen] = 0
        chosen.append(rng.choice(len(free), p=nearest / nearest.sum()))
        nearest = np.minimum(nearest, distances_to(chosen[-1]))
    return free[chosen]


def peer(name, method, c, seed):
    """Return the error at 300 labels and at 1,000. Methods that use no labels need no rounds."""
    X, y = pool_of(name)
    labels, errors = np.full(len(y), np.nan), []
    order = np.random.default_rng(seed).permutation(len(y))
    order = herded(X, 1000) if method == "MaxHerding" else order
    ends = range(0, 1001, BATCH) if method in ("margin", "BADGE") else (0, 300, 1000)
    for done, end in pairwise(ends):
        known = ~np.isnan(labels)
        if method == "TypiClust":
            chooser = TypiClust(random_state=seed, cluster_algo_dict={"random_state": seed})
            rows = chooser.query(X, labels, batch_size=end - done)
        elif method == "margin" and done:
            top = np.sort(logistic(c).fit(X[known], y[known]).predict_proba(X))
            rows = np.where(known, np.inf, top[:, -1] - top[:, -2]).argsort()[:BATCH]
        elif method == "BADGE" and done:
            rows = badge(
                X, labels, c, np.random.default_rng([seed, done]), is_checked=done + seed == BATCH
            )
        else:
            rows = order[done:end]
        labels[rows] = y[rows]
        if end in (300, 1000):
            errors.append([logistic_error(X, y, ~np.isnan(labels), each) for each in C_VALUES])
    return errors


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def over_seeds(function, n_seeds):
    runs = Parallel(-1)(delayed(quietly)(function, seed) for seed in range(n_seeds))
    return np.mean(runs, axis=0)


def labels_needed(errors, wanted):
    return next((BATCH * (at + 1) for at, error in enumerate(errors) if error <= wanted), np.inf)


def errors(n_seeds, peers=("margin", "TypiClust", "MaxHerding", "BADGE")):
    print(f"\nError over all rows after 300 labels; after 1,000, as means of {n_seeds} seeds")
    needed, ratios, excesses = [], [], []
    for name in SETS:
        random = over_seeds(partial(peer, name, "random", None), n_seeds)
        c = C_VALUES[random[1].argmin()]
        curve, gaps = over_seeds(partial(ours, name, N_ROUNDS), n_seeds)
        found = {
            m: over_seeds(partial(peer, name, m, c), 1 if m == "MaxHerding" else n_seeds).min(
                axis=1
            )
            for m in peers
        }
        best, own = np.min(list(found.values()), axis=0), curve[[2, 9]]
        print(name, flush=True)
        for method, pair in ({"random": random.min(axis=1)} | found | {"ours": own}).items():
            show(f"  {method}", f"{pair[0]:.4f}; {pair[1]:.4f}")
        needed.append(labels_needed(curve, random[1].min()))
        show("  our labels to match 1,000 random ones", f"{needed[-1]}")
        show("  our expected calibration error", f"{gaps[2]:.3f}; {gaps[9]:.3f}")
        ratios += list(own / best)
        excesses += list(own - best)
    show("labels to match 1,000 random ones, median", f"{np.median(needed):g}", "400; aim 200")
    show("error against the best peer, mean", f"{np.mean(ratios):.2f}x", "0.8x; aim 0.6x")
    show("error above the best peer, at most", f"{max(excesses):+.4f}", "0.01")


def million(n_seeds):
    X, y = token_embeddings()
    niceness.rows_to_label(X[:30_000], np.where(np.arange(30_000) % 100, np.nan, y[:30_000]))
    start = time.perf_counter()
    graph = niceness.neighbor_graph(X)
    building = time.perf_counter() - start
    print(f"\nChoosing 100 of {len(X):,} rows of {len(np.unique(y))} classes")
    show("  neighbor_graph, by default", f"{building:.1f} s")
    for count in (0, 1000):
        labels, rows = np.full(len(y), np.nan), np.random.default_rng(0).permutation(len(y))[:count]
        labels[rows] = y[rows]
        took = common.seconds(partial(niceness.rows_to_label, X, labels, graph=graph))
        show(f"  given {count:,} labels", f"{took:.1f} s; {took / building:.2f}x", "under 1x")
    took = common.seconds(partial(niceness.propagate_labels, X, labels, graph=graph))
    show("  propagating 1,000 labels", f"{took:.1f} s")


def coverage(n_seeds):
    """Each seed draws the 60 labelled rows and the 300 checked ones anew, among 2,000."""

    def is_above(name, seed):
        X, y = (part[:2000] for part in pool_of(name))
        labels, rows = np.full(len(y), np.nan), np.random.default_rng(seed).permutation(len(y))[:60]
        labels[rows] = y[rows]
        spread = niceness.propagate_labels(X, labels, random_state=seed, n_jobs=1)
        low = spread.certify(y[spread.sample(300)])["accuracy"].low
        return low > np.mean((spread.labels == y)[spread.propagated])

    runs = Parallel(-1)(delayed(is_above)(SETS[seed % len(SETS)], seed) for seed in range(1000))
    print("\nCertified accuracy above the true one")
    for count in (200, len(runs)):
        show(
            f"  in the first {count:,} seeds",
            f"{sum(runs[:count])}",
            f"about {count // 20} at most",
        )


def pl_curve(n_seeds):
    print(
        "\nPL-Conditional among the nearest 1% of pairs; 1-NN error; our error at 100, 300 labels"
    )
    table = []
    for name in THESIS_SETS:
        X, y = pool_of(name)
        pairs = np.random.default_rng(0).integers(len(X), size=(2, 10**5))
        radius = np.quantile(np.linalg.norm(X[pairs[0]] - X[pairs[1]], axis=1), PL_SHARE)
        audit = niceness.audit(X, labels=y, radii=[radius])
        curve = over_seeds(partial(ours, name, 3), n_seeds)[0]
        nn_error = audit.original.scores["nn_error"].value
        table.append([audit.original.pl_conditional.value[0], nn_error, *curve[[0, 2]]])
        show(f"  {name}", "; ".join(f"{value:.3f}" for value in table[-1]))
    ranks = spearmanr(table).statistic
    for row, title in enumerate(("PL-Conditional", "1-NN error")):
        show(f"  Spearman's correlation of {title}", f"{ranks[row, 2]:.1f}; {ranks[row, 3]:.1f}")


def main():
    parts = {part.__name__: part for part in (errors, million, coverage, pl_curve)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    common.describe_machine()
    for part in arguments.parts or parts:
        parts[part](arguments.seeds)


if __name__ == "__main__":
    main()
