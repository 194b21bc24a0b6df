"""A Parquet file, or a folder of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from niceness.base.errors import InputError, first_line
from niceness.data.arrow import is_list, is_number
from niceness.formats.table import Table
from niceness.formats.table_logs import live_parts
from niceness.formats.vector_cells import is_plain_list

LIST_ROWS, SCALAR_ROWS = 1024, 2**16
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Parquet(Table):
    band_columns = 16  # each open column holds a megabyte or two of buffers

    def __init__(self, path: Path) -> None:
        self.parts = _parts(path) if path.is_dir() else {path: {}}
        self.metadata = {part: pq.read_metadata(part) for part in self.parts}
        own = {part: pq.read_schema(part) for part in self.parts}
        self.stored = {part: set(schema.names) for part, schema in own.items()}
        schemas = {part: _with_keys(own[part], keys) for part, keys in self.parts.items()}
        n_rows = sum(found.num_rows for found in self.metadata.values())
        super().__init__(path, _common_schema(schemas), n_rows)

    def files(self) -> list[Path]:
        return [self.path, *self.parts]

    def pieces(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        height = SCALAR_ROWS if is_number(self.schema.field(names[0]).type) else LIST_ROWS
        for part, keys in self.parts.items():
            # Without these settings, a whole row group is read at once.
            with pq.ParquetFile(
                part, metadata=self.metadata[part], buffer_size=2**20, pre_buffer=False
            ) as file:
                stored = [name for name in names if name in self.stored[part]]
                for batch in file.iter_batches(height, columns=stored, use_threads=False):
                    columns = [
                        batch[n] if n in stored else pa.repeat(keys.get(n), len(batch))
                        for n in names
                    ]
                    yield pa.record_batch(list(map(self._as_declared, columns, names)), names)

    def _as_declared(self, values: pa.Array, name: str) -> pa.Array:
        kind = self.schema.field(name).type
        return values if is_list(values.type) and name in self.matrices else values.cast(kind)


def _parts(folder: Path) -> dict[Path, dict[str, str | None]]:
    """Live files in natural order, each with the `column=value` of the folders that it lies in."""
    found = {}
    for path in sorted(folder.rglob("*"), key=_natural):
        names = path.relative_to(folder).parts
        is_hidden = any(name.startswith((".", "_")) and "=" not in name for name in names)
        if path.is_file() and not is_hidden and _is_parquet(path):
            pairs = (map(unquote, name.split("=", 1)) for name in names[:-1] if "=" in name)
            found[path] = {key: None if value == HIVE_NULL else value for key, value in pairs}
    if not (live := live_parts(list(found))):
        raise InputError(f"{folder} is a folder with no Parquet files; name a file")
    return {path: found[path] for path in live}


def _is_parquet(path: Path) -> bool:
    """Hive and Athena give their parts no ending."""
    with path.open("rb") as file:
        return path.suffix.lower() in (".parquet", ".pq") or file.read(4) == b"PAR1"


def _common_schema(schemas: dict[Path, pa.Schema]) -> pa.Schema:
    (first, common), *others = schemas.items()
    for part, other in others:
        if other == common:
            continue
        try:
            both = [_loosened(common), _loosened(other)]
            common = pa.unify_schemas(both, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"{part} and {first} have different columns ({first_line(error)}); "
                "keep one table a folder"
            ) from None
    return common


def _loosened(schema: pa.Schema) -> pa.Schema:
    """Without the differences that say nothing of the values."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if is_plain_list(kind):
            return pa.large_list(pa.float64())
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    return pa.schema([(field.name, plain(field.type)) for field in schema], schema.metadata)


def _natural(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _with_keys(stored: pa.Schema, keys: dict[str, str | None]) -> pa.Schema:
    implied = (pa.field(key, pa.string()) for key in keys if key not in stored.names)
    return pa.schema([*stored, *implied], stored.metadata)


open_file = Parquet
