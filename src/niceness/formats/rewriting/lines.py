"""A copy of a CSV or JSON Lines file, in which every cell that is not edited stays as typed."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from niceness.formats.delimited import Delimited
from niceness.formats.jsonl import JsonLines
from niceness.formats.rewriting.edits import Edits, as_text, plain
from niceness.formats.text import open_text


@contextmanager
def text_output(draft: Path, compression: str | None) -> Iterator[TextIO]:
    stream = pa.output_stream(str(draft), compression=compression)
    with io.TextIOWrapper(stream, encoding="utf-8", newline="") as file:
        yield file


def write_delimited(table: Delimited, edits: Edits, file: TextIO, delimiter: str) -> None:
    """Write the table without any title above it. Added columns give it a header if it had none."""
    added = [name for name in edits.columns if name not in table.positions]
    width = len(table.header)
    positions = table.positions | {name: width + at for at, name in enumerate(added)}
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    if table.has_header or added:
        writer.writerow([*(table.header if table.has_header else range(width)), *added])
    for row, (cells, is_kept) in enumerate(zip(table.cells.body(), edits.keep, strict=True)):
        if is_kept:
            cells += [""] * len(added)
            for name, value in _new_values(edits, row).items():
                cells[positions[name]] = "" if value is None else as_text(value)
            writer.writerow(cells)


def write_json_lines(records: JsonLines, edits: Edits, file: TextIO) -> None:
    with open_text(records.path) as source:
        lines = (line for line in source if line.strip())
        for row, (line, is_kept) in enumerate(zip(lines, edits.keep, strict=True)):
            if is_kept and (values := _new_values(edits, row)):
                record = json.loads(line)
                record = record if isinstance(record, dict) else {"vector": record}
                for name, value in values.items():
                    is_cell = name in edits.cells
                    _set(record, name, _like(value, records.samples[name]) if is_cell else value)
                line = json.dumps(record)
            if is_kept:
                file.write(line.rstrip("\n") + "\n")


def _new_values(edits: Edits, row: int) -> dict[str, object]:
    whole = {name: plain(values[row]) for name, values in edits.columns.items()}
    return whole | {name: plain(new[row]) for name, new in edits.cells.items() if row in new}


def _like(value: object, samples: list[object]) -> object:
    """Return the value as text among texts, and as a number among numbers if it spells one."""
    if value is None or not samples:
        return value
    if isinstance(samples[0], str):
        return as_text(value)
    try:
        parsed = json.loads(value.lower()) if isinstance(value, str) else value
    except ValueError:
        return value
    return parsed if isinstance(parsed, int | float) else value


def _set(record: dict[str, object], name: str, value: object) -> None:
    """Set the value at a name whose dots may lead into nested objects."""
    for key, inner in record.items():
        if name not in record and isinstance(inner, dict) and name.startswith(f"{key}."):
            _set(inner, name.removeprefix(f"{key}."), value)
            return
    record[name] = value
