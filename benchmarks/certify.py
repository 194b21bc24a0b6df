"""`tune` on real indexes, the cost of `certify`, and each store's recipe in that store."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import warnings
from bisect import bisect_left
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path

import faiss
import hnswlib
import numpy as np
import psycopg

import niceness
from benchmarks import common, scale
from benchmarks.common import medians, show
from tests import postgres

TUNED, TARGET = 4000, 0.95
# A graph is built many times faster if it fits in this memory.
SERVER = "-c maintenance_work_mem=2GB -c shared_buffers=2GB"


def tuned(name, search, given, queries):
    asking = partial(niceness.certify, search, queries=queries[TUNED:], **given)
    start = time.perf_counter()
    effort = niceness.tune(search, queries=queries[:TUNED], recall=TARGET, **given).effort
    seconds = time.perf_counter() - start

    @cache
    def recall(effort):
        return asking(effort=effort)["recall"].value

    efforts = range(effort // 2, int(1.25 * effort))
    least = efforts[bisect_left(efforts, True, key=lambda tried: recall(tried) >= TARGET)]
    show(
        f"{name}: effort {effort}, in {seconds:.0f} s",
        f"recall {recall(effort):.4f}",
        "at least 0.945",
    )
    show(
        f"  against the least for the other queries, {least}",
        f"{effort / least:.2f}x",
        "at most 1.35x",
    )


def tuning():
    X, _, queries, _ = common.wordnet()
    lists = faiss.index_factory(X.shape[1], "IVF1024,Flat", faiss.METRIC_INNER_PRODUCT)
    lists.train(X)
    lists.add(X)
    tuned("Faiss IVF1024,Flat", lists, {"vectors": X, "metric": "cosine"}, queries)
    graph = hnswlib.Index("cosine", X.shape[1])
    graph.init_index(len(X), M=16, ef_construction=200)
    graph.add_items(X)
    tuned("hnswlib, M = 16", graph, {"vectors": X}, queries)
    with postgres.server(SERVER) as url, psycopg.connect(url, autocommit=True) as connection:
        postgres.fill(connection, "items", X)
        connection.execute("CREATE INDEX ON items USING hnsw (v vector_cosine_ops)")
        tuned("pgvector HNSW", niceness.connect(url, "items"), {}, queries)


def own_time():
    X, _, queries, _ = common.wordnet()
    flat, queries = faiss.IndexFlatIP(X.shape[1]), queries[:TUNED]
    flat.add(X)
    nearest = flat.search(queries, 12)[1]
    found = nearest[:, [*range(9), 11]]  # with a miss in every answer, which costs a measurement
    times = medians(
        3,
        ours=lambda: niceness.certify(found, X, queries, metric="cosine"),
        flat=lambda: flat.search(queries, 10),
        floor=lambda: common.bare_products([X], 1024, np.arange(TUNED)),
    )
    what = "certify {ours:.2f} s, Faiss' flat index {flat:.2f} s, floor {floor:.2f} s"
    show(what.format(**times), f"{times['ours'] / times['flat']:.2f}x flat", "at most 2x")


def growth_of(path, url):
    X, queries = scale.mapped(path)
    if url:
        call = partial(niceness.certify, niceness.connect(url, "items"), queries=queries)
    else:
        call = partial(
            niceness.certify, lambda asked, k: np.tile(range(k), (len(asked), 1)), X, queries
        )
    warnings.simplefilter("ignore")
    return common.peak_growth_gb(call)


def memory():
    with tempfile.TemporaryDirectory() as folder:
        scale.write_clustered(path := Path(folder, "rows.npy"))
        growth = common.in_fresh_process(growth_of, path, None)
        show("1,000,000 rows on disk: memory beyond mapped files", f"{growth:.2f} GB", "under 1 GB")
        with postgres.server(SERVER) as url, psycopg.connect(url, autocommit=True) as connection:
            postgres.fill(connection, "items", scale.mapped(path)[0])
            connection.execute(
                "CREATE INDEX ON items USING ivfflat (v vector_l2_ops) WITH (lists = 400)"
            )
            growth = common.in_fresh_process(growth_of, path, url)
        show("  in pgvector", f"{growth:.2f} GB", "under 1 GB")


def recipes():
    X, _, test, _ = common.labelled_set("banking77")
    chosen, queries = np.split(np.random.default_rng(0).permutation(test), [2000])
    cases = [("pgvector", None), ("pgvector", 100), ("lancedb", None), ("lancedb", 100)]
    for store, rescore in [*cases, ("qdrant", None), ("faiss", None)]:
        plan = niceness.shrink(
            X, recall=TARGET, metric="cosine", queries=chosen, store=store, rescore=rescore
        )
        serving = postgres.server() if store == "pgvector" else nullcontext("")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), serving as url:
            plan.save("plan.npz")
            np.save("vectors.npy", X)
            np.save("queries.npy", queries)
            subprocess.run(
                [sys.executable, "-c", plan.recipe()],
                check=True,
                env=os.environ | {"DATABASE_URL": url},
            )
            there = niceness.certify(np.load("found.npy"), X, queries, metric="cosine")[
                "recall"
            ].value
        here = plan.certify(X, queries)["recall"].value
        what = f"{store}, rescore {rescore}: {plan.spec}, {plan.bytes_per_vector} B"
        show(what, f"{there:.4f} for {here:.4f}", "within 0.005")


if __name__ == "__main__":
    common.describe_machine()
    for benchmark in (tuning, own_time, memory, recipes):
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            benchmark()
