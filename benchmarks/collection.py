"""The collection beside Chroma and LanceDB on WordNet, all at a recall@10 of 0.95.

python -m benchmarks.collection [PART ...] [--rows N]
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.collection_data import FILTERS, WordNet, recall_of
from benchmarks.collection_growth import growth, upserts, warm_up
from benchmarks.collection_stores import STORES, Chroma, LanceGraph, Ours, batches
from benchmarks.common import show
from niceness.collection.upkeep import MIN_INDEXED_ROWS

RECALL = 0.95
ROUNDS = 10
# Queries without a filter and with one, where a peer can take a tenth of a second.
N_TUNING, N_TIMED = {False: 400, True: 100}, {False: 500, True: 40}
N_SERVED = 1000
N_STARTS = 3
# One of LanceDB's indexes is enough in fresh processes, as the targets there are Chroma's.
SERVERS = (Ours.name, Chroma.name, LanceGraph.name)


class Contest:
    """The stores, each loaded and tuned when a part first needs it."""

    def __init__(self, data, folder):
        self.data, self.folders = data, {name: folder / str(i) for i, name in enumerate(STORES)}
        self.effort = cache(self.least_effort)

    @cached_property
    def load_seconds(self):
        """Load them all, taking turns with each batch. Imports and compiling are not timed."""
        with tempfile.TemporaryDirectory() as scratch:
            rehearsal = Ours(Path(scratch))
            rehearsal.load([column[:MIN_INDEXED_ROWS] for column in self.data.rows])
            rehearsal.close()
        for folder in self.folders.values():
            folder.mkdir()
        stores = {name: STORES[name](folder) for name, folder in self.folders.items()}
        took = dict.fromkeys(stores, 0.0)
        for batch, name in itertools.product(batches(self.data.rows), stores):
            took[name] += common.seconds(partial(stores[name].add, *batch))
        return {name: took[name] + common.seconds(stores[name].finish_loading) for name in stores}

    @cached_property
    def stores(self):
        stores = {name: STORES[name](self.folders[name]) for name in self.load_seconds}
        stores[Ours.name].docs.optimize(queries=self.data.certifying)
        return stores

    def least_effort(self, name, label):
        """Return the least effort whose recall on the tuning queries is enough, or the greatest."""
        store, where = self.stores[name], self.data.where(label)
        if not store.efforts:
            return None
        queries = self.data.tuning[: N_TUNING[bool(where)]]
        truth = self.data.truth(queries, where)

        def is_enough(effort):
            store.set_effort(effort)
            return recall_of(store.search_many(queries, where), truth) >= RECALL

        # Under a narrow filter the least is often enough, and greater efforts are slow to try.
        if where and is_enough(store.efforts[0]):
            return store.efforts[0]
        return store.efforts[
            bisect_left(store.efforts, True, hi=len(store.efforts) - 1, key=is_enough)
        ]

    def fresh_process(self, name, kernel_cache, filters=None):
        """Return the seconds until a new process answers, and its memory if `filters` is given."""
        folder, effort = self.folders[name], self.effort(name, "no filter")
        self.stores[name].set_effort(effort)
        (folder / "job.json").write_text(json.dumps({"effort": effort, "filters": filters}))
        np.save(folder / "queries.npy", self.data.timed[:N_SERVED])
        command = [sys.executable, "-m", "benchmarks.collection_stores", name, folder]
        environment = os.environ | {"NUMBA_CACHE_DIR": kernel_cache}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            answer = process.stdout.readline()
            took, rest = time.perf_counter() - start, process.stdout.read()
        assert process.returncode == 0 and json.loads(answer)
        return took, json.loads(rest) if filters else None


def show_ratio(figures, target):
    show("  ours against Chroma", f"{figures[Ours.name] / figures[Chroma.name]:.2f}x", target)


def loading(contest):
    print("\nLoading in batches of 1,000, until indexed and closed, with kernels compiled before")
    for name, took in contest.load_seconds.items():
        show(f"  {name}", f"{took:.1f} s")
    show_ratio(contest.load_seconds, "at most 0.5x; aim 0.2x")


def compare_searches(contest, label):
    """Time one query at a time, the stores taking turns, on queries that none was tuned on."""
    data, stores, where = contest.data, contest.stores, contest.data.where(label)
    queries = data.timed[: N_TIMED[bool(where)]]
    efforts = {name: contest.effort(name, label) for name in stores}
    times, found = ({name: [] for name in stores} for _ in range(2))
    for name, store in stores.items():
        store.set_effort(efforts[name])
        for query in data.tuning[: 2 if where else 50]:
            store.search(query, data.where(label))
        store.wait()
    for block, (name, store) in itertools.product(np.array_split(queries, ROUNDS), stores.items()):
        for query in block:
            asked, start = data.where(label), time.perf_counter()
            ids, documents = store.search(query, asked)
            times[name].append(1000 * (time.perf_counter() - start))
            assert documents == data.documents_of(ids)
            found[name].append(ids)

    print(f"\nOne query with its documents, {label}: {data.allowed(where).mean():.2%} of the rows")
    truth = data.truth(queries, where)
    for name in stores:
        setting = "".join(f", {knob} = {value}" for knob, value in (efforts[name] or {}).items())
        recall = f"recall {recall_of(found[name], truth):.3f} on {len(queries):,} queries"
        figure = f"{np.mean(times[name]):.2f}; {np.median(times[name]):.2f} ms"
        show(f"  {name}{setting}: mean; median", figure, recall)
    target = f"at most {0.5 if where else 0.33}x; aim 0.1x"
    for average in (np.mean, np.median):
        ours, *peers = (average(times[name]) for name in stores)
        what = f"  ours against the fastest peer, {average.__name__}"
        show(what, f"{ours / min(peers):.3f}x", target)


def queries(contest):
    warm_up(contest.stores[Ours.name], contest.data.certifying)
    compare_searches(contest, "no filter")


def filters(contest):
    warm_up(contest.stores[Ours.name], contest.data.certifying)
    for label in FILTERS:
        if "repeated" in label:
            warm_up(contest.stores[Ours.name], contest.data.tuning, contest.data.where(label))
        compare_searches(contest, label)


def first_answer(contest):
    times = {name: [] for name in SERVERS}
    for _, name in itertools.product(range(N_STARTS), times):
        with tempfile.TemporaryDirectory() as empty:
            times[name].append(contest.fresh_process(name, empty)[0])
    print("\nFrom starting Python to the first answer, with no compiled kernels: mean; median")
    for name, took in times.items():
        show(f"  {name}", f"{statistics.mean(took):.2f}; {statistics.median(took):.2f} s")
    show_ratio({name: statistics.median(t) for name, t in times.items()}, "at most 1x; aim 0.5x")


def memory(contest):
    print(f"\nMemory after {N_SERVED:,} searches and some filtered ones: anonymous; mapped files")
    asked, held = [contest.data.where(label) for label in FILTERS if "repeated" in label], {}
    with tempfile.TemporaryDirectory() as kernel_cache:
        # Ours runs twice. The first process compiles the kernels that the second finds.
        for label, name in [
            *zip(SERVERS, SERVERS, strict=True),
            ("ours, kernels cached", Ours.name),
        ]:
            sizes = contest.fresh_process(name, kernel_cache, asked)[1]
            held[label], mapped = sizes["RssAnon:"], sizes["RssFile:"] + sizes["RssShmem:"]
            show(f"  {label}", f"{held[label] / 1e6:.0f}; {mapped / 1e6:.0f} MB")
    show_ratio(held, "at most 0.5x")


CONTESTS = {part.__name__: part for part in (loading, queries, filters, first_answer, memory)}
OURS_ALONE = {part.__name__: part for part in (upserts, growth)}


def main():
    parts = [*CONTESTS, *OURS_ALONE]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--rows", type=int, help="use so many random rows, for a quick trial")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {', '.join(unknown)}; choose from {', '.join(parts)}")
    common.describe_machine()
    data = WordNet(arguments.rows)
    peers = ", ".join(f"{name} {version(name)}" for name in ("chromadb", "lancedb"))
    print(f"{len(data.vectors):,} rows of WordNet, cosine, {peers}")
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(data, Path(folder))
        for part in arguments.parts or parts:
            start = time.perf_counter()
            if part in CONTESTS:
                CONTESTS[part](contest)
            else:
                with tempfile.TemporaryDirectory() as scratch:
                    OURS_ALONE[part](data, Path(scratch))
            print(f"({part} took {time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
