"""The whole audit with labels, k = 10: MNIST against its 50-dimensional PCA."""

import os
import tempfile
from unittest.mock import patch

from sklearn.manifold import trustworthiness

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from tests import reference


def compile_time():
    X, y = common.mnist(2000)
    Z, audit = common.pca_50(X), niceness.audit
    first, second = (common.seconds(lambda: audit(X, Z, labels=y)) for _ in range(2))
    return first - second


def memory():
    X, y = common.mnist(60_000)
    Z = common.pca_50(X)
    return common.peak_growth_gb(lambda: niceness.audit(X, Z, labels=y))


def disagreement():
    X, y = common.mnist(3000)
    Z = common.pca_50(X)
    result, D, E = niceness.audit(X, Z, labels=y), reference.distances(X), reference.distances(Z)
    rows = reference.neighbor_rows(D, E, 10)
    gaps = [abs(result.rows[name] - values).max() for name, values in rows.items()]
    gaps += [
        abs(result.reduced.scores[n].value - v) for n, v in reference.label_scores(E, y, 10).items()
    ]
    show("3,000 rows: neighbour and label scores, worst error", f"{max(gaps):.1e}", "1e-6")
    gaps = [abs(result.scores[n].value - v) for n, v in reference.distance_scores(D, E).items()]
    show("3,000 rows: distance scores, worst error", f"{max(gaps):.1e}", "1e-5")
    curves = [(result.shrunk(c), c) for c in result.factors]
    gap = max(abs(f1.value - reference.shrunk(D, E, c, f1.radius)).max() for f1, c in curves)
    show("3,000 rows: f1 at every factor and radius, worst error", f"{gap:.1e}")


def speed(n_rows, repeats, target, with_peer):
    X, y = common.mnist(n_rows)
    Z = common.pca_50(X)
    peer = {"peer": lambda: trustworthiness(X, Z, n_neighbors=10)} if with_peer else {}
    times = medians(
        repeats, ours=lambda: niceness.audit(X, Z, labels=y), **common.floors([X, Z]), **peer
    )
    ours, floor = times["ours"], common.best_floor(times)
    show(
        f"{n_rows:,} rows: audit {ours:.2f} s, floor {floor:.2f} s",
        f"{ours / floor:.2f}x floor",
        target,
    )
    if with_peer:
        what = f"{n_rows:,} rows: scikit-learn's trustworthiness {times['peer']:.2f} s"
        show(what, f"{times['peer'] / ours:.1f}x faster", "at least 4x")


def ties():
    X, y = common.mnist(10_000)
    times = medians(
        3, **{s: lambda s=s: niceness.audit(X, s, labels=y) for s in ("binary", "int8")}
    )
    what = f"10,000 rows: binary {times['binary']:.2f} s, int8 {times['int8']:.2f} s"
    show(what, f"{times['binary'] / times['int8']:.2f}x", "at most 5x")


if __name__ == "__main__":
    common.describe_machine()
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        show("Compiling, on the first run only", f"{common.in_fresh_process(compile_time):.1f} s")
    disagreement()
    speed(10_000, 5, "at most 2.2x", with_peer=True)
    ties()
    speed(60_000, 3, "at most 1.55x", with_peer=False)
    growth = common.in_fresh_process(memory)
    show("60,000 rows: memory beyond the inputs", f"{growth:.2f} GB", "at most 0.6 GB")
