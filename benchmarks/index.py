"""The index beside its peers, each at the least effort that measures the same recall."""

import json
import os
import sys
import tempfile
import time
from bisect import bisect_left
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import faiss
import numpy as np
from joblib import cpu_count
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from benchmarks.index_peers import Ours
from benchmarks.index_sets import SETS
from benchmarks.tokens import CACHE
from niceness.certifying.searcher import efforts_between
from niceness.engine.search import nearest_rows
from niceness.report.figures.canvas import COLORS, GREY, set_bytes_axis

# The queries that build our index, those that tune the peers, and those that are timed.
BUILDING, TUNING, MEASURING = slice(2000), slice(500), slice(2000, 4000)
MAIN, OTHER_GOALS = (10, 0.95), ((10, 0.99), (100, 0.95))  # each is k and a recall
FAST_FAMILIES = ("rabitqlib SymqgIndex", "LoRANN", "ScaNN")
DEFAULT, FAST = "niceness", "niceness, max_bytes"
AVX2 = "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt"


class Entry(NamedTuple):
    contender: object
    effort: int
    recalls: np.ndarray


def recalls_of(found, truth):
    return (np.asarray(found)[:, :, None] == truth[:, None]).any(axis=2).mean(axis=1)


def least_effort(contender, queries, truth, target, most_seconds=np.inf):
    """Return the least effort that meets the target, unless it would take over `most_seconds`."""

    def recalls(effort):
        return recalls_of(contender.searcher(effort, truth.shape[1], cpu_count())(queries), truth)

    high, start = 8, time.perf_counter()
    while recalls(high).mean() < target:
        if high == contender.max_effort or time.perf_counter() - start > most_seconds:
            return None
        high, start = min(contender.max_effort, 2 * high), time.perf_counter()
    efforts = range(1 if high == 8 else high // 2, high + 1)
    efforts = efforts if high <= 64 else efforts_between(efforts[0], high)
    effort = efforts[bisect_left(efforts, True, key=lambda e: recalls(e).mean() >= target)]
    return Entry(contender, effort, recalls(effort))


def batch(entry, k, queries, threads=1):
    return lambda: entry.contender.searcher(entry.effort, k, threads)(queries)


def singly(entry, k, queries):
    def run():
        search = entry.contender.searcher(entry.effort, k, 1)
        for at in range(len(queries)):
            search(queries[at : at + 1])

    return run


def tune_peers(data, truth, goals):
    """Return for each goal each family's fastest variant, the fastest first.

    The main goal also gets the smallest variant of all.
    """
    queries, best, smallest = data.queries[TUNING], {goal: {} for goal in goals}, (np.inf,)
    for variants in data.opened():
        for k, recall in goals if variants[0].family in FAST_FAMILIES else goals[:1]:
            for peer in variants:
                least = best[k, recall].get(peer.family, (np.inf,))[0]
                limit = 2 * least if peer.family in FAST_FAMILIES else np.inf
                if entry := least_effort(peer, queries, truth[TUNING, :k], recall, limit):
                    with threadpool_limits(1):
                        took = medians(3, run=batch(entry, k, queries))["run"]
                    if took < least:
                        best[k, recall][peer.family] = took, peer
                    if (k, recall) == MAIN and (peer.bytes, took) < smallest[:2]:
                        smallest = peer.bytes, took, peer
    peers = {
        goal: [peer for _, peer in sorted(found.values(), key=itemgetter(0))]
        for goal, found in best.items()
    }
    peers[MAIN] = list(dict.fromkeys([*peers[MAIN], smallest[-1]]))
    return peers


def race(contenders, queries, truth, goal):
    """Time each at the least effort that measures the recall. Return entries and times by name."""
    k, recall = goal
    found = (least_effort(each, queries, truth[:, :k], recall) for each in contenders)
    entries = {entry.contender.name: entry for entry in found if entry}
    with threadpool_limits(1):
        times = medians(7, **{name: batch(entry, k, queries) for name, entry in entries.items()})
    print(f"  k = {k}, recall {recall}")
    for name, (contender, effort, recalls) in entries.items():
        what = f"    {name}: {contender.bytes:,.0f} bytes, effort {effort}, {recalls.mean():.4f}"
        poor = f"{np.mean(recalls < 0.5):.2%} of queries below one half"
        show(what, f"{len(queries) / times[name]:,.0f} a second", poor)
    return entries, times


def build(data, name, goal=MAIN, max_bytes=None):
    built, start = [], time.perf_counter()
    settings = {"k": goal[0], "recall": goal[1], "metric": data.metric, "max_bytes": max_bytes}
    memory = common.peak_growth_gb(
        lambda: built.append(
            niceness.build_index(data.rows, queries=data.queries[BUILDING], **settings)
        )
    )
    ours, took = Ours(built[0], name), time.perf_counter() - start
    what = f"  {name}: certified at effort {built[0].effort} of {ours.max_effort} lists"
    show(what, f"built in {took:.0f} s and {memory:.2f} GB")
    return ours


def fastest_peer(entries, times):
    return entries[min((name for name in entries if name not in (DEFAULT, FAST)), key=times.get)]


def compare(data, goals):
    print(f"\n{data.title}")
    truth = nearest_rows(data.rows, data.queries[: MEASURING.stop], data.metric, 100)
    queries, peers = data.queries[MEASURING], tune_peers(data, truth, goals)
    default = build(data, DEFAULT)
    for goal in goals:
        k, target = goal[0], "1.2x, and 1x at a million" if goal == MAIN else ""
        try:
            ours = build(data, FAST, goal, peers[goal][0].bytes / 8)
        except niceness.TargetNotMet as failure:
            print(f"  In an eighth of the bytes of {peers[goal][0].name}, {failure}")
            continue
        contenders = [ours, *peers[goal]] + [default] * (goal == MAIN)
        entries, times = race(contenders, queries, truth[MEASURING], goal)
        peer = fastest_peer(entries, times)
        ratio = times[peer.contender.name] / times.get(FAST, np.inf)
        size = ours.bytes / peer.contender.bytes
        show(f"  against the fastest peer, with {size:.3f} of its bytes", f"{ratio:.2f}x", target)
        if goal == MAIN:
            with threadpool_limits(1):
                ones = {name: singly(entries[name], k, queries) for name in (FAST, DEFAULT)}
                ones = medians(5, peer=singly(peer, k, queries), **ones)
            for name in (FAST, DEFAULT):
                what = f"  one query at a time, {name}: {1e6 * ones[name] / len(queries):.0f} us"
                show(f"{what}, against that peer's", f"{ones[name] / ones['peer']:.2f}x", "1.2x")
            points = [
                (e.contender.family, e.contender.bytes, len(queries) / times[n])
                for n, e in entries.items()
            ]
            (CACHE / "indexes" / f"{data.title}.json").write_text(json.dumps(points))
            describe_default(data, entries, times)


def describe_default(data, entries, times):
    ours, queries = entries[DEFAULT], data.queries[MEASURING]
    others = (entry.contender for name, entry in entries.items() if name not in (DEFAULT, FAST))
    smallest = min(others, key=lambda peer: peer.bytes)
    size = ours.contender.bytes / smallest.bytes
    show("  the default's bytes, against the smallest peer", f"{size:.2f}x", "0.8x")
    show(
        "  its queries a second, against that peer", f"{times[smallest.name] / times[DEFAULT]:.2f}x"
    )
    pair = medians(5, one=batch(ours, 10, queries), two=batch(ours, 10, queries, 2))
    show("  two threads against one", f"{pair['one'] / pair['two']:.2f}x", "at least 1.7x")
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=AVX2),
    ):
        ours.contender.index.save(path := Path(folder) / "index")
        narrow = common.in_fresh_process(time_saved, path, queries)
    show("  with AVX2 alone", f"{len(queries) / narrow:,.0f} a second")
    filters(ours.contender.index, data.rows, queries[:500], data.metric, ours.recalls.mean())


