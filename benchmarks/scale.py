"""A million rows on disk, sparse rows, a Dask cluster, and how often intervals cover."""

import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from niceness.engine.search import nearest_rows

ROWS, WIDTH, ANCHORS = 1_000_000, 384, 2000


def write_clustered(path):
    """1,000 clusters, whose spread falls from one direction to the next as embeddings' does."""
    generator = np.random.default_rng(0)
    rotation = np.linalg.qr(generator.normal(size=(WIDTH, WIDTH)))[0]
    shape = (np.arange(1, WIDTH + 1)[:, None] ** -0.6 * rotation).astype(np.float32)
    centres = generator.standard_normal((1000, WIDTH), np.float32)
    rows = np.lib.format.open_memmap(path, "w+", np.float32, (ROWS + ANCHORS, WIDTH))
    for start in range(0, len(rows), 2000):
        noise = generator.standard_normal((2000, WIDTH), np.float32)
        rows[start : start + 2000] = (centres[generator.integers(1000, size=2000)] + noise) @ shape


def mapped(path):
    return np.split(np.load(path, mmap_mode="r"), [ROWS])


def sampled_audit(path):
    X, _ = mapped(path)
    Z, found = niceness.reducer("pca:64").fit_transform(X), {}

    def audit(n_rows, reduced):
        return lambda: found.update(niceness.audit(X[:n_rows], reduced, sample=ANCHORS).scores)

    audit(5000, Z[:5000])()
    some = 400_000
    times = medians(
        3, ours=audit(some, Z[:some]), **common.floors([X[:some], Z[:some]], np.arange(ANCHORS))
    )
    what = f"{some:,} rows: audit {times['ours']:.1f} s"
    show(what, f"{times['ours'] / common.best_floor(times):.2f}x floor", "at most 2.5x")
    times = medians(
        1,
        tenth=audit(ROWS // 10, Z[: ROWS // 10]),
        given=audit(ROWS, Z),
        spec=audit(ROWS, "pca:64"),
        **common.floors([X, Z], np.arange(ANCHORS)),
    )
    growth = common.peak_growth_gb(audit(ROWS, "pca:64"))
    floor, recall = common.best_floor(times), found["recall"]
    for name, what in (("given", "audit"), ("spec", "fit, reduce and audit")):
        what = f"1,000,000 rows: {what} {times[name]:.1f} s, floor {floor:.1f} s"
        show(what, f"{times[name] / floor:.2f}x floor", "at most 3x")
    show("  memory beyond the mapped files", f"{growth:.2f} GB", "at most 0.5 GB")
    reach = max(recall.value - recall.low, recall.high - recall.value)
    show(f"  recall {recall.value:.4f}, known to", f"{reach:.4f}", "at most 0.012")
    show(
        f"  against 100,000 rows in {times['tenth']:.1f} s",
        f"{times['given'] / times['tenth']:.1f}x",
        "at most 12x",
    )


def shrinking(path):
    (X, queries), found = mapped(path), {}

    def shrink():
        found["plan"] = niceness.shrink(X, recall=0.95, queries=queries)

    niceness.shrink(X[:3000], recall=0.8, queries=queries[:500], codecs="native")  # to compile
    growth = common.peak_growth_gb(lambda: found.update(seconds=common.seconds(shrink)))
    search = common.seconds(lambda: nearest_rows(X, queries, "euclidean", 10))
    what = f"shrink to {found['plan'].spec}: {found['seconds']:.0f} s, exact search {search:.1f} s"
    show(what, f"{found['seconds'] / search:.1f}x", "at most 6x")
    show("  memory beyond the mapped files", f"{growth:.2f} GB", "at most 2 GB")


def on_a_million_rows(benchmark):
    with tempfile.TemporaryDirectory() as folder:
        write_clustered(path := Path(folder, "rows.npy"))
        common.in_fresh_process(benchmark, path)


def anchors():
    on_a_million_rows(sampled_audit)


def codes():
    on_a_million_rows(shrinking)


def sparse_rows(metric, topical):
    """Rows take their 100 columns from anywhere or, if `topical`, mostly from one topic's 500."""
    generator, shape = np.random.default_rng(0), (20_000, 100)
    columns = generator.integers(100_000, size=shape)
    if topical:
        topics = generator.integers(200, size=(shape[0], 1))
        columns[:, :70] = 500 * topics + generator.integers(500, size=(shape[0], 70))
    values, starts = generator.uniform(size=columns.size), np.arange(0, columns.size + 1, 100)
    X = sparse.csr_array((values, columns.ravel(), starts), (shape[0], 100_000))
    X.sum_duplicates()
    Z = niceness.reducer("random:64").fit_transform(X)

    def peer():
        for rows in (X, Z):
            NearestNeighbors(n_neighbors=10, algorithm="brute", metric=metric).fit(
                rows
            ).kneighbors()

    niceness.audit(X[:2000], Z[:2000], metric=metric)
    growth = common.peak_growth_gb(lambda: niceness.audit(X, "pca:64", metric=metric))
    times = medians(1, ours=lambda: niceness.audit(X, Z, metric=metric), peer=peer)
    kind = "topical" if topical else "random"
    what = f"Sparse, {metric}, {kind}: {times['ours']:.1f} s, scikit-learn {times['peer']:.1f} s"
    show(what, f"{times['ours'] / times['peer']:.2f}x", "at most 1x")
    show("  memory, with a PCA", f"{growth:.2f} GB", "at most 1 GB")


def sparse_sets():
    for metric, topical in (("euclidean", False), ("cosine", False), ("cosine", True)):
        common.in_fresh_process(sparse_rows, metric, topical)


def cluster():
    from distributed import Client

    X, y = common.mnist(20_000)
    Z, found = common.pca_50(X), {}
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        niceness.audit(X[:5000], Z[:5000], labels=y[:5000], client=client)
        # Starting workers sets OMP_NUM_THREADS=1 here too, which would slow the local audit.
        audit = partial(niceness.audit, X, Z, labels=y, n_jobs=2)
        times = medians(
            5,
            dask=lambda: found.update(dask=audit(client=client).scores),
            local=lambda: found.update(local=audit().scores),
        )
    what = f"20,000 rows: two Dask workers {times['dask']:.1f} s, local {times['local']:.1f} s"
    show(what, f"{times['dask'] / times['local']:.2f}x", "at most 1.3x")
    gap = max(
        abs(score.value - found["local"][name].value) for name, score in found["dask"].items()
    )
    show("  largest difference in a score", f"{gap:.1e}")


def coverage(seeds=200, sample=500):
    X, y = common.mnist(60_000)
    Z, covered, widths = common.pca_50(X), defaultdict(int), defaultdict(float)

    def scores(**arguments):
        result = niceness.audit(X, Z, labels=y, **arguments)
        sides = {"": result, "original.": result.original, "reduced.": result.reduced}
        return {
            side + name: score
            for side, part in sides.items()
            for name, score in part.scores.items()
        }

    exact, larger = scores(), scores(sample=ANCHORS)
    for seed in range(seeds):
        for name, score in scores(sample=sample, random_state=seed).items():
            covered[name] += score.low * (1 - 1e-5) <= exact[name].value <= score.high
            widths[name] += (score.high - score.low) / seeds
    print(
        f"\n| Score | Exact | Covered, of {seeds} | Width, {sample} anchors | Width, {ANCHORS:,} |"
    )
    for name, count in covered.items():
        width = larger[name].high - larger[name].low
        print(
            f"| `{name}` | {exact[name].value:.4g} | {count} | {widths[name]:.4f} | {width:.4f} |"
        )


if __name__ == "__main__":
    common.describe_machine()
    for benchmark in (anchors, codes, sparse_sets, cluster, coverage):
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            benchmark()
