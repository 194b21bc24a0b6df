"""`check(batch=)` against scib-metrics, at a million cells, and on planted faults."""

import sys
import warnings
from collections import Counter

import anndata
import numpy as np
import pandas as pd
from joblib import cpu_count

import niceness
from benchmarks import common
from benchmarks.common import medians, seconds, show
from tests import integrations

SEEDS, RANKING_SEEDS, GAS_ROWS = 50, 5, 5000
SHARED_SCORES = {
    "ilisi": "ilisi_knn",
    "clisi": "clisi_knn",
    "bras": "bras",
    "graph_connectivity": "graph_connectivity",
    "kbet": "kbet_per_label",
}


def atlas(n_rows):
    """Three embeddings of 20 cell types in 10 batches, with 50 columns that fall off as PCA's."""
    scale, embeddings = np.arange(1, 51) ** -0.5, {}
    for name, effect in {"apart": 0.8, "partly": 0.3, "mixed": 0.05}.items():
        rng = np.random.default_rng(0)
        X, labels, batches = integrations.cells(rng, n_rows, 20, 10, 50, effect, separation=1)
        embeddings[name] = (X * scale).astype(np.float32)
    return embeddings, labels, batches


def exact_lists(X, k):
    """Each row and its `k - 1` nearest, in scib-metrics' form."""
    from scib_metrics.nearest_neighbors import NeighborsResults

    graph, own = niceness.neighbor_graph(X, k - 1, recall=1), np.arange(len(X))[:, None]
    return NeighborsResults(np.hstack([own, graph.indices]), np.hstack([0 * own, graph.distances]))


def peer_scores(embeddings, labels, batches, is_exact=False):
    """Run the `Benchmarker` on the same five scores, by default with its own neighbour search."""
    from scib_metrics.benchmark import BatchCorrection, Benchmarker, BioConservation

    obs = pd.DataFrame({"label": labels, "batch": batches}, index=map(str, range(len(labels))))
    peer = Benchmarker(
        anndata.AnnData(obs=obs.astype(str), obsm=embeddings),
        "batch",
        "label",
        list(embeddings),
        BioConservation(False, False, False, False, clisi_knn=True),
        BatchCorrection(pcr_comparison=False),
        next(iter(embeddings)),
        n_jobs=cpu_count(),
        progress_bar=False,
    )
    peer.prepare(exact_lists if is_exact else None)
    peer.benchmark()
    return peer.get_results(clean_names=False)


