"""`FILE` or `FILE:NAME`, as arrays. A new format needs a module and a line in `FORMATS`."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from niceness.base.errors import InputError, first_line, listing
from niceness.data.vectors import any_matrix
from niceness.formats.contents import Contents

FORMATS = {
    ".npy": "npy",
    ".npz": "npz",
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc"), "feather"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".txt", ".vec"), "words"),
    **dict.fromkeys((".fvecs", ".bvecs", ".ivecs", ".fbin", ".u8bin", ".i8bin"), "binary"),
    **dict.fromkeys((".hdf5", ".h5"), "hdf5"),
    ".mat": "matlab",
    ".h5ad": "h5ad",
    ".safetensors": "safetensors",
}


class Source:
    """A file, and perhaps one named part of it."""

    def __init__(self, text: str) -> None:
        self.path, self.name = _split(text)
        self.suffix = ".parquet" if self.path.is_dir() else self.path.suffix.lower()
        if self.suffix not in FORMATS:
            raise InputError(
                f"cannot tell the format of {self.path} from its ending; "
                f"use one of {listing(FORMATS, most=40)}"
            )
        with self._reading():
            module = import_module(f"niceness.formats.{FORMATS[self.suffix]}")
            self.contents: Contents = module.open_file(self.path)

    @property
    def title(self) -> str:
        return self.path.name if self.name is None else f"{self.path.name}:{self.name}"

    def vectors(self, reserved: Collection[str | None] = ()) -> Any:
        """`reserved` names the parts, such as labels, that are no piece of the vector."""
        parts = {found for name in reserved if name and (found := self.contents.find(name))}
        with self._reading():
            return any_matrix(self.contents.vectors(self.name, parts), self.title)

    def column(self, name: str | None, n_rows: int | None = None) -> Any:
        with self._reading():
            return self.contents.column(name, n_rows)

    def id_lists(self) -> Any:
        with self._reading():
            return self.contents.id_lists(self.name)

    def labels(self, name: str | None, n_rows: int, unlabelled: Sequence[str] | None) -> Any:
        with self._reading():
            return self.contents.labels(name, n_rows, unlabelled)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each format's library has its own kinds for a damaged file
            raise InputError(
                f"cannot read {self.path} as a {self.suffix} file: {first_line(error)}"
            ) from error


def names_a_file(text: str) -> bool:
    return any(os.path.exists(path) for path, _ in _readings(text))  # noqa: PTH110


def _readings(text: str) -> Iterator[tuple[Path, str | None]]:
    """Either the path or the name may hold colons of its own."""
    yield Path(text).expanduser(), None
    for at in (at for at, character in enumerate(text) if character == ":" and at):
        yield Path(text[:at]).expanduser(), text[at + 1 :] or None


def _split(text: str) -> tuple[Path, str | None]:
    readings = list(_readings(text))
    for path, name in readings:
        if os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it allows overlong names
            return path, name
    # A drive's letter has a colon too, so the file is taken to end at a known ending.
    known = [path for path, _ in readings if path.suffix.lower() in FORMATS]
    raise InputError(f"there is no file {(known or readings[0])[0]}; check the path")
