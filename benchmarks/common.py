"""Data, clocks and the floor."""

import multiprocessing
import os
import platform
import statistics
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
from joblib import cpu_count
from threadpoolctl import threadpool_limits

import niceness
from niceness.thesis.sets import load_splits

DATA = Path(os.environ.get("NICENESS_DATA", "../shared/data"))


def describe_machine():
    packages = ", ".join(f"{n} {version(n)}" for n in ("numpy", "numba", "scikit-learn"))
    print(
        f"{cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {packages}"
    )


def mnist(n_rows):
    with np.load(DATA / "mnist.npz") as data:
        return data["X_train"][:n_rows].astype(np.float32), data["y_train"][:n_rows]


def labelled_set(name, most=10_000):
    """Up to `most` training rows, their labels, the test rows and theirs."""
    if name == "banking77":
        table = pq.read_table(DATA / "banking77_minilm.parquet")
        X, is_train = np.stack(table["embedding"].to_numpy()), table["split"].to_numpy() == "train"
        y = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
        return X[is_train], y[is_train], X[~is_train], y[~is_train]
    if name == "pbmc":
        with h5py.File(DATA / "pbmc68k_reduced.h5ad") as file:
            X, y = file["X"][:], file["obs"]["bulk_labels"]
        return X[:500], y[:500], X[500:], y[500:]
    split = load_splits(name, DATA)[0]
    train, test = split.train[:most].astype(np.float32), split.test.astype(np.float32)
    return train, split.train_labels[:most], test, split.test_labels


@cache
def pool_of(name):
    """Up to 10,000 rows as up to 100 principal components, with a mean squared length of 1."""
    X, y = labelled_set(name)[:2]
    X = niceness.reducer(f"pca:{min(100, X.shape[1])}").fit_transform(X).astype(float)
    return X / np.sqrt(np.square(X).sum(axis=1).mean()), np.unique(y, return_inverse=True)[1]


def pca_50(X):
    return niceness.reducer("pca:50").fit_transform(X)


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(repeats, **contenders):
    """Contenders take turns, so that a noisy moment does not fall on one alone."""
    rounds = [{name: seconds(run) for name, run in contenders.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def bare_products(matrices, tile, queries=None):
    """The floor: float32 products over the upper triangle, or of `queries` against all rows."""

    def band(start):
        out = np.empty((tile, tile), np.float32)
        for X, rows in zip(matrices, lefts, strict=True):
            right = X[start : start + tile]
            for first in range(0, start + 1 if queries is None else len(rows), tile):
                left = rows[first : first + tile]
                np.matmul(left, right.T, out=out[: len(left), : len(right)])

    lefts = matrices if queries is None else [X[queries] for X in matrices]
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(band, range(0, len(matrices[0]), tile)[::-1]))


def floors(matrices, queries=None):
    """Contenders for `medians`; `best_floor` takes the fastest."""
    return {f"floor {t}": lambda t=t: bare_products(matrices, t, queries) for t in (512, 1024)}


def best_floor(times):
    return min(value for name, value in times.items() if name.startswith("floor"))


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_growth_gb(function, kinds=("RssAnon",)):
    """How far memory rises during a call; by default, mapped files aside. Linux only."""

    def resident():
        lines = Path("/proc/self/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(kinds)) * 1024

    before = peak = resident()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(function)
        while not call.done():
            peak = max(peak, resident())
            time.sleep(0.002)
        call.result()
    return (peak - before) / 1e9


def show(what, figure, target=""):
    print(f"{what:<68}{figure:>24}   {target}", flush=True)


def wordnet():
    """The documents, their ids, the queries in a random order, and each one's relevant id."""
    table = pq.read_table(DATA / "wordnet_minilm.parquet")
    rows = np.stack(table["embedding"].to_numpy()).astype(np.float32)
    is_query = table["split"].to_numpy() == "query"
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_query))
    ids, relevant = (table[name].to_numpy() for name in ("id", "relevant_id"))
    return rows[~is_query], ids[~is_query], rows[order], relevant[order]
