"""Which copies of a data file can be written, and writing one whole or not at all."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from niceness.base.errors import InputError, join_names
from niceness.base.output import PathLike, atomic_write, check_destination
from niceness.data.sparse import is_sparse
from niceness.formats.contents import Contents, OneArray
from niceness.formats.delimited import Delimited
from niceness.formats.h5ad import AnnDataFile
from niceness.formats.jsonl import JsonLines
from niceness.formats.npz import NpzArchive
from niceness.formats.rewriting import arrays, cells, lines, tables
from niceness.formats.rewriting.edits import Edits
from niceness.formats.source import FORMATS, Source
from niceness.formats.table import ArrowTable
from niceness.formats.text import COMPRESSIONS


def check_copy(
    source: Source, path: PathLike, inputs: Iterable[Path] = (), adds_columns: bool = False
) -> None:
    """Refuse a copy that cannot be written, before any work is spent on its contents."""
    check_destination(path, [*source.contents.files(), *inputs])
    formats = _output_formats(source.contents, adds_columns)
    ending, compression = _ending(Path(path))
    if FORMATS.get(ending) not in formats:
        endings = join_names(ending for ending, name in FORMATS.items() if name in formats)
        holding = "with new columns " if adds_columns else ""
        raise InputError(
            f"a copy of {source.path} {holding}cannot be written as {path}; use a name that ends "
            f"in {endings}"
        )
    if compression and FORMATS[ending] not in ("delimited", "jsonl"):
        raise InputError(f"only text can be written compressed; end {path} in {ending}")


def write_copy(source: Source, path: PathLike, edits: Edits, inputs: Iterable[Path] = ()) -> None:
    """Write the source's file with these edits, and never onto it or onto one of `inputs`."""
    contents = source.contents
    check_copy(source, path, inputs, bool(edits.columns))
    changed = {contents.require(name): new for name, new in edits.cells.items() if new}
    edits = replace(edits, cells=changed)
    ending, compression = _ending(Path(path))
    with atomic_write(path) as draft:
        if isinstance(contents, Delimited):
            with lines.text_output(draft, compression) as file:
                lines.write_delimited(contents, edits, file, _delimiter(contents, ending))
        elif isinstance(contents, JsonLines):
            with lines.text_output(draft, compression) as file:
                lines.write_json_lines(contents, edits, file)
        elif isinstance(contents, ArrowTable):
            is_parquet = FORMATS[ending] == "parquet"
            (tables.write_parquet if is_parquet else tables.write_arrow)(contents, edits, draft)
        elif isinstance(contents, AnnDataFile):
            cells.write_h5ad(contents, edits, draft)
        elif _is_sparse_file(contents):
            arrays.write_sparse(contents, edits, draft)
        else:
            (arrays.write_npy if ending == ".npy" else arrays.write_npz)(contents, edits, draft)


def usual_ending(source: Source, adds_columns: bool = False) -> str:
    """Return the file's own ending if a copy can have it, and otherwise one that it can."""
    formats = _output_formats(source.contents, adds_columns)
    if FORMATS.get(own := _ending(source.path)[0]) in formats:
        return own
    return next(ending for ending, name in FORMATS.items() if name == formats[0])


def _output_formats(contents: Contents, adds_columns: bool) -> tuple[str, ...]:
    """Return the formats that can hold all the file's columns with their types."""
    if isinstance(contents, Delimited):
        return ("delimited",)
    if isinstance(contents, JsonLines):
        return ("jsonl",)
    if isinstance(contents, ArrowTable):
        if repeated := [name for name in contents.names if contents.names.count(name) > 1]:
            contents.find(repeated[0])  # which raises
        return ("parquet", "feather")
    if isinstance(contents, AnnDataFile):
        return ("h5ad",)
    if _is_sparse_file(contents) and adds_columns:
        raise InputError(
            f"{contents.path} is one sparse matrix, which cannot take new columns; put it in an "
            ".h5ad file"
        )
    if isinstance(contents, NpzArchive) or _is_sparse_file(contents):
        return ("npz",)
    if isinstance(contents, OneArray):
        return ("npz",) if adds_columns else ("npy", "npz")
    raise InputError(
        f"a copy of {contents.path} cannot be written in its format; convert it to Parquet, CSV, "
        "JSON Lines, .npz, .npy or .h5ad"
    )


def _is_sparse_file(contents: Contents) -> bool:
    return isinstance(contents, OneArray) and is_sparse(contents.array)


def _ending(path: Path) -> tuple[str, str | None]:
    """Return the ending that names the format, and the compression that follows it, if any."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    return (path.with_suffix("") if compression else path).suffix.lower(), compression


def _delimiter(table: Delimited, ending: str) -> str:
    """Return a tab for a TSV file, and for a CSV file the input's separator if it suits one."""
    if ending != ".csv":
        return "\t"
    return "," if (own := table.cells.dialect.delimiter) in "\t " else own
