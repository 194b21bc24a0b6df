"""Planted faults in real maps, false alarms on faithful ones, and what explaining costs."""

import sys
from collections import Counter

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import average_precision_score

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from tests import planting

SETS, ROWS, SEEDS = ("pbmc", "mnist", "har", "isolet", "banking77"), 2000, 20


def sets():
    for name in SETS:
        X, y, *_ = common.labelled_set(name)
        rows = np.flatnonzero(y < 20) if name == "banking77" else np.arange(len(X))
        rows = np.random.default_rng(0).permutation(rows)[:ROWS]
        X = PCA(50, random_state=0).fit_transform(X[rows])
        yield name, X, y[rows], TSNE(random_state=0).fit_transform(X)


def faults(X, Z, y):
    found = niceness.audit(X, Z, labels=y, explain=True).findings
    return {(f.kind, frozenset(f.labels)) for f in found if f.kind in ("merged", "split")}


def planted():
    for name, X, y, Z in sets():
        own, hits, precisions, alarms = faults(X, Z, y), Counter(), [], 0
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            merged, pair = planting.merge(X, Z, y, rng)
            hits["merged"] += ("merged", frozenset(pair)) in faults(X, merged, y)
            for how in ("at random", "by a line"):
                torn, label = planting.split(Z, y, rng, how == "by a line")
                hits[f"split {how}"] += ("split", frozenset([label])) in faults(X, torn, y)
            moved, is_moved = planting.scatter(Z, rng)
            precisions.append(
                average_precision_score(is_moved, niceness.audit(X, moved).rows["misplaced"])
            )
            alarms += len(faults(*planting.faithful(X, Z, rng, seed % 3), y))
        show(
            f"{name}: " + ", ".join(f"{n} {count}" for n, count in hits.items()),
            f"of {SEEDS}",
            "at least 90%",
        )
        show("  moved rows, mean average precision", f"{np.mean(precisions):.3f}", "at least 0.9")
        show(
            f"  on faithful maps; the t-SNE itself has {sorted(kind for kind, _ in own)}",
            str(alarms),
            "none",
        )


def cost():
    X, y = common.mnist(60_000)
    narrow = common.pca_50(X)
    niceness.audit(X[:4000], narrow[:4000, :2], labels=y[:4000])
    for original in (X, narrow):
        runs = {
            str(explain): lambda e=explain, o=original: niceness.audit(
                o, narrow[:, :2], labels=y, explain=e
            )
            for explain in (False, True)
        }
        times = medians(1, **runs)
        what = f"60,000 rows of {original.shape[1]} to 2: {times['False']:.0f} s unexplained"
        show(what, f"{times['True'] / times['False']:.2f}x", "at most 2x")


if __name__ == "__main__":
    common.describe_machine()
    for part in sys.argv[1:] or ("planted", "cost"):
        {"planted": planted, "cost": cost}[part]()
