"""CSV and TSV as people save them. Cells stay text until their column's role is known."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from niceness.base.errors import InputError
from niceness.formats import layout
from niceness.formats.numerals import decimal_mark, matches, to_numbers
from niceness.formats.table import Table
from niceness.formats.text import MOST_BYTES, open_text

HEAD_LINES, HEAD_CHARACTERS = 200, 2**20
BATCH_CELLS = 2**18
# A column's kind, and the decimal mark, are judged by about this many of its cells.
JUDGED_CELLS = 2000
USUAL_HEADERS = ("label", "labels", "class", "category", "target", "y", "id", "name")

Row = tuple[int, list[str]]  # with its line number


class Delimited(Table):
    def __init__(self, path: Path) -> None:
        self.path, self.n_empty = path, 0
        csv.field_size_limit(MOST_BYTES - 1)
        with open_text(path) as file:
            self.dialect = layout.choose_dialect(file.readlines(HEAD_CHARACTERS)[:HEAD_LINES])
            file.seek(0)
            rows = self._rows(file)
            if not (head := list(islice(rows, HEAD_LINES))):
                raise InputError(f"{path} is empty")
            header, start, remarks = self._layout(head)
            columns = self._columns(chain(head[start:], rows), len(header))
        self.has_header = any(header)
        named = [
            (name or ("Unnamed: 0" if self.has_header and not place else str(place)), cells)
            for place, (name, cells) in enumerate(zip(header, columns, strict=True))
            if name or not matches(cells, r"\s*").all()
        ]
        self.cells = dict(named)
        schema = pa.schema((name, _kind(cells)) for name, cells in named)
        super().__init__(path, schema, len(self.lines))
        self.remarks += remarks + [f"Skipped {self.n_empty:,} empty rows of {path}."] * (
            self.n_empty > 0
        )

    def pieces(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        if names[0] in self.matrices:
            yield pa.record_batch([self._vectors(names[0])], names)
            return
        texts = [pc.utf8_trim_whitespace(self.cells[name]) for name in names]
        mark = decimal_mark(pa.concat_arrays([_some(t) for t in texts]), self.dialect.delimiter)
        columns = [to_numbers(cells, mark or ".") for cells in texts]
        for name, numbers in zip(names, columns, strict=True):
            if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
                why = "a number" if mark else "clear, as the comma may mark decimals or thousands"
                raise self._bad_cell(name, bad[0], why)
        yield pa.record_batch(columns, names)

    def read(self, name: str) -> Any:
        """Labels and ids stay as they were typed, unless they are plainly numbers."""
        if name in self.matrices:
            return super().read(name)
        cells = pc.utf8_trim_whitespace(self.cells[name])
        if matches(cells, r"-?(?:0|[1-9]\d{0,17})(?:[.,]0+)?").all():
            return pc.replace_substring_regex(cells, "[.,].*", "").cast(pa.int64())
        if matches(cells, r"-?\d\.\d+[eE][-+]\d+").all():  # as NumPy's savetxt writes labels
            return cells.cast(pa.float64())
        return self.cells[name]

    def column(self, name: str | None, n_rows: int | None = None) -> Any:
        if len(self.names) == 1 and not self.has_header:
            first, *rest = self.cells[self.names[0]].to_pylist()
            title = first.strip().lower()
            is_title = title in USUAL_HEADERS or (
                len(rest) == n_rows and not layout.is_value(title)
            )
            if title == (name or "").lower() or (is_title and first not in rest):
                self.remarks.append(f"The first line of {self.path}, {first!r}, is its header.")
                return rest
        return super().column(name)

    def _rows(self, file: Any) -> Iterator[Row]:
        quoting: Any = csv.QUOTE_MINIMAL
        if self.dialect.delimiter == "\t":
            # Many writers of TSV quote nothing, so that a lone quotation mark is just text.
            if any(re.search(r'(^|\t)"([^"]*\t[^"]*)?$', line) for line in file if '"' in line):
                quoting = csv.QUOTE_NONE
            file.seek(0)
        reader = csv.reader(file, strict=True, quoting=quoting, **vars(self.dialect))
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield reader.line_num, row
                else:
                    self.n_empty += 1
        except csv.Error as error:
            raise InputError(
                f"{self.path} has a stray quotation mark at or before line {reader.line_num} "
                f"({error})"
            ) from None

    def _layout(self, head: list[Row]) -> tuple[list[str], int, list[str]]:
        """The columns' names, if any, where the vectors start, and remarks on that."""
        rows = [[cell.strip() for cell in row] for _, row in head]
        width = layout.usual_width(rows)
        start = layout.first_table_row(rows, width)
        first, body = rows[start], [row for row in rows[start + 1 :] if len(row) == width]
        remarks = [f"Skipped the title of {self.path}, above line {head[start][0]}."] * (start > 0)
        if len(first) == width - 1:  # R leaves out the heading of its row names
            first = ["", *first] if any(row[-1] for row in body) else [*first, ""]
        if len(first) == width and layout.has_header([first, *body], self.path):
            return first, start + 1, remarks
        remarks += [f"{self.path} has no header, so its columns are named 0, 1, ..."] * (width > 1)
        return [""] * width, start, remarks

    def _columns(self, rows: Iterator[Row], width: int) -> list[pa.Array]:
        self.lines: list[int] = []
        batches = []
        while batch := list(islice(rows, max(1, BATCH_CELLS // width))):
            for line, row in batch:
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{self.path} has {len(row)} cells in row {len(self.lines)} (line {line}), "
                        f"where most rows have {width}; fix or remove that row"
                    )
                self.lines.append(line)
            batches.append(
                pa.array([c for _, row in batch for c in row[:width]], pa.large_string())
            )
        if not batches:
            raise InputError(f"{self.path} has a header but no rows")
        places = [np.arange(0, len(batch), width) for batch in batches]
        return [
            pa.concat_arrays([b.take(p + column) for b, p in zip(batches, places, strict=True)])
            for column in range(width)
        ]

    def _vectors(self, name: str) -> pa.Array:
        cells = pc.utf8_trim_whitespace(self.cells[name])
        if (bad := np.flatnonzero(~matches(cells, layout.VECTOR.pattern))).size:
            raise self._bad_cell(name, bad[0], "a vector in brackets")
        inner = pc.utf8_trim(pc.utf8_slice_codeunits(cells, 1, -1), " \t\n")
        first = inner[0].as_py()
        mark = "," if ";" in first and "," in first else "."
        lists = pc.split_pattern_regex(inner, r"\s*;\s*" if ";" in first else r"\s*,\s*|\s+")
        numbers = to_numbers(lists.flatten(), mark)
        if (bad := np.flatnonzero(~np.isfinite(numbers))).size:
            row = pc.list_parent_indices(lists)[bad[0]].as_py()
            raise self._bad_cell(
                name, row, f"all numbers ({lists.flatten()[bad[0]].as_py()!r:.20})"
            )
        return pa.ListArray.from_arrays(lists.offsets, numbers)

    def _bad_cell(self, name: str, row: int, wanted: str) -> InputError:
        return InputError(
            f"{self.path} has {self.cells[name][row].as_py()!r:.40} in row {row} (line "
            f"{self.lines[row]}), column {name!r}, which is not {wanted}; fix that cell"
        )


def _some(cells: pa.Array) -> pa.Array:
    return cells[:: max(1, len(cells) // JUDGED_CELLS)]


def _kind(cells: pa.Array) -> pa.DataType:
    """By most of its cells, so that a bad one is refused and does not retype the column."""
    some = pc.utf8_trim_whitespace(_some(cells))
    given = max(1, (~matches(some, layout.MISSING.pattern)).sum())
    if 2 * matches(some, layout.VECTOR.pattern).sum() >= given:
        return pa.list_(pa.float64())
    is_numeric = 2 * matches(some, layout.NUMERAL.pattern).sum() >= given
    return pa.float64() if is_numeric else pa.large_string()


open_file = Delimited
