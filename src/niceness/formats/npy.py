"""NumPy's `.npy`, mapped into memory. Nothing is ever unpickled."""

from pathlib import Path

import numpy as np

from niceness.formats.contents import Contents, OneArray


def open_file(path: Path) -> Contents:
    return OneArray(path, np.lib.format.open_memmap(path, mode="r"))
