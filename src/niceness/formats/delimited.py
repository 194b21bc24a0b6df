"""CSV and TSV files: which columns hold numbers, and how those numbers are written."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from niceness.base.errors import InputError, join_names
from niceness.data.labels import uses_default_missing_markers
from niceness.formats import layout
from niceness.formats.csv_cells import CsvCells
from niceness.formats.numerals import decimal_mark, matches, to_numbers
from niceness.formats.table import ArrowTable

# A column's type and its decimal mark are inferred from about this many of its cells.
JUDGED_CELLS = 2000
USUAL_HEADERS = ("label", "labels", "class", "category", "target", "y", "id", "name")
# What R, spreadsheets, databases and data frames write where there is no value.
MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")


class Delimited(ArrowTable):
    def __init__(self, path: Path) -> None:
        self.path, self.cells = path, CsvCells(path)
        if not self.cells.head:
            raise InputError(f"{path} is empty")
        header, start, remarks = self._layout()
        if start == len(self.cells.head):
            raise InputError(f"{path} has a header but no rows")
        self.cells.locate(start, len(header))
        self.table = self.cells.table(*self._plain_numbers(start, len(header)))
        self.header, self.has_header = header, any(header)
        self.positions, fields = {}, []
        for at, (name, cells) in enumerate(zip(header, self.table.columns, strict=True)):
            if name or cells.type == pa.float64() or not matches(cells, r"\s*").all():
                name = name or ("Unnamed: 0" if self.has_header and at == 0 else str(at))
                self.positions[name] = at
                fields.append((name, _column_type(cells)))
        super().__init__(path, pa.schema(fields), len(self.table))
        self.remarks += remarks
        if self.cells.n_empty:
            self.remarks.append(f"Skipped {self.cells.n_empty:,} empty rows of {path}.")

    def batches(self, names: list[str]) -> Iterable[pa.RecordBatch]:
        columns = {name: self.table.column(self.positions[name]) for name in names}
        typed = {
            name: pc.utf8_trim_whitespace(cells)
            for name, cells in columns.items()
            if cells.type != self.schema.field(name).type
        }
        if typed:
            sample = pa.concat_arrays([_sample(cells) for cells in typed.values()])
            mark = decimal_mark(sample, self.cells.dialect.delimiter)
        for name, cells in typed.items():
            columns[name] = numbers = to_numbers(cells, mark or ".")
            if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
                raise self._bad_number_error(name, int(bad[0]), mark)
        return pa.table(list(columns.values()), list(columns)).to_batches(4096)

    def vectors(self, name: str | None, reserved: Collection[str] = ()) -> object:
        matrix = super().vectors(name, reserved)
        self.columns = self.columns if self.has_header else None
        return matrix

    def read(self, name: str) -> object:
        return super().read(name) if name in self.matrices else _numbers_or_text(self._text(name))

    def column(self, name: str | None, n_rows: int | None = None) -> Any:
        """Return a column. In a file of one column, decide here whether it has a header."""
        if len(self.names) > 1:
            return super().column(name)
        cells = self._text(self.names[0]).to_pylist()
        title = "" if self.has_header else cells[0].strip().lower()
        is_extra_line = len(cells) - 1 == n_rows and not layout.is_value(title)
        is_title = title in USUAL_HEADERS or is_extra_line
        is_header = title == (name or "").lower() or (is_title and cells[0] not in cells[1:])
        start = 1 if title and is_header else 0
        if start:
            self.remarks.append(f"The first line of {self.path}, {cells[0]!r}, is its header.")
        if len(cells) - start != n_rows and self.cells.n_empty:
            # In a lone column, an empty line may be a row with no value.
            whole = self.cells.text(self.positions[self.names[0]], with_empty_rows=True).to_pylist()
            if len(whole) - start == n_rows:
                self.remarks[:] = [text for text in self.remarks if "empty rows" not in text]
                return whole[start:]
        return cells[1:] if start else super().column(name)

    def labels(self, name: str | None, n_rows: int, unlabelled: Sequence[str] | None) -> Any:
        found = self.column(name, n_rows)
        cells = pa.array(found, pa.large_string()) if isinstance(found, list) else found
        if getattr(cells, "type", None) != pa.large_string():
            return cells
        trimmed = pc.utf8_trim_whitespace(cells)
        defaults = MISSING_MARKERS if uses_default_missing_markers(unlabelled) else ()
        is_marker = pc.is_in(trimmed, pa.array(["", *(unlabelled or ()), *defaults], cells.type))
        if seen := set(trimmed.filter(is_marker).to_pylist()) - {"", *(unlabelled or ())}:
            self.remarks.append(
                f"In {self.path}, {join_names(map(repr, sorted(seen)))} is read as no label. If it "
                "is a class, pass --unlabelled ''."
            )
        return _numbers_or_text(pc.if_else(is_marker, pa.scalar(None, cells.type), cells))

    def is_surely_vectors(self, cells: pa.Array) -> bool:
        """Return whether most cells start with a bracket, which is how a CSV stores a list."""
        return bool(matches(cells, r"(?s)\s*[\[({]\s*[-+.\d].*").mean() >= 0.5)

    def describe_row(self, row: int) -> str:
        return f"row {row} (line {self.cells.line_of(row)})"

    def not_finite_error(self, name: str, row: int) -> InputError:
        return self._bad_number_error(name, row, ".")

    def _text(self, name: str) -> pa.ChunkedArray:
        cells = self.table.column(position := self.positions[name])
        return self.cells.text(position) if cells.type == pa.float64() else cells

    def _layout(self) -> tuple[list[str], int, list[str]]:
        """Return the column names, the first data row's position in the head, and remarks."""
        head = self.cells.head
        rows = [[cell.strip() for cell in row] for _, row in head]
        width = layout.usual_width(rows)
        start = layout.first_table_row(rows, width)
        first, body = rows[start], [row for row in rows[start + 1 :] if len(row) == width]
        title = f"Skipped the title of {self.path}, above line {head[start][0]}."
        remarks = [title] if start else []
        if len(first) == width - 1:  # R leaves out the heading of its row names
            first = ["", *first] if any(row[-1] for row in body) else [*first, ""]
        if len(first) == width and layout.has_header([first, *body], self.path):
            return first, start + 1, remarks
        if width > 1:
            remarks.append(f"{self.path} has no header, so its columns are named 0, 1, ...")
        return [""] * width, start, remarks

    def _plain_numbers(self, start: int, width: int) -> tuple[set[int], str]:
        """Return the columns whose first cells PyArrow can convert, and their decimal mark."""
        rows = [row for _, row in self.cells.head[start:] if len(row) == width]
        cells = pc.utf8_trim_whitespace(pa.array(list(chain(*rows)), pa.large_string()))
        numerals = cells.filter(matches(cells, layout.NUMERAL.pattern))
        if not rows or not (mark := decimal_mark(numerals, self.cells.dialect.delimiter)):
            return set(), "."
        is_plain = matches(cells, layout.NUMBER.pattern.replace(r"\.", f"[{mark}]"))
        return set(np.flatnonzero(is_plain.reshape(-1, width).all(axis=0)).tolist()), mark

    def _bad_number_error(self, name: str, row: int, mark: str | None) -> InputError:
        text, why = self._text(name)[row].as_py(), "is not a number; fix that cell"
        if mark is None:
            why = "is not clear, as the comma may mark decimals or thousands; fix that cell"
        elif re.search(r"\d[.,]\d{3}(?!\d)", text) and layout.NUMERAL.fullmatch(text.strip()):
            why = (
                f"may hold a thousands separator, where other cells mark decimals with {mark!r}; "
                "write it as they do, with no separator"
            )
        cell = f"{self.describe_row(row)}, column {name!r}"
        return InputError(f"{self.path} has {text!r:.40} in {cell}, which {why}")


