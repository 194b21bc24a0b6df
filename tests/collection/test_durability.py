"""No acknowledged write is lost to a kill, a full disk or a bad index, and backups are whole."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from niceness import Collection, InputError
from niceness.collection import upkeep
from niceness.collection.collection import wait_until_idle
from niceness.collection.index import index_path
from tests.collection import workers
from tests.collection.workers import N_ROWS, Child, X, check_searches, uses_index

original, path, pytestmark = workers.original, workers.path, workers.needs_fork


def drafts(path):
    return list(path.parent.glob(".*"))


def test_kills_at_random_moments_lose_nothing(path, rng):
    counts = workers.kill_at_random(path, 4, 0.4, rng)
    assert counts["acknowledged"] and counts["killed rebuilds"]
    assert counts["lost"] == counts["partial"] == 0


def test_the_count_of_lost_writes_notices_each_kind_of_call():
    rows = workers.expected_rows(0, 20)
    assert [workers.count_lost(rows, 0, n) for n in (19, 20, 21, 23)] == [0, 0, 1, 3]
    assert workers.count_lost(workers.expected_rows(0, 19), 0, 20) == 1  # a delete


@pytest.mark.parametrize(
    ("owner", "step"), [(upkeep, "write_index"), (upkeep, "update_state"), (Path, "replace")]
)
def test_a_kill_at_each_last_step_of_a_rebuild_leaves_the_former_index(path, owner, step):
    def rebuild():
        real = getattr(owner, step)

        def die(*arguments, **options):
            if step != "replace" or arguments[0].suffix == ".draft":
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)

        docs = Collection(path)
        docs.upsert("new", X[0] + 0.01)
        setattr(owner, step, die)
        docs.optimize()

    Child(rebuild).check_killed()
    with Collection(path) as docs:
        assert "new" in docs and uses_index(docs) and drafts(path)
        check_searches(docs)
        docs.optimize()
    assert not drafts(path)


def test_a_kill_while_the_file_is_created(tmp_path):
    """The first pages are in the file, and the journal that undoes them is beside it."""
    with Collection(path := tmp_path / "docs.db"):
        pass
    pages = path.read_bytes()
    path.unlink()

    def begin():
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript("PRAGMA synchronous = OFF; BEGIN; CREATE TABLE t (a)")
            os.kill(os.getpid(), signal.SIGKILL)

    Child(begin).check_killed()
    path.write_bytes(pages[:8192])
    with Collection(path, "dot") as docs:
        docs.upsert(0, X[0])
        assert (len(docs), docs.metric) == (1, "dot")


@contextmanager
def files_limited_to(n_bytes):
    """Make writes fail as on a full disk. The limit is the process' own, so use a `Child`."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("n_bytes", [50_000, 200_001, 700_000])
def test_a_full_disk_refuses_a_whole_write_and_the_handle_recovers(path, n_bytes):
    acknowledged = workers.shared_counts(1)

    def fill():
        docs = Collection(path)
        with files_limited_to(n_bytes), pytest.raises(InputError, match=r"docs\.db.*space"):
            workers.write(docs, 0, acknowledged, 200)
        assert workers.stored_rows(docs, 0) == workers.expected_rows(0, acknowledged[0])
        check_searches(docs)
        workers.write(docs, 0, acknowledged, 3)
        with files_limited_to(n_bytes):  # so the log cannot be copied into the file
            docs.close()

    Child(fill).result()
    with Collection(path) as docs:
        assert workers.stored_rows(docs, 0) == workers.expected_rows(0, acknowledged[0]) != {}
        workers.check_integrity(docs)


def test_a_full_disk_during_a_rebuild_keeps_the_write_that_began_it(path):
    def fill():
        docs, n_bytes = Collection(path), index_path(path).stat().st_size // 2
        with files_limited_to(n_bytes), pytest.raises((InputError, OSError), match="too large"):
            docs.optimize()
        assert uses_index(docs)
        index_path(path).unlink()
        with files_limited_to(n_bytes), pytest.warns(UserWarning, match="rows are safe"):
            docs.upsert("new", X[0] + 0.01)

    Child(fill).result()
    with Collection(path) as docs:
        assert "new" in docs and not drafts(path) and not index_path(path).exists()
        check_searches(docs)


