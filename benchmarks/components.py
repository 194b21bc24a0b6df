"""`choose_components`: planted ranks, real data, and the time against one PCA.

python -m benchmarks.components [--small] [ranks] [real] [speed]
"""

import sys
from functools import partial

import h5py
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

import niceness
from benchmarks import common
from benchmarks.common import show

RANKS = (3, 5, 8, 13, 21, 33, 50)
LARGEST = 100


def planted(rng, rank, noise):
    """Rows whose expectation has this rank. Their shape, strength, decay and clustering vary.

    The weakest component is 3 to 20 times as strong as the least that PCA can detect, and the
    strongest up to 30 times that again.
    """
    n_rows, width = rng.choice([800, 1500, 2500]), rng.choice([250, 500, 1000])
    hidden = rng.normal(size=(n_rows, rank))
    if rng.random() < 0.4:
        hidden = rng.normal(size=(3 * rank, rank))[rng.integers(3 * rank, size=n_rows)] + hidden / 2
    hidden = np.linalg.qr(hidden - hidden.mean(axis=0))[0] * n_rows**0.5
    decay = rng.choice([1, 3, 10, 30]) ** np.linspace(1, 0, rank)
    variances = decay * rng.uniform(3, 20) * (width / n_rows) ** 0.5
    signal = hidden * variances**0.5 @ np.linalg.qr(rng.normal(size=(width, rank)))[0].T
    if noise == "Gaussian":
        return signal + rng.normal(size=signal.shape)
    means = rng.lognormal(rng.uniform(1, 3), 0.3, width)
    counts = rng.poisson((means + signal * means**0.5).clip(0))
    return counts if noise == "Poisson" else np.log1p(counts)


def ranks(is_small):
    for seed, noise in enumerate(("Gaussian", "Poisson", "Poisson, log1p")):
        rng, trials = np.random.default_rng(10 + seed), np.repeat(RANKS, 1 if is_small else 6)
        chosen = [niceness.choose_components(planted(rng, r, noise)).n_components for r in trials]
        is_hit = np.abs(chosen - trials) <= 0.25 * trials
        what = f"Planted rank found within 25%, {noise}, {len(trials)} trials"
        show(what, f"{is_hit.mean():.0%}", "at least 90%")
        for place in np.flatnonzero(~is_hit):
            print(f"    rank {trials[place]}: chose {chosen[place]}", flush=True)


def real(is_small):
    with h5py.File(common.DATA / "pbmc68k_reduced.h5ad") as file:
        pbmc = file["X"][:], file["obs"]["bulk_labels"]
    for name, (X, y) in {"PBMC": pbmc, "MNIST": common.mnist(2000 if is_small else 60_000)}.items():
        labelled = niceness.choose_components(X, y)
        error = dict(zip(labelled.curve.radius, labelled.curve.value, strict=True))
        for how, choice in (("no labels", niceness.choose_components(X)), ("labels", labelled)):
            what = f"{name}, {how}: label error {error[choice.n_components]:.1%}"
            found = f"{choice.n_components} ({choice.low} to {choice.high})"
            show(f"{what}, against {error[50]:.1%} at 50", found)


def cells(n_rows, width):
    """Sparse log counts of 30 cell types, with about a tenth of the values above zero."""
    rng = np.random.default_rng(0)
    types = rng.integers(30, size=n_rows)
    rates = rng.lognormal(-3, 1.2, width) * rng.lognormal(0, 0.7, (30, width))
    blocks = [sparse.csr_array(rng.poisson(rates[part])) for part in np.array_split(types, 20)]
    return sparse.vstack(blocks, format="csr").astype(np.float32).log1p(), types


def speed(is_small):
    counts, types = cells(*((5000, 300) if is_small else (100_000, 2000)))
    niceness.choose_components(counts[:500], types[:500])  # loads the kernel
    for kind, X in (("Dense", counts.toarray()), ("Sparse", counts)):
        # scikit-learn has no randomized PCA of sparse rows.
        solvers = ["covariance_eigh", "arpack"] + ["randomized"] * (kind == "Dense")
        pca = {
            s: common.seconds(partial(PCA(LARGEST, svd_solver=s).fit_transform, X)) for s in solvers
        }
        fastest = min(pca, key=pca.get)
        for how, labels in (("no labels", None), ("labels", types)):
            ours = common.seconds(partial(niceness.choose_components, X, labels))
            what = f"{kind}, {how}: {ours:.1f} s, PCA by {fastest} {pca[fastest]:.1f} s"
            show(what, f"{ours / pca[fastest]:.1f}x", "at most 8x, aim 4x")


if __name__ == "__main__":
    common.describe_machine()
    parts = {part.__name__: part for part in (ranks, real, speed)}
    for name in [word for word in sys.argv[1:] if word in parts] or parts:
        parts[name]("--small" in sys.argv)
