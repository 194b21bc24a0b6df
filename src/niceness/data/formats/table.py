"""What tables share: the vector is one list column, or else all the number columns."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from niceness.data.arrow import is_list, is_number, list_matrix, table_matrix
from niceness.data.errors import InputError, listing
from niceness.data.formats.contents import Contents

# What pandas calls an index that has no name, in Parquet and after a round trip through CSV.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")


class Table(Contents):
    """Subclasses say how to stream a column."""

    def __init__(self, path: Path, schema: pa.Schema, n_rows: int) -> None:
        lists = [f.name for f in schema if is_list(f.type) and _holds_numbers(f.type)]
        super().__init__(path, schema.names, lists)
        self.schema, self.n_rows = schema, n_rows

    def pieces(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        raise NotImplementedError

    def read(self, name: str) -> Any:
        chunks: Iterator[pa.Array] = (batch.column(0) for batch in self.pieces([name]))
        if name in self.matrices:
            return list_matrix(chunks, self.n_rows, f"{self.path}:{name}")
        return pa.chunked_array(chunks, self.schema.field(name).type)

    def vectors(self, name: str | None, reserved: Collection[str] = ()) -> Any:
        if name is not None or self.matrices:
            return super().vectors(name, reserved)
        free = [f for f in self.schema if f.name not in reserved]
        used = [f.name for f in free if is_number(f.type) and not UNNAMED_INDEX.fullmatch(f.name)]
        if not used or not self.n_rows:
            raise InputError(f"{self.path} has no numbers; its columns are {listing(self.names)}")
        schema = pa.schema(self.schema.field(self.require(name)) for name in used)
        matrix = table_matrix(pa.Table.from_batches(self.pieces(used), schema), str(self.path))
        self._refuse_gaps(matrix, used)
        self._remark_on(matrix, used, [f.name for f in free if f.name not in set(used)])
        return matrix

    def _refuse_gaps(self, matrix: np.ndarray, used: list[str]) -> None:
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(
                f"{self.path} has no finite number in row {row}, column {used[column]!r}; "
                "fix or remove that row"
            )

    def _remark_on(self, matrix: np.ndarray, used: list[str], unused: list[str]) -> None:
        shown = listing(used) if len(used) <= 12 else f"{listing(used[:3])} ... {used[-1]}"
        left_out = f" Left out: {listing(unused)}." if unused else ""
        self.remarks.append(f"The vector of {self.path} is {len(used)} columns: {shown}.{left_out}")
        for name, column in zip(used, matrix.T, strict=True):
            if _looks_like_row_numbers(column):
                self.remarks.append(
                    f"Column {name!r} looks like a row number, yet is part of the vector. "
                    "If it is one, name it with --id."
                )


def _holds_numbers(kind: pa.DataType) -> bool:
    return is_number(getattr(kind, "storage_type", kind).value_type)


def _looks_like_row_numbers(column: np.ndarray) -> bool:
    """Whole numbers, all different, that ascend or fill a range."""
    if len(column) < 5 or (column[:5] % 1).any() or (column % 1).any():
        return False
    column = column.astype(np.float64)
    return bool((np.diff(column) > 0).all() or (np.diff(np.sort(column)) == 1).all())
