"""The kernels, against the slow reference and against each other."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import niceness
from niceness.indexing import fitting
from niceness.indexing.fastscan.simd import widest_shuffle
from niceness.indexing.quantization.stopping import NO_STOPPING
from tests.indexing.conftest import FRESH
from tests.indexing.reference import SavedIndex

pytestmark = pytest.mark.filterwarnings("ignore:this index was certified for k")


def without_pruning(index):
    """With no stopping rule either, so that the rows that it scans are known."""
    scanner = index._state.storage.coded.scanner
    scanner.model = scanner.model._replace(pruning_margin=1e9, stopping=NO_STOPPING)
    return index


@pytest.mark.parametrize(
    ("metric", "width", "recall"),
    [
        ("euclidean", 150, 0.95),
        ("cosine", 67, 0.6),
        ("dot", 131, 0.8),
        ("euclidean", 2, 0.9),
        ("dot", 1, 0.9),
    ],
)
def test_a_search_is_the_reference_s(metric, width, recall, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "QUICKLY_SCANNED", 0)  # or narrow rows would be stored exactly
    X, Q = np.split(rng.normal(size=(1300, width)) * 0.98 ** np.arange(width) + 0.2, [700])
    index = niceness.build_index(X, recall=recall, metric=metric, queries=Q)
    index.save(tmp_path / "index")
    saved, scanner = SavedIndex(tmp_path / "index"), index._state.storage.coded.scanner
    scanner.model = scanner.model._replace(stopping=NO_STOPPING)
    quick = index.search(Q)[0]

    residuals = saved.normalize(X) - saved.centroids[saved.lists]
    assert np.square(saved.residuals - residuals).sum() < 0.6 * np.square(residuals).sum()
    biases = np.square(residuals).sum(1) + 2 * (saved.centroids[saved.lists] * saved.residuals).sum(
        1
    )
    # A bias also makes up for the rounding of its row's scale.
    errors = np.abs(saved.biases - biases * (metric != "dot"))
    assert (errors <= 1e-4 + np.square(residuals).sum(axis=1) / 100).all()

    assert (without_pruning(index).search(Q)[0] == quick).all(axis=1).mean() > recall - 0.25
    mask = rng.random(len(X)) < 0.2
    # How far a filtered search goes depends on what it finds, so only a full one is compared.
    for k, effort, allowed in [
        (10, index.effort, None),
        (1, 1, None),
        (70, 3, None),
        (5, 99, mask),
    ]:
        index.effort = effort
        ids, scores = index.search(Q[:40], k, allowed)
        rows, wanted = zip(*(saved.search(q, k, effort, allowed) for q in Q[:40]), strict=True)
        # A query is rounded to 16 bits, which may swap two rows or two lists that nearly tie.
        is_close = np.isclose(scores, wanted, rtol=1e-3, atol=2e-4).all(axis=1)
        assert is_close.mean() >= 0.95 and (ids == rows).mean() > 0.93


def test_centroids_of_two_bytes(rng, tmp_path):
    X, Q = np.split(
        rng.normal(size=(1500, 9)) + 100 * rng.normal(size=(4, 9))[np.arange(1500) % 4], [900]
    )
    index = without_pruning(niceness.build_index(X, recall=0.9, queries=Q))
    index.save(tmp_path / "index")
    saved = SavedIndex(tmp_path / "index")
    assert saved.arrays["lines"].itemsize == 2
    assert_allclose(index.search(Q[0])[1], saved.search(Q[0], 10, index.effort)[1], rtol=0.01)


def test_long_lists_and_long_answers(rng, tmp_path):
    X, Q = np.split(rng.normal(size=(5600, 6)), [5000])
    X[:3000] = X[0]
    index = without_pruning(niceness.build_index(X, recall=0.8, queries=Q))
    index.save(tmp_path / "index")
    saved = SavedIndex(tmp_path / "index")
    assert saved.arrays["sizes"].max() >= 3000
    for query, k in ((X[0], 10), (Q[0], 4500)):
        ids, scores = index.search(query, k)
        rows, wanted = saved.search(query, k, index.effort)
        assert_allclose(scores**2, wanted**2, atol=2e-3)
        assert len(set(ids) ^ set(rows)) <= k // 500


SEARCH = """
import sys, niceness, numpy as np
from niceness.indexing.fastscan import scan
ids, scores = niceness.load("index").search(np.load("queries.npy"))
np.savez("found.npz", ids=ids, scores=scores)
print(*getattr(scan._scan, "inspect_asm", dict)().values())
"""
X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 processor")


@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        pytest.param({"CPU_NAME": "x86-64", "CPU_FEATURES": "+avx2"}, "vpshufb", "zmm", marks=X86),
        pytest.param({"CPU_NAME": "x86-64", "CPU_FEATURES": "+sse2"}, "xmm", "pshufb", marks=X86),
        ({"DISABLE_JIT": "1"}, "", "xmm"),
    ],
    ids=["avx2", "plain", "python"],
)
def test_every_processor_gives_the_same_answers(built, settings, present, absent, tmp_path):
    built.save(tmp_path / "index")
    queries = FRESH[: 4 if "DISABLE_JIT" in settings else None]
    np.save(tmp_path / "queries.npy", queries)
    given = {f"NUMBA_{name}": v for name, v in (settings | {"CACHE_DIR": str(tmp_path)}).items()}
    done = subprocess.run(
        [sys.executable, "-c", SEARCH],
        cwd=tmp_path,
        env=os.environ | given,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert present in done.stdout and absent not in done.stdout
    (ids, scores), found = built.search(queries), np.load(tmp_path / "found.npz")
    assert_array_equal(found["ids"], ids)
    assert_allclose(found["scores"], scores, rtol=1e-4 * ("DISABLE_JIT" in settings))


def test_the_widest_shuffle_is_chosen():
    assert widest_shuffle("x86_64-linux", "+avx2,+avx512bw,+ssse3")[0] == 64
    assert widest_shuffle("x86_64-linux", "+avx2,-avx512bw,+ssse3")[0] == 32
    assert "neon" in widest_shuffle("arm64-apple-darwin", "")[1]
    assert widest_shuffle("riscv64-linux", "+v") is None


@pytest.mark.blas_threads
def test_batches_and_threads_change_nothing(built):
    ids, scores = built.search(FRESH, n_jobs=2)
    for given in (FRESH, np.asfortranarray(FRESH), FRESH.astype(float), FRESH.tolist()):
        assert_array_equal(built.search(given, n_jobs=1)[1], scores)
    for one in (FRESH[7], FRESH[7].tolist(), FRESH[7].astype(float)):
        assert_array_equal(built.search(one)[0], ids[7])
    assert (np.diff(scores) >= 0).all()
