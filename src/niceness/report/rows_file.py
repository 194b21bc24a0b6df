"""Per-row values as a CSV, TSV or Parquet file."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from niceness.auditing.result import Audit
from niceness.base.arguments import one_of
from niceness.base.output import PathLike, atomic_write
from niceness.base.serialising.arrays import text_as_objects
from niceness.checking.batches.result import BatchCheck
from niceness.checking.result import Check
from niceness.data.blocks import spans
from niceness.formats.layout import NUMBER
from niceness.graphs.result import NeighborGraph

DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# Cells become Python objects for this many lines at a time, which bounds their memory.
LINES_PER_WRITE = 2**16


def check_rows_path(path: PathLike) -> str:
    return one_of(Path(path).suffix, "ending for a file of rows", [*DELIMITERS, ".parquet"])


def write_rows(
    results: Sequence[Audit | Check | BatchCheck], path: PathLike, title: str | None = "reduction"
) -> None:
    """Write every result's rows in turn, with its name in a last column of that `title`.

    A column that only some results have is empty for the others.
    """
    count, columns = len(results[0].rows["row"]), {}
    for name, values in {n: v for result in results for n, v in result.rows.items()}.items():
        gaps = np.full(count, "", object) if values.dtype == object else np.full(count, np.nan)
        columns[name] = np.concatenate([result.rows.get(name, gaps) for result in results])
    if title:
        columns[title] = np.repeat(np.array([result.name for result in results], object), count)
    write_columns(columns, path)


def write_edges(graph: NeighborGraph, ids: np.ndarray | None, path: PathLike) -> None:
    """Write a line for each neighbour of each row, with the ids of both if the rows have any."""
    rows = np.repeat(np.arange(graph.n_rows, dtype=np.int32), graph.k)
    columns = {
        "row": rows,
        "rank": np.tile(np.arange(1, graph.k + 1, dtype=np.int32), graph.n_rows),
        "neighbor": graph.indices.ravel(),
        "distance": graph.distances.ravel(),
    }
    if ids is not None:
        ids = text_as_objects(ids)
        columns |= {"id": ids[rows], "neighbor_id": ids[columns["neighbor"]]}
    write_columns(columns, path)


def write_columns(columns: dict[str, np.ndarray], path: PathLike) -> None:
    suffix = check_rows_path(path)
    with atomic_write(path) as draft:
        if suffix == ".parquet":
            import pyarrow as pa
            import pyarrow.parquet as pq

            pq.write_table(pa.table(columns), draft)
        else:
            write_text_columns(columns, draft, DELIMITERS[suffix])


def write_text_columns(columns: dict[str, np.ndarray], draft: Path, delimiter: str) -> None:
    with draft.open("w", newline="", encoding="utf-8") as file:
        safe = {name: _without_formulas(values) for name, values in columns.items()}
        write_delimited(safe, file, delimiter)


def write_delimited(
    columns: dict[str, np.ndarray], file: TextIO, delimiter: str, ending: str = "\r\n"
) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator=ending)
    writer.writerow(columns)
    for span in spans(max(map(len, columns.values())), LINES_PER_WRITE):
        writer.writerows(zip(*(_cells(values[span]) for values in columns.values()), strict=True))


def _cells(values: np.ndarray) -> list[object]:
    return [None if value != value else value for value in values.tolist()]


def _without_formulas(values: np.ndarray) -> np.ndarray:
    """Return text with an apostrophe wherever a spreadsheet would run it as a formula."""
    if values.dtype.kind not in "UO":
        return values
    return np.array([f"'{text}" if _is_formula(text) else text for text in values.tolist()], object)


def _is_formula(text: object) -> bool:
    if not isinstance(text, str):
        return False
    return text.lstrip(" ").startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text.strip(" "))
