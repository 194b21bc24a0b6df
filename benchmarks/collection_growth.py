"""The parts of `benchmarks.collection` that need no peer: a collection while it is written to."""

import time

import numpy as np

from benchmarks.collection_data import recall_of, true_neighbours, unit_length
from benchmarks.collection_stores import Ours
from benchmarks.common import show
from niceness.collection.upkeep import SCANS_PER_UPKEEP

N_POINTS = 20
HELD_OUT_SHARE = 0.03
CHANGED_SHARE = 0.1
MAX_QUERIES = 1000
N_UPSERTS, ROUNDS = 1000, 10


def warm_up(store, queries, where=None):
    """Search until the kernels are compiled and the index is brought up to date."""
    for block in np.array_split(queries, 20):
        for query in block:
            store.search(query, where)
        store.wait()


def upserts(data, folder):
    """Time an upsert of a new row and a search, in a tenth of the rows and in all, in turns."""
    n_rows, stores = len(data.ids), {}
    for size in (n_rows // 10, n_rows):
        (own := folder / str(size)).mkdir()
        store = Ours(own)
        store.load(data.take(np.sort(np.random.default_rng(0).permutation(n_rows)[:size])))
        store.close()
        stores[size] = Ours(own)
        warm_up(stores[size], data.certifying)
    times, metadata = {size: [] for size in stores}, data.rows[3]
    for block in np.array_split(range(N_UPSERTS), ROUNDS):
        for size, store in stores.items():
            for i in block:
                start = time.perf_counter()
                store.docs.upsert([f"new {i}"], data.tuning[[i]], ["a new row"], [metadata[i]])
                store.search(data.timed[i], None)
                times[size].append(1000 * (time.perf_counter() - start))
    print("\nOne upsert and then a search: mean; median")
    for size, store in stores.items():
        show(f"  {size:,} rows", f"{np.mean(times[size]):.2f}; {np.median(times[size]):.2f} ms")
        store.close()
    few, many = times.values()
    ratios = "; ".join(f"{average(many) / average(few):.2f}x" for average in (np.mean, np.median))
    show("  at ten times the rows", ratios, "at most 2x; aim 1.2x")


def growth(data, folder):
    """Add the rows in topic order. After each step, update and delete some of those stored."""
    rng, topics, vectors = np.random.default_rng(0), data.columns["topic"], data.vectors.copy()
    order = rng.permutation(len(topics))
    held_out, arriving = np.split(order, [round(HELD_OUT_SHARE * len(order))])
    arriving = arriving[np.argsort(topics[arriving], kind="stable")]
    store, is_stored, recalls = Ours(folder), np.zeros(len(topics), bool), []

    def measure(what, queries):
        warm_up(store, data.tuning[: 2 * SCANS_PER_UPKEEP])
        found = [store.search(query, None)[0] for query in queries]
        recall = recall_of(found, true_neighbours(data.ids, vectors, is_stored, queries))
        certificate = store.docs.certificate  # only now, since reading it may test the index
        kind = "approximate" if certificate.n_queries else "exact"
        show(f"  {what}, {len(queries):,} queries", f"{recall:.3f}", kind)
        return recall

    print(f"\nRecall while growing in topic order, on {len(held_out):,} rows that are held out")
    for step in np.array_split(arriving, N_POINTS):
        store.load(data.take(step))
        is_stored[step] = True
        n_changed = round(CHANGED_SHARE * len(step))
        changed = rng.choice(np.flatnonzero(is_stored), n_changed, replace=False)
        updated, deleted = np.array_split(changed, 2)
        # An update moves a row halfway to another, which gives it other neighbours.
        others = rng.choice(np.flatnonzero(is_stored), len(updated))
        vectors[updated] = unit_length(vectors[updated] + vectors[others])
        store.docs.upsert([data.ids[row] for row in updated], vectors[updated])
        store.docs.delete([data.ids[row] for row in deleted])
        is_stored[deleted] = False
        assert len(store.docs) == is_stored.sum()
        asked = held_out[topics[held_out] <= topics[step[-1]]][:MAX_QUERIES]
        what = f"{len(store.docs):,} rows, topics up to {topics[step[-1]]}"
        recalls.append(measure(what, vectors[asked]))
    show(f"  the least of the {N_POINTS}", f"{min(recalls):.3f}", "at least 0.94")
    measure("real queries, before optimize", data.timed)
    store.docs.optimize(queries=data.certifying)
    recall = measure("real queries, after optimize with others", data.timed)
    show("  on real queries", f"{recall:.3f}", "at least 0.94")
    store.close()
