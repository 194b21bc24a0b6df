"""A copy of NumPy's `.npy` or `.npz`, or of SciPy's sparse `.npz`. Nothing is pickled."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from niceness.base.errors import InputError
from niceness.data.blocks import spans
from niceness.formats.contents import Contents, OneArray
from niceness.formats.rewriting.edits import Edits, as_text, plain, typed

VECTORS = "vectors"  # the name that a lone array gets in an archive
ROWS_PER_WRITE = 4096


def write_npy(contents: Contents, edits: Edits, draft: Path) -> None:
    array = contents.read("")
    shape = (int(edits.keep.sum()), *array.shape[1:])
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
    with draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for span in spans(len(edits.keep), ROWS_PER_WRITE):
            file.write(np.asarray(array[span])[edits.keep[span]].tobytes())


def write_sparse(contents: Contents, edits: Edits, draft: Path) -> None:
    from scipy.sparse import save_npz

    matrix = contents.read("")
    with draft.open("wb") as file:
        save_npz(file, matrix.tocsr()[edits.keep].asformat(matrix.format))


def write_npz(contents: Contents, edits: Edits, draft: Path) -> None:
    """Write the kept rows of each array that has a row per vector, and other arrays whole."""
    with zipfile.ZipFile(draft, "w") as archive:
        for name, array in _arrays(contents, edits):
            has_rows = array.shape[:1] == edits.keep.shape
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                kept = array[edits.keep] if has_rows else array
                np.lib.format.write_array(member, kept, allow_pickle=False)


def _arrays(contents: Contents, edits: Edits) -> Iterator[tuple[str, np.ndarray]]:
    for name in contents.names:
        if name not in edits.columns:
            try:
                array = np.asarray(contents.read(name))
            except ValueError:
                raise InputError(
                    f"{name!r} of {contents.path} holds pickled objects, which are never read; "
                    "save it as numbers or text"
                ) from None
            if edits.cells.get(name):
                array = _with_cells(array, edits.cells[name], name)
            yield VECTORS if isinstance(contents, OneArray) else name, array
    for name, values in edits.columns.items():
        yield name, _without_objects(values)


def _with_cells(array: np.ndarray, values: Mapping[int, object], name: str) -> np.ndarray:
    if array.size != len(array):
        raise InputError(f"{name!r} has several values in a row, so it cannot take a new label")
    if array.dtype.kind in "SU":
        texts = np.array(["" if v is None else as_text(v) for v in values.values()])
        new = np.char.encode(texts) if array.dtype.kind == "S" else texts
    else:
        dtype = pa.from_numpy_dtype(array.dtype.newbyteorder("="))
        new = typed(values, dtype, name).to_numpy(zero_copy_only=False)
    changed = array.astype(np.result_type(array, new))  # a longer text needs a wider type
    changed.reshape(-1)[list(values)] = new
    return changed


def _without_objects(values: np.ndarray) -> np.ndarray:
    """Return numbers, with NaN for a missing one, or else text, with "" for a missing one."""
    if values.dtype != object:
        return values
    cells = [plain(value) for value in values]
    if all(isinstance(cell, int | float | None) for cell in cells):
        return np.array([np.nan if cell is None else cell for cell in cells])
    return np.array(["" if cell is None else as_text(cell) for cell in cells])
