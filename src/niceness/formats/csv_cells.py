"""The cells of a CSV file.

PyArrow parses the file. Python's slower but more forgiving `csv` module reads the first rows,
locates errors, and rewrites a file that PyArrow cannot parse.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from niceness.base.errors import InputError
from niceness.base.threads import thread_count
from niceness.formats import layout
from niceness.formats.numerals import matches
from niceness.formats.text import MAX_BYTES, open_bytes, open_text

# The layout is judged by the first 10 lines, and up to 200 more if they are short (a heuristic).
MIN_HEAD_LINES, HEAD_LINES, HEAD_CHARACTERS = 10, 200, 2**17
BLOCK_BYTES = 2**22

Row = tuple[int, list[str]]  # a row's last line number, and its cells


class CsvCells:
    """`head` has the first rows that are not empty. Call `locate` before reading the table."""

    def __init__(self, path: Path) -> None:
        self.path, self.n_empty = path, 0
        csv.field_size_limit(MAX_BYTES - 1)
        with open_text(path) as file:
            filled = (line for line in file if line.strip())
            lines = list(islice(filled, MIN_HEAD_LINES))
            n_more = min(HEAD_LINES, HEAD_CHARACTERS // max(map(len, lines), default=1))
            lines += islice(filled, n_more)
        self.dialect = layout.choose_dialect(lines)
        with open_text(path) as file:
            # Many writers of TSV quote nothing, so that a lone quotation mark is just text.
            self.has_quoting = self.dialect.delimiter != "\t" or not any(
                re.search(r'(^|\t)"([^"]*\t[^"]*)?$', line) for line in file if '"' in line
            )
        self.longest = 4 * max(map(len, lines), default=0)
        self.head = list(islice(self._rows(), len(lines)))
        self._rewritten: bytes | None = None

    def locate(self, n_above: int, width: int) -> None:
        """Record that the table has `width` columns and follows `n_above` rows of `head`."""
        self.n_above, self.width = n_above, width

    def table(self, numbers: Collection[int], decimal_mark: str) -> pa.Table:
        """Return the table: the columns `numbers` as floats if they all parse, the rest as text."""
        for wanted in (numbers, ()) if numbers else ((),):
            with suppress(pa.ArrowInvalid):
                if self._is_trustworthy(table := self._parse(wanted, decimal_mark)):
                    return self._without_empty_rows(table)
        self._rewritten = self._rewrite()
        return self._without_empty_rows(self._parse((), decimal_mark))

    def text(self, position: int, with_empty_rows: bool = False) -> pa.ChunkedArray:
        """Return one column of `table` as it was typed."""
        cells = self._parse((), ".", [position]).column(0)
        return cells if self._kept is None or with_empty_rows else cells.filter(self._kept)

    def body(self) -> Iterator[list[str]]:
        """Yield each row of `table` as it was typed."""
        return (cells[: self.width] for _, cells in islice(self._rows(), self.n_above, None))

    def line_of(self, row: int) -> int:
        """Return the file's line number for a row of the table."""
        return next(islice(self._rows(), self.n_above + row, None))[0]

    def _parse(self, numbers: Collection[int], mark: str, only: Sequence[int] = ()) -> pa.Table:
        def on_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.replace(self.dialect.delimiter, "").strip():
                return "error"
            skipped.append(row)
            return "skip"

        skipped: list[pyarrow.csv.InvalidRow] = []
        is_direct, names = self._rewritten is None, list(map(str, range(self.width)))
        types = {n: pa.float64() if int(n) in numbers else pa.large_string() for n in names}
        table = pyarrow.csv.read_csv(
            open_bytes(self.path) if is_direct else pa.BufferReader(self._rewritten),
            pyarrow.csv.ReadOptions(
                use_threads=thread_count() > 1,
                block_size=min(2**30, max(BLOCK_BYTES, 2 * self.longest)),
                skip_rows=self.head[self.n_above - 1][0] if is_direct and self.n_above else 0,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter if is_direct else ",",
                quote_char='"' if self.has_quoting or not is_direct else False,
                newlines_in_values=not is_direct,
                ignore_empty_lines=False,
                invalid_row_handler=on_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                decimal_point=mark,
                include_columns=[names[position] for position in only],
            ),
        )
        pa.default_memory_pool().release_unused()  # the blocks of text
        if is_direct and not only:
            self.n_empty = len(skipped)
        return table

    def _is_trustworthy(self, table: pa.Table) -> bool:
        """Return false if PyArrow may have read past an unclosed quote, or kept leading spaces."""
        suspect = r"[\r\n]|^ " if self.dialect.skipinitialspace else r"[\r\n]"
        texts = (column for column in table.columns if column.type != pa.float64())
        return not any(pc.any(pc.match_substring_regex(text, suspect)).as_py() for text in texts)

    def _without_empty_rows(self, table: pa.Table) -> pa.Table:
        is_empty, self._kept = np.ones(len(table), bool), None
        for column in table.columns:
            is_number = column.type == pa.float64()
            is_empty &= column.is_null().to_numpy() if is_number else matches(column, r"\s*")
            if not is_empty.any():
                return table
        self.n_empty += int(is_empty.sum())
        self._kept = pa.array(~is_empty)
        return table.filter(self._kept)

    def _rewrite(self) -> bytes:
        """Return the table rewritten as regular CSV, or raise an error that names the bad row."""
        buffer = io.StringIO()
        writer, self.n_empty = csv.writer(buffer), 0
        for row, (line, cells) in enumerate(islice(self._rows(), self.n_above, None)):
            if len(cells) < self.width or any(map(str.strip, cells[self.width :])):
                raise InputError(
                    f"{self.path} has {len(cells)} cells in row {row} (line {line}), where most "
                    f"rows have {self.width}; {self._remedy(cells)}"
                )
            self.longest = max(self.longest, 4 * writer.writerow(cells[: self.width]))
        return buffer.getvalue().encode()

    def _remedy(self, cells: list[str]) -> str:
        split = re.search(r"(?<![\d.])\d{1,3}(,\d{3})+(\.\d+)?(?!\d)", ",".join(cells))
        if split and len(cells) > self.width and self.dialect.delimiter == ",":
            return f"if {split[0]} is one number, remove its thousands separator"
        return "fix or remove that row"

    def _rows(self) -> Iterator[Row]:
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE
        with open_text(self.path) as file:
            reader = csv.reader(file, strict=True, quoting=quoting, **vars(self.dialect))
            try:
                for row in reader:
                    if any(map(str.strip, row)):
                        yield reader.line_num, row
                    else:
                        self.n_empty += 1
            except csv.Error as error:
                raise InputError(
                    f"{self.path} has a stray quotation mark at or before line "
                    f"{reader.line_num} ({error})"
                ) from None
