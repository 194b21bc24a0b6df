"""A collection's files: who may read and write them, what they hold, and files that are none."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from niceness import Collection, InputError
from niceness.collection import rows
from niceness.collection.index import index_path
from tests.collection import workers
from tests.collection.workers import N_ROWS, Child, X, check_searches, uses_index, wait_for

original, path, pytestmark = workers.original, workers.path, workers.needs_fork
NOBODY = 65534
needs_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can act as two users"
)


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in folder.iterdir()}


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def replaced_by_database(path, script):
    path.unlink()
    execute(path, f"{script}; CREATE TABLE rows (a); INSERT INTO rows VALUES (1)")


def replaced_by_crashed_database(path):
    """Its last write is in its log alone, which opening and closing it would change."""
    with closing(sqlite3.connect(live := path.with_name("live"))) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE rows (a)")
        for suffix in ("", "-wal"):
            shutil.copy(f"{live}{suffix}", f"{path}{suffix}")


FOREIGN, DAMAGED = "is not a niceness collection", "restore it from a backup"
NO_COLLECTIONS = {
    "text": (lambda path: path.write_text("id,text\n" * 100), FOREIGN),
    "text of whole pages": (lambda path: path.write_text("id,text\n" * 1024), FOREIGN),
    "one byte": (lambda path: path.write_text("\n"), FOREIGN),
    "an index": (lambda path: shutil.copy(index_path(path), path), FOREIGN),
    "a database": (lambda path: replaced_by_database(path, ""), FOREIGN),
    "a WAL database": (lambda p: replaced_by_database(p, "PRAGMA journal_mode = WAL"), FOREIGN),
    "a crashed database": (replaced_by_crashed_database, FOREIGN),
    "a folder": (lambda path: (path.unlink(), path.mkdir()), FOREIGN),
    "a later format": (lambda path: execute(path, "PRAGMA user_version = 2"), "upgrade niceness"),
    "no state": (lambda path: execute(path, "DELETE FROM collection"), DAMAGED),
    "its first page": (lambda path: os.truncate(path, 4096), DAMAGED),
    "half": (lambda path: os.truncate(path, path.stat().st_size // 2), DAMAGED),
    "all but a byte": (lambda path: os.truncate(path, path.stat().st_size - 1), DAMAGED),
}


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("kind", NO_COLLECTIONS)
def test_a_file_that_is_no_collection_is_refused_and_unchanged(path, kind, read_only):
    spoil, message = NO_COLLECTIONS[kind]
    spoil(path)
    before = contents(path.parent)
    with pytest.raises(InputError, match=rf"docs\.db.*{message}"):
        Collection(path, recall=0.9, read_only=read_only)
    assert contents(path.parent) == before


def test_only_a_writer_creates_a_file_or_fills_an_empty_one(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Collection(tmp_path / "docs.db", read_only=True)
    with pytest.raises(InputError, match="its folder does not exist"):
        Collection(tmp_path / "absent" / "docs.db")
    assert not contents(tmp_path)
    (path := tmp_path / "a ?mode=ro#%20é.db").touch()
    with Collection(path) as docs:
        docs.upsert(0, X[0])
    assert list(contents(tmp_path)) == [path.name] and path.stat().st_size


def read_and_try_to_write(path, **options):
    with Collection(path, recall=0.97, **options) as docs:
        assert docs.read_only and uses_index(docs) and docs.certificate["recall"].low == 0.97
        check_searches(docs)
        for call in (lambda: docs.upsert(0, X[1]), lambda: docs.delete(0), docs.optimize):
            with pytest.raises(InputError, match="read-only"):
                call()
        return len(docs)


def test_read_only_changes_no_file(path):
    before = contents(path.parent)
    assert read_and_try_to_write(path, read_only=True) == N_ROWS
    assert contents(path.parent) == before


def test_read_only_rebuilds_no_index(path):
    index_path(path).unlink()
    with Collection(path, read_only=True) as docs:
        docs.search(X[:500])
    assert list(contents(path.parent)) == [path.name]


@pytest.fixture
def public(path):
    """The collection in a folder that other users can reach, as they cannot `tmp_path`."""
    with Collection(path, recall=0.9, read_only=True) as docs:
        assert docs.certificate  # which imports what another user might not be allowed to
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield workers.copied(path, Path(folder))


def as_another_user(function, *arguments):
    def run():
        if os.geteuid() == 0:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        return function(*arguments)

    return Child(run)


@pytest.mark.parametrize(("file", "folder"), [(0o444, 0o555), (0o444, 0o777), (0o666, 0o555)])
def test_permissions_make_it_read_only(public, file, folder):
    public.chmod(file)
    public.parent.chmod(folder)
    before = contents(public.parent)
    assert as_another_user(read_and_try_to_write, public).result() == N_ROWS
    assert contents(public.parent) == before


def test_permissions_are_named_when_they_forbid_reading_or_creating(public):
    def refused():
        with pytest.raises(InputError, match="permissions"):
            Collection(public)
        with pytest.raises(InputError, match="its folder is read-only"):
            Collection(public.with_name("new.db"))

    public.chmod(0)
    public.parent.chmod(0o555)
    as_another_user(refused).result()


@needs_root
@pytest.mark.parametrize("ending", ["stays", "closes", "is killed"])
def test_a_user_who_may_only_read_sees_each_write(public, ending):
    acknowledged, n_seen = workers.shared_counts(1), workers.shared_counts(1)

    def read():
        with Collection(public) as docs:
            for n_calls in range(4):
                wait_for(lambda n=n_calls: acknowledged[0] == n)
                assert workers.stored_rows(docs, 0) == workers.expected_rows(0, n_calls)
                check_searches(docs)
                n_seen[0] += 1

    def write():
        docs = Collection(public)
        for call in range(3):
            wait_for(lambda n=call: n_seen[0] > n)
            workers.make_call(docs, 0, call)
            if ending == "closes":
                docs.close()
            acknowledged[0] += 1
            if ending == "closes":
                wait_for(lambda n=call: n_seen[0] > n + 1)
                docs = Collection(public)
        time.sleep(workers.MAX_SECONDS)

    reader = as_another_user(read)
    wait_for(lambda: n_seen[0] or not reader.process.is_alive())
    writer = Child(write)
    reader.result()
    if ending == "is killed":
        writer.kill()
    n_rows = as_another_user(read_and_try_to_write, public).result()
    writer.kill()
    assert n_rows == N_ROWS + len(workers.expected_rows(0, 3))


@needs_root
def test_a_writer_that_arrives_during_such_a_users_call_does_not_disturb_it(public):
    steps = workers.shared_counts(2)

    def read():
        read_records = rows.read_records

        def slowly(*arguments):
            steps[0] = 1
            wait_for(lambda: steps[1])
            time.sleep(0.3)
            return read_records(*arguments)

        rows.read_records = slowly
        return Collection(public).get().vectors

    reader = as_another_user(read)
    wait_for(lambda: steps[0])
    steps[1] = 1
    with Collection(public, recall=1) as docs:
        docs.delete(range(N_ROWS))
    assert np.array_equal(reader.result(), X)


@needs_root
def test_such_a_user_reads_while_writers_come_and_go(public):
    acknowledged = workers.shared_counts(1)

    def read():
        while acknowledged[0] < 12:
            with Collection(public) as docs:
                workers.check_whole_calls(docs, 0, acknowledged)

    reader = as_another_user(read)
    for _ in range(12):
        with Collection(public) as docs:
            workers.write(docs, 0, acknowledged, 1)
        for _ in range(20):
            Collection(public).close()
    reader.result()


def test_the_files_hold_only_numbers_text_and_json(path):
    record = {"a": np.float32(0.5), "b": np.arange(2), "c": {"d": (True, None)}}
    with Collection(path) as docs:
        docs.upsert("new", X[0], "text", record)
    with closing(sqlite3.connect(path)) as connection:
        row = connection.execute("SELECT * FROM rows WHERE id = 'new'").fetchone()
        values = {value for (value,) in connection.execute("SELECT value FROM fields")}
    as_json = '{"a":0.5,"b":[0,1],"c":{"d":[true,null]}}'
    assert row == (N_ROWS + 1, "new", 0, X[0].astype("<f4").tobytes(), as_json, "text")
    assert values == {0.5, 0, 1, b"true", b"null"}
    index = index_path(path).read_bytes()
    header = json.loads(index[16 : 16 + int.from_bytes(index[12:16], "little")])
    assert {np.dtype(dtype).kind for _, dtype, _ in header["arrays"]} == {"f", "i"}


def test_queries_are_stored_only_on_request_and_can_be_erased(path):
    queries = np.random.default_rng(1).standard_normal((100, X.shape[1]), np.float32)

    def n_stored_after(**options):
        with Collection(path) as docs:
            docs.search(queries)
            docs.optimize(queries, **options)
        data = b"".join(contents(path.parent).values())
        return sum(q.tobytes() in data or q.astype(float).tobytes() in data for q in queries)

    assert [n_stored_after(), n_stored_after(keep_queries=True), n_stored_after()] == [0, 100, 0]


@pytest.mark.parametrize("has_earlier_files", [False, True])
def test_the_index_and_a_backup_are_as_private_as_the_rows(path, has_earlier_files):
    copy = path.with_name("copy.db")
    if has_earlier_files:
        copy.touch(0o644)
    else:
        index_path(path).unlink()
    path.chmod(0o600)
    with Collection(path) as docs:
        docs.optimize()
        docs.backup(copy)
        files = [file for file in path.parent.iterdir() if file.stat().st_size]
        modes = {file.name: file.stat().st_mode & 0o777 for file in files}
    assert {"copy.db", "docs.db-index", "docs.db-wal"} < set(modes)
    assert modes == dict.fromkeys(modes, 0o600)
