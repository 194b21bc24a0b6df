import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import niceness
from niceness.data.memory import underlying_memmap
from niceness.indexing.storage import file
from tests.indexing.conftest import FRESH


def test_a_mapped_index_can_replace_its_own_file(built, tmp_path):
    built.save(path := tmp_path / "index.nice")
    loaded = niceness.load(path, mmap=True)
    assert underlying_memmap(loaded._state.storage.coded.segments[0].blocks).filename == path
    assert loaded.certificate == built.certificate and repr(loaded) == repr(built)
    for copy in (loaded, pickle.loads(pickle.dumps(built))):
        assert_array_equal(copy.search(FRESH), built.search(FRESH))
    other = niceness.load(path, mmap=True)
    loaded.add(FRESH)
    loaded.save(path)
    assert len(niceness.load(path)) == 3400
    assert_array_equal(other.search(FRESH), built.search(FRESH))


def test_a_truncated_or_altered_file_is_refused(built, tmp_path):
    built.save(path := tmp_path / "index")
    data = path.read_bytes()
    for at in [*range(20), *np.linspace(20, len(data) - 1, 60).astype(int)]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(niceness.InputError, match=r"damaged|has format"):
                niceness.load(tmp_path / "damaged")


def test_a_newer_format_is_refused_by_name(built, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(file, "FORMAT", 4)
        built.save(tmp_path / "index")
    with pytest.raises(niceness.InputError, match="has format 4"):
        niceness.load(tmp_path / "index")


def test_a_failed_save_keeps_the_old_file(index, tmp_path, monkeypatch):
    index.save(path := tmp_path / "index")
    before = path.read_bytes()

    def failing(parts):
        yield parts[0]
        raise OSError("the disk is full")

    monkeypatch.setattr(file, "with_checksum", failing)
    with pytest.raises(OSError, match="full"):
        index.save(path)
    assert path.read_bytes() == before and [*tmp_path.iterdir()] == [path]
