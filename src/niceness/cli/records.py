"""From the flags of `niceness upsert` to the rows that it stores."""

import hashlib
from dataclasses import dataclass

import numpy as np

from niceness.base.errors import InputError
from niceness.base.types import MatrixLike
from niceness.cli.flags import Arguments
from niceness.cli.metadata import Columns, read_columns, read_documents
from niceness.cli.reading import Inputs, filter_column
from niceness.data.blocks import spans
from niceness.data.ids import are_row_numbers
from niceness.data.names import reorder_columns
from niceness.data.sparse import is_sparse
from niceness.data.vectors import NamedColumns, unwrap_matrix
from niceness.formats.source import Source
from niceness.formats.table import UNNAMED_INDEX

# Files that have the same name and other vectors get the same ids once in 2**48 times.
DIGEST_LENGTH = 12
ROWS_PER_DIGEST_BLOCK = 4096


@dataclass(frozen=True)
class FileRecords:
    """The chosen `rows` of a file. `id_name` is None if their ids were made up."""

    inputs: Inputs
    rows: np.ndarray
    ids: np.ndarray
    id_name: str | None
    documents: list[str | None] | None
    columns: Columns
    queries: MatrixLike | None


def read_records(given: Arguments) -> FileRecords:
    """Read all that is to be stored, so that a bad file is refused before anything is written."""
    queries, asked = given["queries"], given["metadata"] or ()
    filters = [filter_column(given["only"]), filter_column(queries)]
    others = [given["documents"], *asked, *filters]
    inputs = Inputs(given["data"], others, given["id_column"], leave_out=given["leave_out"])
    if is_sparse(inputs.vectors):
        raise InputError(
            f"{inputs.source.title} is sparse, but a collection is dense; reduce it first"
        )
    is_chosen = np.ones(inputs.n_rows, bool)
    if given["only"] is not None:
        is_chosen = inputs.rows_where(given["only"])
    query_vectors = None
    if filter_column(queries):
        is_query = inputs.rows_where(queries)
        query_vectors = inputs.subset(np.flatnonzero(is_query))
        is_chosen &= ~is_query
    elif queries is not None:
        find = Source(inputs.qualified(queries)).contents.find
        table = inputs.other(queries, [find(name) for name in others if name])
        names = inputs.named.column_names
        query_vectors = NamedColumns(
            unwrap_matrix(reorder_columns(table.named, "queries", names)), names
        )
    if not len(rows := np.flatnonzero(is_chosen)):
        raise InputError(f"no row of {inputs.source.title} is left to store")

    id_name = given["id_column"] or _own_id_name(inputs)
    ids = inputs.ids() if id_name else _new_ids(inputs)
    assert ids is not None
    documents = None
    if given["documents"] is not None:
        texts = read_documents(inputs.column(given["documents"]), inputs.n_rows)
        documents = [texts[row] for row in rows.tolist()]
    columns = _metadata(inputs, given, id_name)
    return FileRecords(inputs, rows, ids[rows], id_name, documents, columns, query_vectors)


def _own_id_name(inputs: Inputs) -> str | None:
    """Return the file's column of ids, unless it only numbers the rows, as the next file's will."""
    if (name := inputs.source.contents.id_name) is None or name.strip().lower() == "id":
        return name
    ids = inputs.ids()
    assert ids is not None
    is_frame_index = UNNAMED_INDEX.fullmatch(name) and ids.dtype.kind in "iu"
    is_cell_number = name == "obs_names" and all(str(one).isdecimal() for one in ids.tolist())
    return None if is_frame_index or is_cell_number or are_row_numbers(ids) else name


def _new_ids(inputs: Inputs) -> np.ndarray:
    """Return ids of the file's stem, a hash of its name and vectors, and each row's number.

    Counting on from the collection's last id would let two commands that run at once overwrite
    each other's rows, and would store a file twice if its command were run again.
    """
    digest = hashlib.sha256(inputs.source.title.encode(errors="replace"))
    for span in spans(inputs.n_rows, ROWS_PER_DIGEST_BLOCK):
        digest.update(np.ascontiguousarray(inputs.vectors[span]).tobytes())
    prefix = f"{inputs.source.path.stem}-{digest.hexdigest()[:DIGEST_LENGTH]}"
    return np.array([f"{prefix}-{row}" for row in range(inputs.n_rows)], object)


def _metadata(inputs: Inputs, given: Arguments, id_name: str | None) -> Columns:
    """Read every column that has no other use."""
    contents = inputs.source.contents
    asked = {contents.require(name) for name in given["metadata"] or ()}
    left_out = {contents.require(name) for name in given["leave_out"] or ()}
    if both := asked & left_out:
        raise InputError(f"{both.pop()!r} is in both --metadata and --leave-out; choose one")
    named = (id_name, given["documents"], given["queries"])
    used = {contents.find(name) for name in named if name} | left_out | {*inputs.vector_parts()}
    names = [name for name in contents.names if name in asked or name not in used]
    return read_columns(inputs.source, names, inputs.n_rows, asked)
