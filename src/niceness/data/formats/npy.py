"""NumPy's `.npy`, mapped into memory. Nothing is ever unpickled."""

from pathlib import Path

import numpy as np

from niceness.data.formats.contents import Contents


class OneArray(Contents):
    def __init__(self, path: Path, array: np.ndarray) -> None:
        super().__init__(path, [""], [""])
        self.array = array

    def read(self, name: str) -> np.ndarray:
        return self.array


def open_file(path: Path) -> Contents:
    return OneArray(path, np.lib.format.open_memmap(path, mode="r"))
