"""Opening the files that a command's flags name, with their rows in one order."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from niceness.base.errors import InputError, join_names, printable
from niceness.base.types import ColumnLike
from niceness.cli.matching import Match, common_match, match_by_names
from niceness.data.anndata_keys import ScanpyInput
from niceness.data.blocks import RowSubset, map_blocks
from niceness.data.column import check_column, distinct_values, nullable_column
from niceness.data.ids import are_row_numbers, match_rows_by_id
from niceness.data.labels import label_as_text, normalize_text
from niceness.data.pairing import reordering_fits_better
from niceness.data.sparse import is_sparse
from niceness.data.vectors import NamedColumns
from niceness.formats.h5ad import AnnDataFile
from niceness.formats.npz import is_saved_graph
from niceness.formats.source import Source, is_existing_source
from niceness.formats.table import ArrowTable

Saved = TypeVar("Saved")


class Inputs:
    """The vectors of one `DATA`, and whatever goes with their rows.

    `columns` are the flags' values that may name columns of its file, which are then no part of
    the vector. Neither are those in `leave_out`.
    """

    def __init__(
        self,
        data: str,
        columns: Iterable[str | None],
        id_text: str | None = None,
        unlabelled: Sequence[str] | None = None,
        leave_out: Sequence[str] | None = None,
    ) -> None:
        self.source, self.id_text = Source(data), id_text
        self.unlabelled, self.leave_out = unlabelled, leave_out or ()
        self.paths = self.source.contents.files()
        self._opened: dict[str, tuple[Source, str | None]] = {}
        self._ordered_by_id: set[Path] = set()
        texts = (*columns, *self.leave_out, id_text)
        located = [self._locate(text) for text in texts if text is not None]
        self._reserved = [name for source, name in located if source is self.source]
        self.vectors = self.source.vectors(self._reserved)
        self.n_rows, self._columns = self.vectors.shape[0], self.source.contents.columns
        say_remarks(self.source)

    def ids(self) -> np.ndarray | None:
        if self.id_text is not None:
            return _checked_ids(*self._locate(self.id_text), self.n_rows)
        name = self.source.contents.id_name
        return None if name is None else _checked_ids(self.source, name, self.n_rows)

    @property
    def named(self) -> NamedColumns:
        return NamedColumns(self.vectors, self._columns)

    def vector_parts(self) -> Sequence[str]:
        """Return the names of the file's arrays or columns that make the vector."""
        contents, name = self.source.contents, self.source.name
        if self._columns is not None:
            return self._columns
        named = contents.matrices if name is None else [contents.find(name) or name]
        parts = [part for part in named if name or part not in self._reserved_parts()]
        if isinstance(contents, ArrowTable) and not set(parts) & set(contents.matrices):
            # A CSV with no header gives no column names, so ask it as a plain table.
            ArrowTable.vectors(contents, name, self._reserved_parts())
            contents.remarks.clear()
            return contents.columns or ()
        return parts

    def _reserved_parts(self) -> set[str]:
        return {self.source.contents.require(name) for name in self._reserved if name}

    def subset(self, rows: np.ndarray) -> NamedColumns:
        return NamedColumns(self.vectors[rows], self._columns)

    def column(self, text: str | None) -> ColumnLike | None:
        """Return a column of the same file, or the values of another `DATA`, in our row order."""
        return self._ordered(text, lambda source, name: source.column(name, self.n_rows))

    def own_column(self, text: str) -> str | None:
        """Return the name of the column that a flag refers to, unless it is in another file."""
        source, name = self._locate(text)
        return source.contents.column_name(name) if source is self.source else None

    def labels(self, text: str | None) -> ColumnLike | None:
        return self._ordered(
            text, lambda source, name: source.labels(name, self.n_rows, self.unlabelled)
        )

    def _ordered(self, text: str | None, read: Callable[[Source, str | None], Any]) -> Any:
        if text is None:
            return None
        source, name = self._locate(text)
        order = self._order_in(source, [name and source.contents.find(name)])
        values = read(source, name)
        say_remarks(source)
        if order is None and self._may_be_by_id(source) and len(values) == self.n_rows:
            order = self._order_by_id(source, nullable_column(values, self.n_rows, text, text))
        if order is None:
            return values
        return nullable_column(values, len(order), source.title, self.source.title)[order]

    def beside(self, data: str, columns: Iterable[str | None]) -> tuple[str, NamedColumns]:
        """Return the title and vectors of another `DATA` or array that has the same rows."""
        source = Source(self.qualified(data))
        self.paths += source.contents.files()
        vectors = source.vectors([*self._reserved, *columns, self.id_text])
        say_remarks(source)
        names, order = source.contents.columns, self._order_in(source)
        if order is None and self._may_be_by_id(source) and vectors.shape[0] == self.n_rows:
            order = self._order_by_id(source, vectors)
        if order is not None and is_sparse(vectors):
            vectors = vectors.tocsr()[order]
        elif order is not None:
            vectors = map_blocks(np.asarray, RowSubset(vectors, order))
        return source.title, NamedColumns(vectors, names)

    def other(self, text: str, columns: Iterable[str | None]) -> "Inputs":
        """Open another `DATA`, or another array of this file, that has rows of its own."""
        contents = Source(self.qualified(text)).contents
        id_text = self.id_text and contents.find(self.id_text)
        leave_out = list(filter(None, map(contents.find, self.leave_out)))
        found = Inputs(self.qualified(text), columns, id_text, self.unlabelled, leave_out)
        self.paths += found.paths
        return found

    def graph(self, text: str | None) -> object:
        """Return the graph that `--graph` names, as `audit` and `check` take it, or None."""
        if text is None:
            return None
        if (path := Path(text).expanduser()).is_file() and is_saved_graph(path):
            from niceness.loading import load

            self.paths.append(path)
            return load(path)
        is_key = isinstance(self.source.contents, AnnDataFile) and not is_existing_source(text)
        source = Source(f"{self.source.path}:{text}" if is_key else text)
        self.paths += source.contents.files()
        return source.graph()

    def rows_where(self, text: str) -> np.ndarray:
        """Return the mask of the rows for which `COLUMN=VALUE` holds."""
        name, _, wanted = text.partition("=")
        return _rows_where(self.column(name), name, wanted.removeprefix("="))

    @property
    def is_embedding(self) -> bool:
        """Whether the vectors are an `obsm` key or a table's vector column."""
        contents = self.source.contents
        if isinstance(contents, AnnDataFile):
            return (self.source.name or "X").rpartition("/")[2] in contents.obsm
        return isinstance(contents, ArrowTable) and self._columns is None

    def qualified(self, text: str) -> str:
        """Return `FILE:NAME` for a name in this file, and any other text as it is."""
        is_name = not is_existing_source(text) and self.source.contents.find(text)
        return f"{self.source.path}:{text}" if is_name else text

    def _locate(self, text: str) -> tuple[Source, str | None]:
        """Return the file that a flag's value refers to, and the name within it."""
        if self.source.contents.find(text) is not None or not is_existing_source(text):
            self.source.contents.require(text)
            return self.source, text
        if text not in self._opened:
            source = Source(text)
            self.paths += source.contents.files()
            is_same = source.has_same_rows(self.source)
            self._opened[text] = self.source if is_same else source, source.name
        return self._opened[text]

    def _order_in(self, other: Source, ignored: Collection[str | None] = ()) -> np.ndarray | None:
        """Return the other file's row for each of ours, by ids or names, unless they agree."""
        if other.has_same_rows(self.source):
            return None
        named = self.id_text and other.contents.find(self._locate(self.id_text)[1] or "id")
        by_names = None if named else match_by_names(self.source, self.n_rows, other, ignored)
        by_ids = self._match_by_ids(other, named, has_names=by_names is not None)
        titles = (self.source.path.name, other.path.name)
        if (match := common_match([m for m in (by_ids, by_names) if m], titles)) is None:
            return None
        # Once it names the rows, it is no candidate for the labels.
        if set(other.contents.names) - {match.name, other.contents.id_name}:
            other.contents.keys.append(match.name)
        if match.order is not None:
            files = f"{other.path} to those of {self.source.path}"
            _say(f"Matched the rows of {files} by {match.name!r}.")
        return match.order

    def _may_be_by_id(self, other: Source) -> bool:
        """Return whether our ids are shuffled row numbers, and the other file names no rows."""
        contents = other.contents
        if other.has_same_rows(self.source) or contents.id_name or contents.keys:
            return False
        if (ids := self.ids()) is None or ids.dtype.kind not in "iu" or are_row_numbers(ids):
            return False
        return np.array_equal(np.sort(ids), np.arange(self.n_rows))

    def _order_by_id(self, other: Source, values: object) -> np.ndarray | None:
        """Return our ids, if the data shows that they are the other file's row numbers."""
        ids = self.ids()
        assert ids is not None
        if reordering_fits_better(self.vectors, values, ids):
            self._ordered_by_id.add(other.path)
            _say(
                f"Matched the rows of {other.path} to those of {self.source.path} by its ids, "
                "which fit the data where positions do not."
            )
        return ids if other.path in self._ordered_by_id else None

    def _match_by_ids(self, other: Source, named: str | None, has_names: bool) -> Match | None:
        name = named or other.contents.id_name
        if not name or (ours := self.ids()) is None:
            return None
        theirs = _checked_ids(other, name, None)
        is_guess = not named and {name.lower(), str(self.source.contents.id_name).lower()} != {"id"}
        if has_names and (is_guess or are_row_numbers(ours) or are_row_numbers(theirs)):
            return None
        titles = (self.source.path.name, other.path.name)
        return Match(match_rows_by_id(ours, theirs, titles, is_guess), name)


