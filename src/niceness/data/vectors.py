"""Converting any array-like to a checked matrix. The user's object is never written to."""

import numbers
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from niceness.base.errors import InputError, first_line, join_names
from niceness.data import protocols
from niceness.data.blocks import Rows, map_blocks, read_blocks, row_spans
from niceness.data.sparse import Matrix, check_sparse, is_sparse
from niceness.data.tensors import tensors_to_numpy

# The kernels read these in place. Other types are widened, without loss, to one of them.
NATIVE_TYPES = (np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64))
LARGEST_VALUE = 1e300
# Codecs and indexes work in float32, where the squares of larger values would overflow.
MAX_SEARCHED_VALUE = 1e15


@dataclass(frozen=True)
class NamedColumns:
    """A matrix from a file that names its columns."""

    matrix: Any
    column_names: Sequence[str] | None


def check_vectors(source: object, name: str, largest: float = LARGEST_VALUE) -> np.ndarray:
    """Return a finite, read-only matrix with contiguous rows, of one of `NATIVE_TYPES`."""
    matrix = _to_native_dtype(as_matrix(source, name), name).view()
    matrix.flags.writeable = False
    if matrix.dtype.kind == "f":
        _check_range(largest, matrix, name)
    return matrix


def check_dense_or_sparse(source: object, name: str) -> Matrix:
    """Check as `check_vectors` does, except that a sparse matrix is accepted and stays sparse."""
    source = unwrap_matrix(source)
    if is_sparse(source):
        return check_sparse(source, name, LARGEST_VALUE)
    return check_vectors(source, name)


def as_dense_or_sparse(source: object, name: str) -> Matrix:
    """Return a dense or sparse matrix whose shape is checked, but not its values."""
    source = unwrap_matrix(source)
    return source if is_sparse(source) and source.ndim == 2 else as_matrix(source, name)


def is_vector_column(source: object) -> bool:
    """Return whether it is a table's column with a whole vector in each cell."""
    if isinstance(source, np.ndarray | list | tuple):
        return False
    shape = getattr(source, "shape", None)
    return isinstance(source, protocols.ArrowColumn) if shape is None else shape[1:] in ((), (1,))


def unwrap_matrix(source: Any) -> Any:
    """Return the matrix in an AnnData or `NamedColumns`, and load a lazy sparse matrix."""
    if protocols.is_anndata(source) and source.X is None:
        raise InputError(f"the AnnData has no X; pass use_rep, one of {join_names(source.obsm)}")
    source = source.X if protocols.is_anndata(source) else source
    source = source.matrix if isinstance(source, NamedColumns) else source
    if is_sparse(getattr(source, "_meta", None)):  # a Dask array of sparse blocks
        return source.compute()
    return source.to_memory() if protocols.implements(source, protocols.BackedSparse) else source


def as_matrix(source: object, name: str) -> np.ndarray:
    """Return a dense matrix whose shape is checked. An array's values are not read."""
    matrix = _as_array(unwrap_matrix(source), name)
    if matrix.size == 0:
        raise InputError(f"{name} is empty (shape {matrix.shape}); pass one vector per row")
    if matrix.ndim != 2:
        remedy = "reshape(len(X), -1)"
        if matrix.ndim == 1:
            remedy = "reshape(-1, 1) for one column or reshape(1, -1) for one vector"
        raise InputError(
            f"{name} has shape {matrix.shape}, but needs two dimensions, one vector per row; "
            f"pass a matrix, or use {remedy}"
        )
    return matrix


def as_batch(source: Any) -> tuple[Any, bool]:
    """Return the input, with a single vector made a matrix of one row, and whether it was one."""
    if isinstance(source, list | tuple):
        is_single = bool(source) and np.ndim(tensors_to_numpy(source[0])) == 0
    else:
        is_single = len(getattr(source, "shape", ())) == 1 and source.shape[0] > 0
        is_single = is_single and np.ndim(tensors_to_numpy(next(iter(source)))) == 0
    if is_single and protocols.is_pandas(source):  # its index names the columns
        return source.to_frame().T, True
    return (np.asanyarray(tensors_to_numpy(source))[None], True) if is_single else (source, False)


def check_same_rows(n_rows: int, name: str, expected: int, expected_name: str) -> None:
    if n_rows != expected:
        raise InputError(
            f"{name} has {n_rows:,} rows but {expected_name} has {expected:,}; "
            "pass the same rows in the same order"
        )


def lossless_dtype(matrix: Rows) -> np.dtype:
    """Return a checked matrix's number type, or float32 if that holds its float64 values."""
    dtype = matrix[:1].dtype
    blocks = (matrix[span] for span in row_spans(matrix))
    is_narrow = dtype == np.float64 and all((b.astype(np.float32) == b).all() for b in blocks)
    return np.dtype(np.float32) if is_narrow else dtype


