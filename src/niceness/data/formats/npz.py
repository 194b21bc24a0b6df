"""NumPy's `.npz`. Nothing is ever unpickled."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from niceness.data.formats.contents import Contents


class Archive(Contents):
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            headers = {name.removesuffix(".npy"): _header(archive.open(name)) for name in members}
        matrices = [
            n for n, (shape, _, t) in headers.items() if len(shape) == 2 and t.kind in "biuf"
        ]
        super().__init__(path, list(headers), matrices)

    def read(self, name: str) -> np.ndarray:
        with np.load(self.path, allow_pickle=False) as archive:
            return archive[name]


def _header(member: IO[bytes]) -> tuple[Any, ...]:
    with member:
        if np.lib.format.read_magic(member) == (1, 0):
            return np.lib.format.read_array_header_1_0(member)
        return np.lib.format.read_array_header_2_0(member)


open_file = Archive
