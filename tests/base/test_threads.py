import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

import niceness
from niceness.base import executor
from niceness.base.threads import thread_count, using_threads

X, y = load_digits(return_X_y=True)
pytestmark = [
    pytest.mark.blas_threads,
    pytest.mark.skipif(thread_count() < 2, reason="needs two cores"),
]


def library_threads():
    # A BLAS built on OpenMP obeys that, whatever count it reports.
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "openmp"]
    return {pool["filepath"]: pool["num_threads"] for pool in pools}


@pytest.fixture(scope="module")
def plan():
    return niceness.shrink(X, recall=0.8, codecs="native:16B")


def test_the_default_respects_its_surroundings(monkeypatch):
    for kind in ("blas", "openmp"):
        with threadpool_limits(1, kind):
            assert thread_count() == 1
            with using_threads(2):
                assert thread_count() == 2
    for backend in ("loky", "threading"):
        assert Parallel(cpu_count(), backend)(delayed(thread_count)() for _ in "ab") == [1, 1]
    assert Parallel(1)([delayed(thread_count)()]) == [thread_count()]
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert thread_count() == 1
    with using_threads(-1):
        assert thread_count() == cpu_count()


def test_libraries_are_held_and_then_let_go():
    before = library_threads()
    with using_threads(1):
        assert set(library_threads().values()) == {1}
    assert library_threads() == before


@pytest.mark.parametrize("holding", [using_threads, threadpool_limits])
def test_any_thread_can_hold_them_after_another_has(holding):
    def held(holding):
        with holding(1):
            return set(library_threads().values())

    before = library_threads()
    assert held(using_threads) == {1}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(held, holding).result() == {1}
    assert library_threads() == before


MANY = np.tile(X, (3, 1))
CALLS = {
    "audit": lambda plan, **n: niceness.audit(X, "pca:4", **n),
    "compare": lambda plan, **n: niceness.compare(X, ["pca:4"], **n),
    "scorer": lambda plan, **n: niceness.scorer(**n)(niceness.reducer("pca:2").fit(X), X),
    "trustworthiness": lambda plan, **n: niceness.trustworthiness(X, X, **n),
    "learning_curve": lambda plan, **n: niceness.learning_curve(X, y, **n),
    "reducer": lambda plan, **n: niceness.reducer("native:8B", **n).fit(X),
    "shrink": lambda plan, **n: niceness.shrink(X, recall=0.5, codecs="float16", **n),
    "encode": lambda plan, **n: plan.encode(MANY, **n),
    "decode": lambda plan, **n: plan.decode(np.zeros((5000, 16), np.uint8), **n),
    "search": lambda plan, **n: plan.search(np.zeros((5000, 16), np.uint8), X[:3], **n),
    "certify": lambda plan, **n: plan.certify(X, X[:99] + 9, **n),
}


@pytest.fixture
def pool_sizes(monkeypatch):
    sizes = set()
    monkeypatch.setattr(
        executor, "ThreadPoolExecutor", lambda size: sizes.add(size) or ThreadPoolExecutor(size)
    )
    return sizes


@pytest.mark.parametrize("name", CALLS)
def test_n_jobs_sets_the_threads(plan, pool_sizes, name):
    CALLS[name](plan, n_jobs=1)
    assert pool_sizes <= {1}
    CALLS[name](plan, n_jobs=2)
    assert max(pool_sizes) == 2
    with pytest.raises(niceness.InputError, match="n_jobs"):
        CALLS[name](plan, n_jobs=0)


def test_the_command_takes_jobs(run, pool_sizes, cached_tsne):
    assert run("demo", "--jobs", "1")[0] == 0
    assert pool_sizes == {1} and thread_count() > 1


@pytest.mark.parametrize("spec", ["native:16B", "pca:16+int8", "faiss:SQ4"])
def test_searches_from_several_threads_at_once(spec):
    plan = niceness.shrink(X[:900], recall=0.5, queries=X[900:], codecs=spec)
    codes, batches = np.tile(plan.encode(X[:900]), (6, 1)), np.split(X[:1600], 40)
    expected, before = [plan.search(codes, batch) for batch in batches], library_threads()
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(list(pool.map(partial(plan.search, codes), batches)), expected)
    assert library_threads() == before


FORKING = """if True:
    import multiprocessing, numpy as np, faiss, niceness
    from sklearn.cluster import KMeans
    X = np.random.default_rng(0).normal(size=(1200, 8))

    def fit():
        niceness.reducer("kmeans:4").fit(X)
        niceness.reducer("faiss:IVF8,SQ8").fit_transform(X)

    def fit_in_a_child():
        child = multiprocessing.get_context("fork").Process(target=fit, daemon=True)
        child.start()
        child.join(120)
        print(child.exitcode)

    KMeans(4).fit(X)
    faiss.Kmeans(8, 4).train(X)
    fit_in_a_child()  # of a parent that has called nothing of ours
    fit()
    fit_in_a_child()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only there")
def test_a_forked_child_does_not_wait_for_its_parents_openmp_threads():
    assert subprocess.check_output([sys.executable, "-c", FORKING]).split() == [b"0", b"0"]