def stored_bytes(source: object, width: int) -> int:
    """Return the bytes per vector. Wider types count as float32, which is what stores keep."""
    if is_sparse(source := unwrap_matrix(source)):
        return max(1, round(8 * source.nnz / source.shape[0]))  # each value has a column number
    return width * min(4, getattr(getattr(source, "dtype", None), "itemsize", 4))


def _as_array(source: Any, name: str) -> np.ndarray:
    if isinstance(source, str | bytes | dict | PathLike | None):
        raise InputError(f"{name} must be an array of vectors, not {type(source).__name__}")
    if is_sparse(source):
        raise InputError(
            f"{name} is sparse, and this needs dense vectors; reduce it with pca first, as in "
            'niceness.reducer("pca:256").fit_transform(X)'
        )
    if _is_lazy(source):
        if np.isnan(source.shape).any():  # a filtered Dask array does not know its length yet
            source = source.copy().compute_chunk_sizes()
        return map_blocks(np.asarray, source)
    if np.ma.is_masked(source):
        row = np.argwhere(source.mask)[0][0]
        raise InputError(f"{name} has a masked value in row {row}; fill or remove that row")
    source = tensors_to_numpy(source)
    if protocols.is_arrow(source):
        from niceness.data.arrow import arrow_to_matrix

        return arrow_to_matrix(source, name)
    try:
        array = np.asarray(source)
    except ValueError:
        return _stack_rows(source, name)
    if array.dtype.kind in "OUS" and array.ndim in (1, 2) and array.size:
        return _from_objects(np.asarray(source, dtype=object), source, name)
    return array


def _is_lazy(source: object) -> bool:
    """Return whether it is a non-empty matrix of HDF5, Zarr or Dask."""
    if protocols.is_chunked(source) and not protocols.has_columns(source):
        return getattr(source, "ndim", 0) == 2 and all(source.shape)
    return False


def _from_objects(cells: np.ndarray, source: object, name: str) -> np.ndarray:
    """Return a matrix from an array of objects: one vector in each, or one number."""
    if cells.size == len(cells) and any(np.ndim(cell) for cell in cells.flat):
        return _stack_rows(cells.ravel(), name)
    for index, cell in np.ndenumerate(cells.reshape(len(cells), -1)):
        if not isinstance(cell, numbers.Number | np.bool_) or isinstance(cell, complex):
            row, column = index
            title = repr(source.columns[column]) if protocols.has_columns(source) else column
            raise InputError(
                f"{name} has {cell!r:.40} in row {row}, column {title}; pass only numbers"
            )
    return cells.astype(np.float64)


def _stack_rows(rows: Any, name: str) -> np.ndarray:
    from niceness.data.arrow import ragged_error

    for row, vector in enumerate(rows):
        if not isinstance(vector, Sized):
            raise InputError(f"{name} has no vector in row {row}; fill or remove that row")
        if len(vector) != len(rows[0]):
            raise ragged_error(name, row, len(vector), len(rows[0]))
    try:
        return _as_array(np.array(list(rows)), name)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} is not a matrix of numbers: {first_line(error)}") from None


def _to_native_dtype(matrix: np.ndarray, name: str) -> np.ndarray:
    """Return the matrix itself if the kernels can read it, and otherwise a lossless copy."""
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {matrix.dtype} values; pass real numbers")
    if matrix.dtype in NATIVE_TYPES and matrix.flags.c_contiguous and matrix.flags.aligned:
        return matrix
    if matrix.dtype.kind in "iu" and max(int(matrix.max()), -int(matrix.min())) > 2**53:
        raise InputError(
            f"{name} holds integers beyond 2**53, which float64 would round; subtract their offset"
        )
    target = next((t for t in NATIVE_TYPES if np.can_cast(matrix.dtype, t)), NATIVE_TYPES[-1])
    return map_blocks(lambda block: block.astype(target), matrix)


def value_ranges(matrix: np.ndarray) -> np.ndarray:
    """Return the minimum and maximum of each block of rows, with shape (n_blocks, 2)."""
    return np.array(read_blocks(lambda block, _: (block.min(), block.max()), matrix))


def _check_range(largest: float, matrix: np.ndarray, name: str) -> None:
    limit = min(largest, float(np.finfo(matrix.dtype).max))
    for span, (low, high) in zip(row_spans(matrix), value_ranges(matrix), strict=True):
        if not -limit <= low <= high <= limit:
            block = matrix[span]
            row, column = np.argwhere(~(np.abs(block) <= limit))[0]
            value = block[row, column]
            found = "NaN or a missing value" if np.isnan(value) else f"{value:g}"
            remedy = f"scale values to within {limit:g}" if np.isfinite(value) else "fix that row"
            raise InputError(
                f"{name} has {found} in row {span.start + row}, column {column}; "
                f"{remedy}, or remove it"
            )
