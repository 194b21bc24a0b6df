"""The raw formats of nearest-neighbour benchmarks, mapped into memory."""

from pathlib import Path

import numpy as np

from niceness.base.errors import InputError
from niceness.formats.contents import Contents, OneArray

# Every row begins with its length.
PREFIXED = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}
# The file begins with its numbers of rows and columns.
HEADED = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1"}


def open_file(path: Path) -> Contents:
    suffix, raw = path.suffix.lower(), np.memmap(path, np.uint8, "r")
    read, kind = (_headed, HEADED[suffix]) if suffix in HEADED else (_prefixed, PREFIXED[suffix])
    contents = OneArray(path, read(path, raw, np.dtype(kind)))
    if suffix == ".ivecs":
        contents.remarks.append(f"{path} is read as vectors, though .ivecs often lists neighbours.")
    return contents


def _headed(path: Path, raw: np.ndarray, kind: np.dtype) -> np.ndarray:
    n_rows, width = raw[:8].view("<u4").tolist()
    if len(raw) != (expected := 8 + n_rows * width * kind.itemsize):
        raise InputError(
            f"{path} has {len(raw):,} bytes, but its header promises {n_rows:,} rows of {width:,} "
            f"values, or {expected:,}; if the download is partial, finish it or mend the header"
        )
    return raw[8:].view(kind).reshape(n_rows, width)


def _prefixed(path: Path, raw: np.ndarray, kind: np.dtype) -> np.ndarray:
    width = int(raw[:4].view("<i4")[0])
    if width < 1 or len(raw) % (4 + width * kind.itemsize):
        raise InputError(f"{path} is no whole number of rows of {width:,} values; is it cut short?")
    rows = raw.reshape(-1, 4 + width * kind.itemsize)
    if (odd := np.flatnonzero(rows[:, :4].view("<i4") != width)).size:
        raise InputError(f"{path} has another length in row {odd[0]} than the {width} of row 0")
    return rows[:, 4:].view(kind)
