"""Parquet."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from niceness.data.formats.table import Table

BATCH_ROWS = 2048


class Parquet(Table):
    def __init__(self, path: Path) -> None:
        self.file = pq.ParquetFile(path)
        super().__init__(path, self.file.schema_arrow, self.file.metadata.num_rows)

    def pieces(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        return self.file.iter_batches(BATCH_ROWS, columns=names)


open_file = Parquet
