"""One collection in several threads and processes, through forks and exits."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import niceness
from niceness import Collection
from niceness.collection.database import is_collection
from niceness.collection.index import index_path
from tests.collection import workers
from tests.collection.workers import MAX_SECONDS, N_ROWS, Child, X, check_searches, wait_for

original, path, pytestmark = workers.original, workers.path, workers.needs_fork


def read_while(is_running, docs, acknowledged):
    """Check that each search sees the latest acknowledged upsert, and return how many did."""
    n_checks = 0
    while is_running() or not n_checks:
        for writer, n_calls in enumerate(acknowledged):
            if n_calls:
                call = n_calls - 1 - workers.is_delete(n_calls - 1)
                hits = docs.search(workers.vectors_of(writer, call)[-1], 1)
                assert (hits.ids, hits.scores[0]) == (workers.ids_of(writer, call)[-1:], 0)
                workers.check_whole_calls(docs, writer, acknowledged)
                n_checks += 1
    return n_checks


def check_final_rows(path, acknowledged):
    with Collection(path) as docs:
        expected = [workers.expected_rows(*pair) for pair in enumerate(acknowledged)]
        assert [workers.stored_rows(docs, writer) for writer in range(len(expected))] == expected
        assert len(docs) == N_ROWS + sum(map(len, expected))
        check_searches(docs)
        workers.check_integrity(docs)


def test_several_writers_and_readers(path):
    acknowledged = workers.shared_counts(3)

    def write(writer):
        with Collection(path) as docs:
            workers.write(docs, writer, acknowledged, 60)  # enough for a rebuild

    def read(read_only):
        with Collection(path, read_only=read_only) as docs:
            read_while(lambda: min(acknowledged) < 60, docs, acknowledged)

    before = index_path(path).read_bytes()
    children = [Child(read, False), Child(read, True), *(Child(write, w) for w in range(3))]
    for child in reversed(children):
        child.result()
    assert index_path(path).read_bytes() != before
    check_final_rows(path, acknowledged)


def test_many_processes_create_one_file(tmp_path):
    paths = [tmp_path / f"{number}.db" for number in range(8)]
    barrier = multiprocessing.get_context("fork").Barrier(6)

    def create(row):
        for path in paths:
            barrier.wait(MAX_SECONDS / 4)
            with Collection(path, "cosine") as docs:
                docs.upsert(row, X[row])

    for child in [Child(create, row) for row in range(6)]:
        child.result()
    for path in paths:
        with Collection(path) as docs:
            assert (sorted(docs.get().ids), docs.metric) == (list(range(6)), "cosine")
    assert sorted(tmp_path.iterdir()) == paths


def test_threads_share_a_handle_during_rebuilds(path):
    acknowledged = [0, 0]
    with Collection(path) as docs, ThreadPoolExecutor(8) as pool:
        rebuilds = [pool.submit(docs.optimize) for _ in range(2)]

        def is_running():
            return not all(rebuild.done() for rebuild in rebuilds)

        def write(writer):
            while is_running() and acknowledged[writer] < 50:
                workers.write(docs, writer, acknowledged, 1)

        writers = [pool.submit(write, writer) for writer in (0, 1)]
        readers = [pool.submit(read_while, is_running, docs, acknowledged) for _ in range(3)]
        for future in rebuilds + writers + readers:
            future.result()
    check_final_rows(path, acknowledged)


def test_a_second_handle_leaves_the_first_its_locks(path):
    """If it did not, another process would take itself for the last user, and remove the log."""
    with Collection(path) as docs:
        docs.upsert("a", X[0])
        assert is_collection(path)
        Collection(path).close()
        run_script("import sqlite3; sqlite3.connect(path).execute('SELECT * FROM rows')", path)
        assert Path(f"{path}-wal").exists()


@pytest.mark.parametrize("first_to_close", ["parent", "child"])
def test_a_fork_goes_on_with_an_open_handle(path, first_to_close):
    acknowledged, docs = workers.shared_counts(2), Collection(path)
    has_closed, has_seen = workers.shared_counts(1), workers.shared_counts(1)

    def go_on(name, writer):
        workers.write(docs, writer, acknowledged, 5)
        if name == first_to_close:
            docs.close()
            has_closed[0] = True
            wait_for(lambda: acknowledged[1 - writer] >= 10)
            try:  # the other's later writes must not be in a log that this `close` removed
                with Collection(path) as again:
                    workers.check_whole_calls(again, 1 - writer, acknowledged)
            finally:
                has_seen[0] = True
        else:
            wait_for(lambda: has_closed[0])
            workers.write(docs, writer, acknowledged, 10 - acknowledged[writer])
            check_searches(docs)
            wait_for(lambda: has_seen[0])
            docs.close()

    workers.write(docs, 0, acknowledged, 3)
    child = Child(go_on, "child", 1)
    go_on("parent", 0)
    child.result()
    check_final_rows(path, acknowledged)


def test_forks_while_other_threads_search_and_write(path):
    acknowledged, is_done = workers.shared_counts(2), threading.Event()

    def repeat(call):
        while not is_done.wait(0.001):
            call()

    def use():
        workers.write(docs, 1, acknowledged, 2)
        assert docs.search(X[5], 1).ids == [5]

    with Collection(path) as docs, ThreadPoolExecutor(2) as pool:
        calls = lambda: docs.search(X[:20]), lambda: workers.write(docs, 0, acknowledged, 1)
        threads = [pool.submit(repeat, call) for call in calls]
        try:
            for _ in range(5):
                Child(use).result()
        finally:
            is_done.set()
        for thread in threads:
            thread.result()
    check_final_rows(path, acknowledged)


def test_a_fork_during_a_rebuild_in_the_background(path):
    def use():
        workers.write(docs, 0, acknowledged, 3)
        docs.optimize()  # which needs the lock that the parent's thread held
        docs.close()

    index_path(path).unlink()
    acknowledged = workers.shared_counts(1)
    with Collection(path) as docs:
        workers.search_until_upkeep_starts(docs)
        child = Child(use)
    child.result()
    check_final_rows(path, acknowledged)


def run_script(script, path):
    """Run it in a new interpreter, until all of its forks have ended, and return its output."""
    source = str(Path(niceness.__file__).parents[1])
    start = f"import os, sys, time; sys.path.insert(0, {source!r}); path = {str(path)!r}\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", start + script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=MAX_SECONDS)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


OPEN = """
import faulthandler, threading
import numpy as np
from niceness import Collection
from niceness.collection import upkeep
upkeep.MIN_INDEXED_ROWS = 2900
docs, queries = Collection(path), np.ones((50, 8))
"""
FORK_WHILE_LOADING = """
upkeep.MAX_VALUES_WITHOUT_KERNELS = 0
docs.upsert("parent", queries[0])
docs.search(queries[0])
while "numba" not in sys.modules:
    time.sleep(0.001)
parent = os.getpid()
if os.fork() == 0:
    faulthandler.dump_traceback_later(60, exit=True)
    while os.getppid() == parent:
        time.sleep(0.01)
    docs.upsert("child", 2 * queries[0])
    print(docs.search(2 * queries[0], 1).ids)
    docs.close()
"""
EXIT_WHILE_REBUILDING = """
docs.upsert("new", queries[0])
os.remove(path + "-index")
upkeep.Kernels.prepare()
while threading.active_count() == 1:
    docs.search(queries[0])
"""


def test_a_fork_while_the_kernels_load_outlives_its_parent(path):
    assert run_script(OPEN + FORK_WHILE_LOADING, path) == "['child']\n"
    with Collection(path) as docs:
        assert docs.get(offset=N_ROWS).ids == ["parent", "child"]


def test_an_exit_without_close_during_a_rebuild_is_quiet(path):
    run_script(OPEN + EXIT_WHILE_REBUILDING, path)
    assert not list(path.parent.glob(".*"))
    with Collection(path) as docs:
        assert "new" in docs
        check_searches(docs)