def with_scanpy_input(data: str, reduced: Sequence[str]) -> tuple[str, ScanpyInput]:
    """Return `DATA`, with the name of the maps' input if it is an AnnData that names no part."""
    if not (reduced and data.lower().endswith(".h5ad")):
        return data, ScanpyInput()
    cells: Any = Source(data).contents
    names = [text.removeprefix(f"{data}:") for text in reduced]
    found = cells.input_of(filter(None, map(cells.find, names)))
    if not found.note:
        return (f"{data}:X" if all(map(cells.find, names)) else data), found
    is_outside = found.key != "X" and found.key not in cells.names
    return f"{data}:{'obsm/' if is_outside else ''}{found.key}", found


def qualified(data: str, text: str) -> str:
    """Return `FILE:NAME` for the name of an array beside `data`, and a file's name as it is."""
    return text if is_existing_source(text) else f"{Source(data).path}:{text}"


def filter_column(text: str | None) -> str | None:
    """Return the column in a flag's `COLUMN=VALUE`."""
    return text.partition("=")[0] if text and "=" in text and not is_existing_source(text) else None


def _checked_ids(source: Source, name: str | None, n_rows: int | None) -> np.ndarray:
    values = source.column(name, n_rows)
    return check_column(values, n_rows or len(values), f"the id column of {source.path}", "DATA")


def _rows_where(column: Any, name: str, wanted: str) -> np.ndarray:
    """Return the rows with that value, whatever its case, spacing or spelling as a number."""
    values = check_column(column, len(column), name, name)
    distinct, places = distinct_values(values)
    spelled = [normalize_text(label_as_text(value)) for value in distinct.tolist()]
    mask = (np.array(spelled) == normalize_text(label_as_text(wanted)))[places]
    if not mask.any():
        raise InputError(f"no row has {name}={wanted}; choose from {join_names(distinct.tolist())}")
    return mask


def say_remarks(source: Source) -> None:
    while source.contents.remarks:
        _say(source.contents.remarks.pop(0))


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def load_saved(path: str, kind: type[Saved]) -> Saved:
    """Return the `Plan` or the `Index` at that path, and refuse anything else."""
    from niceness.loading import load

    if not isinstance(found := load(path), kind):
        noun = kind.__name__.lower()
        command = "shrink" if noun == "plan" else "index"
        raise InputError(f"{path} is no {noun}; pass the file that `niceness {command} -o` wrote")
    return found
