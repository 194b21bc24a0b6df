"""What tables share: the vector is one list column, or else all the number columns."""

import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from niceness.base.errors import InputError, listing
from niceness.base.threads import thread_count
from niceness.data.arrow import is_list, is_number, list_matrix, number_type, numbers_of
from niceness.data.blocks import spans
from niceness.data.memory import allocate
from niceness.formats.contents import Contents

# What pandas calls an index that has no name, in Parquet and after a round trip through CSV.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
ROWS_FOR_REMARKS = 10_000


class Table(Contents):
    """Subclasses say how to stream a column."""

    band_columns: int | None = None  # how many number columns to read at a time

    def __init__(self, path: Path, schema: pa.Schema, n_rows: int) -> None:
        lists = [f.name for f in schema if is_list(f.type) and _holds_numbers(f.type)]
        super().__init__(path, schema.names, lists)
        self.schema, self.n_rows = schema, n_rows
        recorded = (schema.pandas_metadata or {}).get("index_columns", [])
        self.indexes = [name for name in self.names if name.strip().lower() == "id"]
        self.indexes += [n for n in self.names if n in recorded or UNNAMED_INDEX.fullmatch(n)]
        self.id_name = next(iter(self.indexes), None)

    def pieces(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        raise NotImplementedError

    def read(self, name: str) -> Any:
        chunks: Iterator[pa.Array] = (batch.column(0) for batch in self.pieces([name]))
        if name in self.matrices:
            return list_matrix(chunks, self.n_rows, f"{self.path}:{name}", from_disk=True)
        return pa.chunked_array(chunks, self.schema.field(name).type)

    def vectors(self, name: str | None, reserved: Collection[str] = ()) -> Any:
        """`name` may also list number columns, as in `x,y` or `pc*`."""
        free = [known for known in self.names if known not in reserved]
        if name is not None and self.find(name) not in self.matrices:
            used = [found for part in self._split(name) for found in self._matching(part, free)]
        elif self.matrices:
            matrix = super().vectors(name, reserved)
            if name is None and len(self.names) > 1:
                taken = next(m for m in self.matrices if m not in reserved)
                self.remarks.append(f"The vector of {self.path} is the column {taken}.")
            return matrix
        else:
            numbers = {field.name for field in self.schema if is_number(field.type)}
            used = [n for n in free if n in numbers and n not in self.indexes]
        if not used or not self.n_rows:
            raise InputError(f"{self.path} has no numbers; its columns are {listing(self.names)}")
        matrix = self._stacked(used)
        self._remark_on(matrix, used, [] if name else sorted(set(free) - set(used), key=free.index))
        return matrix

    def _split(self, name: str) -> list[str]:
        return [name] if self.find(name) else name.split(",")

    def _matching(self, pattern: str, free: list[str]) -> list[str]:
        matches = [known for known in free if fnmatchcase(known.lower(), pattern.strip().lower())]
        return matches if matches and not self.find(pattern) else [self.require(pattern)]

    def _stacked(self, used: list[str]) -> np.ndarray:
        if len(set(self.names)) < len(self.names):
            used = [self.require(name) for name in used]
        if texts := [n for n in used if not is_number(self.schema.field(n).type)]:
            raise InputError(f"column {texts[0]!r} of {self.path} holds no numbers; pick another")
        kind = np.result_type(*{number_type(self.schema.field(name).type) for name in used})
        matrix = allocate((self.n_rows, len(used)), kind, from_disk=True)

        def fill(columns: slice) -> None:
            start = 0
            for batch in filter(len, self.pieces(used[columns])):
                lines = [numbers_of(column) for column in batch.columns]
                for name, line in zip(used[columns], lines, strict=True):
                    if not (is_finite := np.isfinite(line)).all():
                        raise InputError(
                            f"{self.path} has no finite number in row "
                            f"{start + is_finite.argmin()}, "
                            f"column {name!r}; fix or remove that row"
                        )
                for rows in spans(len(batch), 8192):  # few enough to turn within the cache
                    matrix[start:][rows, columns] = np.array([line[rows] for line in lines]).T
                start += len(batch)

        with ThreadPoolExecutor(min(2, thread_count())) as pool:
            list(pool.map(fill, spans(len(used), self.band_columns or len(used))))
        return matrix

    def _remark_on(self, matrix: np.ndarray, used: list[str], unused: list[str]) -> None:
        shown = listing(used) if len(used) <= 12 else f"{listing(used[:3])} ... {used[-1]}"
        left_out = f" Left out: {listing(unused)}." if unused else ""
        self.remarks.append(f"The vector of {self.path} is {len(used)} columns: {shown}.{left_out}")
        if self.id_name in unused:
            self.remarks.append(
                f"Column {self.id_name!r} looks like a row number or id, so it names the rows."
            )
        for name, column in zip(used, matrix[:ROWS_FOR_REMARKS].T, strict=True):
            if _looks_like_row_numbers(column, self.n_rows):
                self.remarks.append(
                    f"Warning: column {name!r} looks like a row number, yet is part of the vector. "
                    "If it is one, name it with --id."
                )


class LoadedTable(Table):
    def __init__(self, path: Path, table: pa.Table) -> None:
        super().__init__(path, table.schema, table.num_rows)
        self.table = table

    def pieces(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        return self.table.select(names).to_batches(4096)


def _holds_numbers(kind: pa.DataType) -> bool:
    return is_number(getattr(kind, "storage_type", kind).value_type)


def _looks_like_row_numbers(column: np.ndarray, n_rows: int) -> bool:
    """Whole numbers, all different, that ascend or span no more than the rows do."""
    if len(column) < 5 or (column[:5] % 1).any() or (column % 1).any():
        return False
    column = column.astype(np.float64)
    is_dense = np.ptp(column) < n_rows and np.diff(np.sort(column)).all()
    return bool(is_dense or (np.diff(column) > 0).all())
