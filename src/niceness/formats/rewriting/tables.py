"""A copy of a table as a Parquet or an Arrow file."""

import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from niceness.formats.rewriting.edits import Edits, typed
from niceness.formats.table import ArrowTable

# Rows are written once they take this much memory, so a table of any size can be copied.
MAX_ROW_GROUP_BYTES = 2**27


def write_parquet(table: ArrowTable, edits: Edits, draft: Path) -> None:
    schema, batches = _edited(table, edits)
    with pq.ParquetWriter(draft, schema) as writer:
        waiting, size = [], 0
        for batch in batches:
            waiting.append(batch)
            if (size := size + batch.nbytes) >= MAX_ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.concat_tables(waiting))


def write_arrow(table: ArrowTable, edits: Edits, draft: Path) -> None:
    schema, batches = _edited(table, edits)
    with pa.ipc.new_file(str(draft), schema) as writer:
        writer.write_table(pa.concat_tables(batches).unify_dictionaries())


def _edited(table: ArrowTable, edits: Edits) -> tuple[pa.Schema, Iterator[pa.Table]]:
    """Return the copy's schema, and its rows in batches."""
    new = {name: pa.array(values, from_pandas=True) for name, values in edits.columns.items()}
    for name, values in edits.cells.items():
        new[name] = _with_cells(table.read(name).combine_chunks(), values, name)
    original, index = _with_index_column(table.schema, edits.keep)
    new |= index
    fields = {field.name: field for field in table.schema}
    retyped = [name for name in new if name not in fields or fields[name].type != new[name].type]
    fields |= {name: pa.field(name, new[name].type) for name in retyped}
    schema = pa.schema(fields.values(), _metadata(original, [*retyped, *edits.columns]))

    def batches() -> Iterator[pa.Table]:
        start = 0
        for batch in table.batches([name for name in table.names if name not in new]):
            rows = slice(start, start := start + len(batch))
            columns = [new[name][rows] if name in new else batch[name] for name in fields]
            yield pa.table(columns, list(fields)).cast(schema).filter(edits.keep[rows])

    if set(table.names) <= set(new):
        whole = pa.table([new[name] for name in fields], schema=schema)
        return schema, iter([whole.filter(edits.keep)])
    return schema, batches()


def _with_index_column(
    schema: pa.Schema, keep: np.ndarray
) -> tuple[pa.Schema, dict[str, pa.Array]]:
    """Return the schema and a new column, if dropping rows would lose a pandas index.

    pandas stores a range as its two ends alone. One that just counts from 0 is left to restart.
    """
    described = schema.pandas_metadata
    ranges = [each for each in (described or {}).get("index_columns", ()) if isinstance(each, dict)]
    if keep.all() or len(ranges) != 1:
        return schema, {}
    name, values = (
        ranges[0]["name"],
        np.arange(*(ranges[0][end] for end in ("start", "stop", "step"))),
    )
    if len(values) != len(keep) or (name is None and np.array_equal(values, np.arange(len(keep)))):
        return schema, {}
    column = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    described["index_columns"] = [column]
    described["columns"].append({"name": name, "field_name": column, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(described).encode()}
    return schema.with_metadata(metadata), {column: pa.array(values)}


def _with_cells(column: pa.Array, values: Mapping[int, object], name: str) -> pa.Array:
    """Return a column with new values in some rows. A categorical one keeps its categories."""
    if pa.types.is_dictionary(column.type):
        decoded = _with_cells(column.dictionary_decode(), values, name)
        categories = pc.unique(pa.concat_arrays([column.dictionary, decoded])).drop_null()
        codes = pc.index_in(decoded, categories)
        if len(categories) <= np.iinfo(column.type.index_type.to_pandas_dtype()).max:
            codes = codes.cast(column.type.index_type)
        return pa.DictionaryArray.from_arrays(codes, categories, ordered=column.type.ordered)
    new = typed(values, column.type, name)
    places = np.arange(len(column))
    places[list(values)] = len(column) + np.arange(len(new))
    return pa.concat_arrays([column.cast(new.type), new]).take(places)


def _metadata(schema: pa.Schema, replaced: Collection[str]) -> dict[bytes, bytes]:
    """Return the schema's metadata, less what pandas recorded of the replaced columns' types."""
    metadata = dict(schema.metadata or {})
    if (described := schema.pandas_metadata) and replaced:
        stale = set(replaced) - set(map(str, described["index_columns"]))
        described["columns"] = [c for c in described["columns"] if c["name"] not in stale]
        metadata[b"pandas"] = json.dumps(described).encode()
    return metadata