def _numbers_or_text(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of labels or ids as numbers if it clearly is, and otherwise as text."""
    cells = pc.utf8_trim_whitespace(text)
    # Three zeros after a mark may be thousands.
    if matches(cells.drop_null(), r"-?(?:0|[1-9]\d{0,17})(?:[.,](?:0{1,2}|0{4,}))?").all():
        return pc.replace_substring_regex(cells, "[.,].*", "").cast(pa.int64())
    if matches(cells.drop_null(), r"-?\d\.\d+[eE][-+]\d+").all():  # as NumPy's savetxt writes
        return cells.cast(pa.float64())
    return text


def _sample(cells: pa.ChunkedArray) -> pa.Array:
    return cells[:: max(1, len(cells) // JUDGED_CELLS)].combine_chunks()


def _column_type(cells: pa.ChunkedArray) -> pa.DataType:
    """Return the type of most cells, so that a bad cell is an error and not a text column."""
    if cells.type == pa.float64():
        return cells.type
    sample = pc.utf8_trim_whitespace(_sample(cells))
    n_present = max(1, (~matches(sample, layout.MISSING.pattern)).sum())
    is_numeric = 2 * matches(sample, layout.NUMERAL.pattern).sum() >= n_present
    return pa.float64() if is_numeric else pa.large_string()


open_file = Delimited