def peer_kbet(X, labels, batches):
    """The mean over the labels of scib-metrics' `kbet`, on each row's nearest rows of its label."""
    from scib_metrics import kbet

    rates = []
    for own in labels == np.unique(labels)[:, None]:
        k = np.clip(own.sum() // len(np.unique(batches[own])) // 4, 10, 70)
        rates.append(kbet(exact_lists(X[own], int(k) + 1), batches[own])[0])
    return np.mean(rates)


def agreement():
    pca, harmony, labels, batches = integrations.cell_lines(common.DATA)
    sets = {"cell lines": ({"pca": pca, "harmony": harmony}, labels, batches)}
    sets["synthetic"] = atlas(6000)
    for title, (embeddings, labels, batches) in sets.items():
        ours = niceness.check(embeddings, labels, batch=batches).to_frame()
        theirs = peer_scores(embeddings, labels, batches, is_exact=True)
        for name, peer_name in SHARED_SCORES.items():
            gap = (ours[name] - theirs[peer_name][list(embeddings)].astype(float)).abs().max()
            target = "other neighbours" if name == "kbet" else "0.002"
            show(f"{title}: largest difference in {name}", f"{gap:.5f}", target)
        gap = max(
            abs(peer_kbet(X, labels, batches) - ours["kbet"][n]) for n, X in embeddings.items()
        )
        show(f"{title}: the same for its kbet on our neighbours", f"{gap:.5f}", "0.002")


def speed(n_rows=100_000):
    peer_scores(*atlas(5000))  # compiles both
    embeddings, labels, batches = atlas(n_rows)

    def ours():
        return seconds(lambda: niceness.check(embeddings, labels, batch=batches))

    ours()
    before, peer, after = ours(), seconds(lambda: peer_scores(embeddings, labels, batches)), ours()
    figure = f"{(before + after) / 2:.1f} s, {peer:.0f} s: {(before + after) / 2 / peer:.3f}x"
    show(f"3 x {n_rows:,} cells, against the Benchmarker", figure, "0.2x; 0.05x")


def _million(n_rows):
    embeddings, labels, batches = atlas(n_rows)
    X = embeddings["partly"]
    embeddings.clear()
    niceness.check(X[::30], labels[::30], batch=batches[::30], exact=False)
    growth = []

    def check():
        growth.append(common.peak_growth_gb(lambda: niceness.check(X, labels, batch=batches)))

    times = medians(1, check=check, graph=lambda: niceness.neighbor_graph(X, 90))
    return times, growth[0] + X.nbytes / 1e9


def million(n_rows=1_000_000):
    times, memory = common.in_fresh_process(_million, n_rows)
    figure = (
        f"{times['check']:.0f} s, {times['graph']:.0f} s: {times['check'] / times['graph']:.2f}x"
    )
    show(f"{n_rows:,} cells, against the graph at k = 90", figure, "1.5x")
    show("  its memory, with the rows", f"{memory:.2f} GB", "4 GB")


def clean_mixes(rng):
    """Four fifths of Harmony's output, and some gas readings whose batches are shuffled."""
    _, X, labels, batches = integrations.cell_lines(common.DATA)
    rows = np.flatnonzero(rng.random(len(X)) < 0.8)
    yield "cell lines", X[rows], labels[rows], batches[rows]
    X, labels, batches = integrations.gas(common.DATA)
    rows = np.sort(rng.choice(len(X), GAS_ROWS, replace=False))
    batches = integrations.shuffled_within(rng, labels[rows], batches[rows])
    yield "gas", X[rows], labels[rows], batches


def planted(n_seeds=SEEDS):
    counts = Counter()
    for rng in map(np.random.default_rng, range(n_seeds)):
        for name, X, labels, batches in clean_mixes(rng):
            found = niceness.check(X, labels, batch=batches).findings
            counts[name, "clean mixes with a finding", "0"] += bool(found)
            moved, label, batch = integrations.left_apart(rng, X, labels, batches)
            table = niceness.check(moved, labels, batch=batches).by_batch
            named = {*zip(*(table[c][table["unmixed"]] for c in ("label", "batch")), strict=True)}
            counts[name, "batches left apart that are named", "90%"] += (label, str(batch)) in named
            # Of a label's two batches, neither is more apart than the other.
            is_pair = (table["label"] == label).sum() == 2
            others = [n for n in named if n[0] != label or not (is_pair or n[1] == str(batch))]
            counts[name, "  with another named too", ""] += bool(others)
            moved, pair = integrations.merged(rng, X, labels)
            found = niceness.check(moved, labels, batch=batches).findings
            is_named = [set(f.labels) for f in found if f.kind == "merged"] == [pair]
            counts[name, "merged labels that are named, and alone", "90%"] += is_named
    for (name, what, target), count in sorted(counts.items(), key=lambda item: item[0][0]):
        show(f"{name}: {what}", f"{count} of {n_seeds}", target)


def ranking(n_seeds=RANKING_SEEDS):
    pca, _, *columns = integrations.cell_lines(common.DATA)
    X, labels, batches = integrations.gas(common.DATA)
    outcomes = Counter()
    for rng in map(np.random.default_rng, range(n_seeds)):
        rows = np.sort(rng.choice(len(X), GAS_ROWS, replace=False))
        unmixed = [
            ("cell lines, PCA", pca, *columns),
            ("gas as it is", X[rows], labels[rows], batches[rows]),
        ]
        for name, source, own_labels, own_batches in [*unmixed, *clean_mixes(rng)]:
            copies = integrations.degraded_copies(rng, source, own_labels)
            checks = niceness.check(copies | {"source": source}, own_labels, batch=own_batches)
            for kind in copies:
                ranks = niceness.BatchComparison([checks[kind], checks["source"]]).ranks
                outcome = ("above", "tied with", "below")[
                    1 + np.sign(ranks[kind] - ranks["source"])
                ]
                outcomes["all copies" if outcome == "below" else f"{name}, {kind}", outcome] += 1
    for (what, outcome), count in outcomes.items():
        show(f"{what}: {outcome} the source", f"{count} of {outcomes.total()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    common.describe_machine()
    for part in sys.argv[1:] or ("agreement", "planted", "ranking", "million", "speed"):
        globals()[part]()
