"""The cache of compiled kernels on disk.

Numba's own cache checks only the file that defines a kernel, though helpers and constants from
other files are compiled into it. It also numbers its entries in an index that two processes can
race to write. This one keeps Numba's folders and serialisation, and stores each entry in a file of
its own. Numba also ignores a folder that it cannot write to, as in an image that another user
built, and this one reads it.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator
from numba.core.serialize import dumps

from niceness.base.errors import InputError
from niceness.base.output import atomic_write

_IMPORT = re.compile(rb"^ *from (niceness[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_ROOT = Path(__file__).parents[2]
_Key = tuple[object, ...]  # a signature, a processor and the hashes of the function's bytecode


class _FirstChoice(_CacheLocator):
    """The folder that Numba tries first, whether or not this process can write to it."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.code = function.__code__

    @classmethod
    def from_function(cls, py_func: Callable[..., object], py_file: str) -> "_FirstChoice":
        return cls(py_func)

    def get_cache_path(self) -> str:
        if chosen := vars(numba.config)["CACHE_DIR"]:
            return str(Path(chosen, self.get_suitable_cache_subpath(self.code.co_filename)))
        return str(Path(self.code.co_filename).with_name("__pycache__"))

    def get_source_stamp(self) -> None:
        """Return nothing, since `_Entries` has a stamp of its own."""

    def get_disambiguator(self) -> str:
        return str(self.code.co_firstlineno)


class _Implementation(CompileResultCacheImpl):
    _locator_classes: Any = (*CompileResultCacheImpl._locator_classes, _FirstChoice)


class KernelCache(FunctionCache):
    """A cache that is stale, damaged or unwritable only costs a compilation."""

    _impl_class: Any = _Implementation

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = _sources_digest(Path(function.__code__.co_filename))
        folders = Path(self.cache_path), Path(_FirstChoice(function).get_cache_path())
        self._cache_file: Any = _Entries(folders, self._impl.filename_base, stamp)

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError, InputError):
            super().save_overload(sig, data)


class _Entries:
    """A file holds a checksum of the sources, the key and the code, and then the code.

    Entries are read from any of the `folders`, and saved in the first.
    """

    def __init__(self, folders: tuple[Path, ...], name: str, stamp: bytes) -> None:
        self.folders, self.name, self.stamp = folders, name, stamp

    def load(self, key: _Key) -> object:
        return next(filter(None, (self._read(folder, key) for folder in self.folders)), None)

    def _read(self, folder: Path, key: _Key) -> object:
        try:
            stored = self._path(folder, key).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        if checksum != self._checksum(key, payload):
            return None
        signature, code = pickle.loads(payload)
        return code if signature == key[0] else None  # two types may print alike

    def save(self, key: _Key, code: object) -> None:
        payload = dumps((key[0], code))
        with atomic_write(self._path(self.folders[0], key)) as draft:
            draft.write_bytes(self._checksum(key, payload) + payload)

    def _path(self, folder: Path, key: _Key) -> Path:
        """Name the file without the bytecode's hashes, so that new code replaces the old."""
        name = hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]
        return folder / f"{self.name}.{name}.nbc"

    def _checksum(self, key: _Key, payload: bytes) -> bytes:
        return hashlib.sha256(self.stamp + repr(key).encode() + payload).digest()


@cache
def _sources_digest(source: Path) -> bytes:
    """Hash a module, all of this package that it imports at any depth, and the compiler."""
    digests, waiting = {}, [source]
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path], imported = _read_module(path)
            waiting += imported
    versions = f"{numba.__version__} {sys.version}".encode()
    return hashlib.sha256(versions + b"".join(sorted(digests.values()))).digest()


@cache
def _read_module(path: Path) -> tuple[bytes, list[Path]]:
    """Return its hash, and the files of this package that it imports."""
    text, imported = path.read_bytes(), []
    for module, names in _IMPORT.findall(text):
        place = _ROOT.joinpath(*module.decode().split("."))
        if place.is_dir():
            imported += [place / f"{name.decode()}.py" for name in re.findall(rb"\w+", names)]
        else:
            imported.append(place.with_suffix(".py"))
    return hashlib.sha256(text).digest(), list(filter(Path.is_file, imported))
