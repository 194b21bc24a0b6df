"""How often a default index or plan misses its certificate, on fresh queries, by brute force."""

import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

import niceness
from benchmarks import common
from benchmarks.common import show
from tests import zoo

SEEDS, SIZES, RECALL, FRESH = 200, (50, 200, 1000, 5000), 0.95, 4000


@cache
def _wordnet():
    return common.wordnet()[0]


def from_wordnet(seed, n_rows):
    rows = _wordnet()[np.random.default_rng(seed).permutation(len(_wordnet()))[: n_rows + FRESH]]
    return rows[:n_rows], rows[n_rows:], "cosine"


def from_zoo(seed, n_rows):
    """Each seed takes the next kind of data."""
    make, metric = list(zoo.KINDS.values())[seed % len(zoo.KINDS)]
    return *make(np.random.default_rng(seed), n_rows, FRESH), metric


def index(X, Q, metric, seed):
    built = niceness.build_index(X, metric=metric, random_state=seed, n_jobs=1)
    return built.certificate, built.search(Q, n_jobs=1)[0]


def plan(X, Q, metric, seed):
    made = niceness.shrink(X, recall=RECALL, metric=metric, random_state=seed, n_jobs=1)
    return made.certificate, made.search(made.encode(X, n_jobs=1), Q, n_jobs=1)


def one_run(make, draw, n_rows, seed):
    """Return the true recall, the certified one, and whether the rows were stored exactly."""
    X, Q, metric = draw(seed, n_rows)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        certificate, found = make(X, Q, metric, seed)
        truth = zoo.true_recall(X, Q, metric, found)
    return truth, certificate["recall"].low, not certificate.n_queries


RUNS = {
    "index_zoo": (index, from_zoo),
    "plan_zoo": (plan, from_zoo),
    "index_wordnet": (index, from_wordnet),
}


def main(names):
    common.describe_machine()
    with ProcessPoolExecutor(cpu_count(), multiprocessing.get_context("spawn")) as pool:
        for name in names:
            for n_rows in SIZES:
                runs = pool.map(partial(one_run, *RUNS[name], n_rows), range(SEEDS))
                truths, lows, are_exact = np.array(list(runs)).T
                what = (
                    f"{name}, {n_rows:,} rows: {are_exact.sum():.0f} exact, recall "
                    f"{truths.mean():.3f}, least {truths.min():.3f}"
                )
                show(what, f"{(truths < lows).sum()} of {SEEDS} wrong", "at most 18")


if __name__ == "__main__":
    main(sys.argv[1:] or RUNS)
