"""Processes that use a collection, and a model of what their calls must leave in it.

They are forks, which start at once and inherit the compiled kernels and a test's patches.
"""

import itertools
import multiprocessing
import os
import shutil
import signal
import time
import traceback
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from niceness import Collection
from niceness.collection import collection, upkeep

N_ROWS, WIDTH, MAX_SECONDS = 3000, 8, 120
X = np.random.default_rng(0).standard_normal((N_ROWS, WIDTH), np.float32)
N_GROUPS, GROUP_SIZE, CALLS_PER_DELETE = 7, 20, 5

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def indexing_few_rows():
    """Return a context in which a collection of `X` has an index."""
    return mock.patch.object(upkeep, "MIN_INDEXED_ROWS", N_ROWS - 100)


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    with indexing_few_rows():
        return filled(tmp_path_factory.mktemp("original") / "docs.db")


@pytest.fixture
def path(original, tmp_path):
    """The path of a closed collection of `X`, which has an index."""
    with indexing_few_rows():
        yield copied(original, tmp_path)


def filled(path, vectors=X):
    with Collection(path) as docs:
        docs.upsert(range(len(vectors)), vectors)
    upkeep.Kernels.prepare()
    return path


def copied(path, folder):
    for name in (path.name, f"{path.name}-index"):
        shutil.copy(path.with_name(name), folder)
    return folder / path.name


def uses_index(docs):
    docs.search(X[0])
    return docs._snapshots.latest.index is not None


def check_searches(docs):
    """Compare searches with brute force. Those for over 100 rows are exact, and read every code."""
    stored = docs.get()
    assert len(stored) == len(docs)
    for query in (X[0], stored.vectors[-1], -X[1]):
        distances = np.linalg.norm(stored.vectors.astype(float) - query, axis=1)
        nearest, hits = distances.argsort()[:101], docs.search(query, 101)
        assert hits.ids == [stored.ids[row] for row in nearest]
        assert_allclose(hits.scores, distances[nearest], atol=1e-9)
        assert len(set(docs.search(query).ids) & set(hits.ids[:10])) >= 7


class Child:
    """A call in another process."""

    def __init__(self, function, *arguments):
        def run():
            try:
                sender.send((function(*arguments), None))
            except BaseException:
                sender.send((None, traceback.format_exc()))

        self.receiver, sender = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(target=run, daemon=True)
        self.process.start()
        sender.close()

    def result(self):
        assert self.receiver.poll(MAX_SECONDS), "the process hangs"
        value, error = self.receiver.recv()
        self.process.join()
        assert error is None, error
        return value

    def kill(self):
        self.process.kill()
        self.check_killed()

    def check_killed(self):
        self.process.join(MAX_SECONDS)
        assert self.process.exitcode == -signal.SIGKILL, self.result()


def shared_counts(length):
    """Return zeros that forks share. They have no lock, which a killed process could keep."""
    return multiprocessing.RawArray("q", length)


def wait_for(condition):
    deadline = time.monotonic() + MAX_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def is_delete(call):
    return call % CALLS_PER_DELETE == CALLS_PER_DELETE - 1


def ids_of(writer, call):
    """Return the ids of a group that later calls replace, and last one that no other call has."""
    group = [f"{writer}/{call % N_GROUPS}/{row}" for row in range(GROUP_SIZE)]
    return group if is_delete(call) else [*group, f"{writer}/call {call}"]


def vectors_of(writer, call):
    rng = np.random.default_rng([1, writer, call])
    return rng.standard_normal((GROUP_SIZE + 1, WIDTH), np.float32)


def make_call(docs, writer, call):
    ids = ids_of(writer, call)
    if is_delete(call):
        docs.delete(ids)
    else:
        metadata = [{"writer": writer, "call": call}] * len(ids)
        docs.upsert(ids, vectors_of(writer, call), [f"{name} {call}" for name in ids], metadata)


