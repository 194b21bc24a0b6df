"""`shrink` at recall@10 of 0.95: sizes against Faiss, and the native codec's speed."""

import tempfile
from pathlib import Path

import faiss
import numpy as np

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from niceness.codecs.faiss_index import train_quietly

SETS = {"banking77": ("cosine", 76), "mnist": ("euclidean", 108), "har": ("euclidean", 90)}
WORDNET_QUERIES = 4000
N_QUERIES = 2000
FAMILIES = ("native", "faiss", "portable")


def workload(name):
    X, _, test, _ = common.labelled_set(name)
    queries = test[np.random.default_rng(0).permutation(len(test))[:N_QUERIES]]
    return X, {"queries": queries, "metric": SETS[name][0], "recall": 0.95}


def sizes(name):
    X, arguments = workload(name)
    native, peer, portable = (niceness.shrink(X, codecs=family, **arguments) for family in FAMILIES)
    with tempfile.TemporaryDirectory() as folder:
        native.save(path := Path(folder, "plan.npz"))
        what = f"{name}: native, in a plan of {path.stat().st_size / 1e6:.2f} MB"
    show(what, f"{native.bytes_per_vector} bytes", f"at most {SETS[name][1]}")
    for plan, target in ((peer, "at least 1.35x"), (portable, "")):
        ratio = plan.bytes_per_vector / native.bytes_per_vector
        show(f"  {plan.spec}, {plan.bytes_per_vector} bytes", f"{ratio:.2f}x native", target)
    return native


def wordnet():
    X, ids, queries, relevant = common.wordnet()
    arguments = {"queries": queries[:WORDNET_QUERIES], "metric": "cosine"}
    judged = {"ndcg_loss": 0.01, "qrels": relevant[:WORDNET_QUERIES], "ids": ids}
    for family, target in (("native", judged), *((f, {"recall": 0.95}) for f in FAMILIES)):
        plan = niceness.shrink(X, codecs=family, **arguments, **target)
        show(f"wordnet, {next(iter(target))}: {plan.spec}", f"{plan.bytes_per_vector} bytes")


def product_quantizers(name, native):
    """Each takes minutes to search by size, so they get the bytes that would meet the target."""
    X, arguments = workload(name)
    size = int(np.ceil(1.35 * native.bytes_per_vector))
    each = -(-X.shape[1] // size)
    plain = f"Pad{each * size},PQ{size}np"
    for factory in (
        plain,
        f"PCAR{2 * size},PQ{size}np",
        f"PCAR{3 * size},PQ{size}np",
        f"OPQ{size}_{3 * size},PQ{size}np",
    ):
        try:
            tried = niceness.shrink(X, codecs=f"faiss:{factory}", **arguments).frontier[-1]
        except niceness.TargetNotMet as failure:
            tried = failure.closest
        verdict = "certified" if tried.passed else "not certified"
        show(f"  {factory}, at 1.35x native", f"recall {tried.scores['recall']:.4f}", verdict)


def trained(factory, X):
    index = faiss.index_factory(X.shape[1], factory)
    train_quietly(index, X)
    return index


def search_time():
    X, arguments = workload("banking77")
    times = medians(
        1, ours=lambda: niceness.shrink(X, **arguments), opq=lambda: trained("OPQ48,PQ48np", X)
    )
    what = f"Default search {times['ours']:.1f} s, training OPQ48,PQ48np {times['opq']:.1f} s"
    show(what, f"{times['ours'] / times['opq']:.2f}x", "below 1x")


def codec_speed(size):
    X, arguments = workload("banking77")
    generator, queries = np.random.default_rng(0), arguments["queries"][:1000]
    rows = X[generator.integers(len(X), size=100_000)]
    rows += generator.normal(0, 0.01, rows.shape).astype(np.float32)
    plan = niceness.shrink(X, codecs=f"native:{size}B", **arguments | {"recall": 0.9})
    codes, flat, pq = plan.encode(rows), faiss.IndexFlatIP(X.shape[1]), trained(f"PQ{size}np", X)
    flat.add(rows)
    times = medians(
        3,
        search=lambda: plan.search(codes, queries),
        flat=lambda: flat.search(queries, 10),
        encode=lambda: plan.encode(rows),
        pq=lambda: pq.sa_encode(rows),
        floor=lambda: common.bare_products([rows], 1024, np.arange(1000)),
    )
    what = "Search of 100,000 codes {search:.2f} s, flat {flat:.2f} s, floor {floor:.2f} s"
    show(what.format(**times), f"{times['search'] / times['flat']:.2f}x flat", "at most 1.5x")
    what = f"Encode {1e5 / times['encode']:,.0f} rows/s, PQ{size} {1e5 / times['pq']:,.0f}"
    show(what, f"{times['pq'] / times['encode']:.2f}x PQ's rate", "at least 1x")
    growth = common.peak_growth_gb(lambda: plan.search(codes, queries))
    show(
        f"Search's memory; the decoded rows would take {rows.nbytes / 1e9:.2f} GB",
        f"{growth:.2f} GB",
    )


def validity(repeats=200):
    generator = np.random.default_rng(0)
    X, population = np.split(generator.normal(size=(20_400, 16)) * 0.85 ** np.arange(16), [400])
    truth, failures = {}, 0
    for _ in range(repeats):
        queries = population[generator.integers(len(population), size=300)]
        plan = niceness.shrink(X, recall=0.8, queries=queries, codecs=["native", "portable"])
        if plan.spec not in truth:
            truth[plan.spec] = plan.certify(X, population)["recall"].value
        failures += truth[plan.spec] < plan.certificate["recall"].low
    show(f"True recall below the certificate, of {repeats} repeats", str(failures), "at most 5%")


if __name__ == "__main__":
    common.describe_machine()
    for name in SETS:
        product_quantizers(name, sizes(name))
    wordnet()
    search_time()
    for size in (48, 96):
        codec_speed(size)
    validity()