def test_a_full_disk_during_a_backup_keeps_the_earlier_backup(path):
    def fill():
        with Collection(path) as docs:
            docs.backup(copy)
            docs.delete(0)
            with files_limited_to(50_000), pytest.raises(InputError, match=r"copy\.db.*space"):
                docs.backup(copy)

    copy = path.with_name("copy.db")
    Child(fill).result()
    with Collection(copy) as docs:
        assert len(docs) == N_ROWS and not drafts(path)


@pytest.fixture(scope="module")
def foreign_index(tmp_path_factory):
    """The index of as many other rows, with the same ids."""
    with workers.indexing_few_rows():
        other = workers.filled(tmp_path_factory.mktemp("other") / "docs.db", X[::-1])
    return index_path(other).read_bytes()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 64]) + data[at + 1 :]


DAMAGE = {
    "deleted": lambda own, foreign: None,
    "foreign": lambda own, foreign: foreign,
    "empty": lambda own, foreign: b"",
    "truncated": lambda own, foreign: own[: len(own) // 2],
    "flipped header": lambda own, foreign: flipped(own, 30),
    "flipped array": lambda own, foreign: flipped(own, len(own) // 2),
}


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_index_is_ignored(path, foreign_index, damage, is_open):
    index = index_path(path)
    os.utime(index, (0, 0))  # or a coarse clock could give both writes one time
    docs = Collection(path)
    assert uses_index(docs)
    if not is_open:
        docs.close()
    if (data := DAMAGE[damage](index.read_bytes(), foreign_index)) is None:
        index.unlink()
    else:
        index.write_bytes(data)
    with docs if is_open else Collection(path) as docs:
        check_searches(docs)
        assert not uses_index(docs) and docs.certificate["recall"].low == 1


def test_searches_replace_a_damaged_index(path):
    index_path(path).write_bytes(b"damaged")
    with Collection(path) as docs:
        workers.search_until_upkeep_starts(docs)
        wait_until_idle(docs)
        assert uses_index(docs)
        check_searches(docs)


def test_a_stale_index_gives_present_rows(path):
    stale = index_path(path).read_bytes()
    with Collection(path) as docs:
        for is_usable in (True, False):  # one rebuild later, and then two
            nearest = docs.search(X[0], 40).ids
            docs.delete(nearest[:20])
            docs.upsert(nearest[20:], X[nearest[20:]] + 3)
            docs.optimize()
            index_path(path).write_bytes(stale)
            with Collection(path) as again:
                for handle in (docs, again):
                    check_searches(handle)
                    assert uses_index(handle) == is_usable


def test_backups_during_writes_hold_whole_calls(path):
    acknowledged = workers.shared_counts(2)
    writers = [Child(lambda w: workers.write(Collection(path), w, acknowledged), w) for w in (0, 1)]
    with Collection(path, read_only=True) as docs:
        copies = {}
        for number in range(4):
            workers.wait_for(lambda least=10 * number: sum(acknowledged) > least)
            copies[copy := path.with_name(f"copy {number}.db")] = list(acknowledged)
            docs.backup(copy)
    for writer in writers:
        writer.kill()
    assert set(path.parent.glob("copy*")) == set(copies)
    for copy, counts in copies.items():
        with Collection(copy) as docs:
            workers.check_integrity(docs)
            for writer in (0, 1):
                workers.check_whole_calls(docs, writer, counts)


def test_a_backup_restored_beside_a_newer_index(path):
    with Collection(path) as docs:
        docs.backup(copy := path.with_name("copy.db"))
        docs.upsert(range(50), -X[:50])
        docs.optimize()
    shutil.copy(copy, path)
    with Collection(path) as docs:
        assert np.array_equal(docs.get().vectors, X) and not uses_index(docs)
        docs.upsert(range(50), 2 * X[:50])  # which brings it to the index's own version
        check_searches(docs)


def test_a_backup_replaces_no_file_that_is_in_use(path):
    with Collection(path) as docs, Collection(path.with_name("other.db")) as other:
        docs.upsert("new", X[0])
        other.upsert(0, X[0])
        for target in (path, f"{path}-wal", f"{path}-shm", other.path):
            with pytest.raises(InputError, match="choose another name"):
                docs.backup(target)
        assert (len(docs), len(other)) == (N_ROWS + 1, 1)