def time_saved(path, queries):
    index = niceness.load(path)
    index.search(queries)
    return medians(5, search=lambda: index.search(queries, n_jobs=1))["search"]


def filters(index, X, queries, metric, unfiltered):
    """Show the recall among random rows, and among those furthest along one direction."""
    generator = np.random.default_rng(0)
    orders = {"random": generator.random(len(X)), "to one side": X @ X[0]}
    for share in (0.1, 0.01):
        for kind, values in orders.items():
            rows = np.flatnonzero(values > np.quantile(values, 1 - share))
            found, truth = (
                index.search(queries, allowed=rows)[0],
                nearest_rows(X[rows], queries, metric, 10),
            )
            change = recalls_of(found, rows[truth]).mean() - unfiltered
            show(f"  recall with {share:.0%} allowed, {kind}", f"{change:+.4f}", "at least -0.01")


def building():
    X, _, Q, _ = common.wordnet()

    def peer():
        index = faiss.index_factory(X.shape[1], "IVF1024,RaBitQfs4")
        index.train(X)
        index.add(X)

    niceness.build_index(X[:3000], metric="cosine")
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1):
        times = medians(
            2, ours=lambda: niceness.build_index(X, metric="cosine", queries=Q[BUILDING]), peer=peer
        )
    what = f"Building WordNet: {times['ours']:.1f} s, Faiss {times['peer']:.1f} s"
    show(what, f"{times['ours'] / times['peer']:.2f}x", "at most 1x")


def picture():
    """Draw speed against bytes, from the last run of each set."""
    titles, styles = ("WordNet", "MNIST", "A million"), {}
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles), sharex=True), titles, strict=True):
        points = json.loads((CACHE / "indexes" / f"{title}.json").read_text())
        for family, size, speed in sorted(points, key=lambda point: point[0] != DEFAULT):
            is_new, at = family not in styles, styles.setdefault(family, len(styles))
            color = COLORS[0] if family in (DEFAULT, FAST) else (*COLORS[1:], GREY)[at % 6]
            label = family if is_new else None
            axes.plot(size, speed, "os^DvP*X"[at], color=color, markersize=8, label=label)
        set_bytes_axis(axes)
        axes.set(title=title, xticks=[256, 1024, 4096], ylim=(0, 1.08 * axes.dataLim.y1))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("queries a second at recall 0.95, one thread")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "speed-and-bytes.png", dpi=110)


def main():
    common.describe_machine()
    goals = (MAIN,) if "--main-only" in sys.argv else (MAIN, *OTHER_GOALS)
    for name in [word for word in sys.argv[1:] if word[0] != "-"] or (*SETS, "building", "picture"):
        compare(SETS[name](), goals) if name in SETS else globals()[name]()


if __name__ == "__main__":
    main()
