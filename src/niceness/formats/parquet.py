"""A Parquet file, or a folder of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from niceness.base.errors import InputError
from niceness.formats.table import Table

LIST_ROWS, SCALAR_ROWS = 1024, 2**16


class Parquet(Table):
    band_columns = 16  # each open column holds a megabyte or two of buffers

    def __init__(self, path: Path) -> None:
        self.parts = _parts(path) if path.is_dir() else {path: {}}
        self.metadata = {part: pq.read_metadata(part) for part in self.parts}
        own = {part: pq.read_schema(part) for part in self.parts}
        self.stored = {part: set(schema.names) for part, schema in own.items()}
        schemas = {part: _with_keys(own[part], keys) for part, keys in self.parts.items()}
        (first, schema), *others = schemas.items()
        for part, other in others:
            if set(other) != set(schema):
                raise InputError(
                    f"{part} and {first} have different columns; keep one table a folder"
                )
        super().__init__(path, schema, sum(found.num_rows for found in self.metadata.values()))

    def pieces(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        height = LIST_ROWS if names[0] in self.matrices else SCALAR_ROWS
        for part, keys in self.parts.items():
            # Without these settings, a whole row group is read at once.
            with pq.ParquetFile(
                part, metadata=self.metadata[part], buffer_size=2**20, pre_buffer=False
            ) as file:
                stored = [name for name in names if name in self.stored[part]]
                for batch in file.iter_batches(height, columns=stored, use_threads=False):
                    columns = [
                        batch[n] if n in stored else pa.repeat(keys[n], len(batch)) for n in names
                    ]
                    yield pa.record_batch(columns, names)


def _parts(folder: Path) -> dict[Path, dict[str, str]]:
    """Files in natural order, each with the `column=value` of the folders that it lies in."""
    found = {}
    for path in sorted(folder.rglob("*"), key=_natural):
        names = path.relative_to(folder).parts
        is_hidden = any(name.startswith((".", "_")) for name in names)
        if path.suffix.lower() in (".parquet", ".pq") and path.is_file() and not is_hidden:
            found[path] = dict(unquote(name).split("=", 1) for name in names[:-1] if "=" in name)
    if not found:
        raise InputError(f"{folder} is a folder with no Parquet files; name a file")
    return found


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _with_keys(stored: pa.Schema, keys: dict[str, str]) -> pa.Schema:
    implied = (pa.field(key, pa.string()) for key in keys if key not in stored.names)
    return pa.schema([*stored, *implied], stored.metadata)


open_file = Parquet