def write(docs, writer, acknowledged, n_calls=None):
    """Go on with the writer's calls, and count each in `acknowledged` once it has returned."""
    for call in itertools.islice(itertools.count(acknowledged[writer]), n_calls):
        make_call(docs, writer, call)
        acknowledged[writer] = call + 1


def expected_rows(writer, n_calls):
    """Return the call that last wrote each id, after this many calls."""
    rows = {}
    for call in range(n_calls):
        rows.update(dict.fromkeys(ids_of(writer, call), None if is_delete(call) else call))
    return {name: call for name, call in rows.items() if call is not None}


def stored_rows(docs, writer):
    """Return the call that last wrote each id, and check that all of its row is from that call."""
    stored, rows = docs.get(where={"writer": writer}), {}
    for name, vector, text, record in zip(
        stored.ids, stored.vectors, stored.documents, stored.metadata, strict=True
    ):
        call = rows[name] = record["call"]
        assert text == f"{name} {call}"
        assert (vector == vectors_of(writer, call)[ids_of(writer, call).index(name)]).all()
    return rows


def check_whole_calls(docs, writer, acknowledged):
    """Check that it holds every call acknowledged by now, and all or nothing of later ones."""
    least = acknowledged[writer]
    rows = stored_rows(docs, writer)
    latest = 1 + max(rows.values(), default=-1)  # only a delete can follow it
    assert any(rows == expected_rows(writer, n) for n in (latest, latest + 1) if n >= least)


def count_lost(rows, writer, n_acknowledged):
    """Count the acknowledged calls that the rows lack. The next call may have been committed."""
    touched = set(ids_of(writer, n_acknowledged))
    before, after = (expected_rows(writer, n_acknowledged + more) for more in (0, 1))
    last_calls = {name: call for call in range(n_acknowledged) for name in ids_of(writer, call)}
    allowed = {name: {before.get(name), after.get(name)} for name in touched}
    return len(
        {
            call
            for name, call in last_calls.items()
            if rows.get(name) not in allowed.get(name, {before.get(name)})
        }
    )


def kill_at_random(path, n_kills, max_seconds, rng):
    """Kill two writers and a rebuilding process, each this many times, and return counts."""
    acknowledged, rebuilds, counts = shared_counts(2), shared_counts(2), Counter()

    def rebuild():
        docs = Collection(path)
        while True:
            rebuilds[0] += 1
            docs.optimize()
            rebuilds[1] += 1

    for kill in range(n_kills):
        children = [Child(lambda w: write(Collection(path), w, acknowledged), w) for w in (0, 1)]
        children.append(Child(rebuild))
        # Without a process that survives, the next to open the file must recover its log.
        survivor = Collection(path) if kill % 2 else None
        pauses = np.diff(np.sort(rng.uniform(0, max_seconds, 3)), prepend=0)
        for at, pause in zip(rng.permutation(3), pauses, strict=True):
            time.sleep(pause)
            children[at].kill()
        counts["killed rebuilds"] += rebuilds[0] > rebuilds[1]
        counts["finished rebuilds"] += rebuilds[1]
        rebuilds[:] = 0, 0
        with Collection(path) if survivor is None else survivor as docs:
            for writer, n in enumerate(acknowledged):
                rows = stored_rows(docs, writer)
                n_lost = count_lost(rows, writer, n)
                is_whole = rows in (expected_rows(writer, n), expected_rows(writer, n + 1))
                counts.update(lost=n_lost, partial=int(not (is_whole or n_lost)))
            check_searches(docs)
            check_integrity(docs)
    counts["acknowledged"] = sum(acknowledged)
    return counts


def check_integrity(docs):
    with docs._pool.connection() as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def search_until_upkeep_starts(docs):
    """Search a collection that lacks its index until it starts a rebuild in the background."""
    collection.wait_until_idle(docs)
    earlier = docs._upkeep.thread
    wait_for(lambda: docs.search(X[:50]) and docs._upkeep.thread is not earlier)
