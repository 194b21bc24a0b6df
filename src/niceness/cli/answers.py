"""What `niceness search` reads and searches, and where its answers go."""

import sys
from collections.abc import Callable
from itertools import chain
from json import dumps as to_json
from pathlib import Path

import numpy as np

from niceness.base.errors import InputError, printable, warn
from niceness.base.output import write_text
from niceness.base.progress_bar import showing_progress
from niceness.base.strict_json import dumps
from niceness.base.wording import counted
from niceness.cli.flags import Arguments
from niceness.cli.reading import Inputs, filter_column, load_saved
from niceness.cli.searches import allowed_ids
from niceness.cli.writing import check_outputs
from niceness.collection.collection import Collection
from niceness.collection.database import collection_files
from niceness.collection.results import Hits
from niceness.data.ids import distinct_ids
from niceness.data.vectors import NamedColumns
from niceness.formats.source import Source
from niceness.indexing.index import Index, index_state
from niceness.report.rows_file import write_columns, write_delimited
from niceness.stores.collection_store import parse_where

INDEX_FLAGS = ("allowed", "vectors", "no_rescore")
COLLECTION_K = 10


def search_index(given: Arguments) -> None:
    index = load_saved(given["index"], Index)
    if given["where"] is not None:
        raise InputError("--where goes with a collection; an index has no metadata, only --allowed")
    table, names, paths = _queries(given)
    paths.append(Path(given["index"]))
    full = None
    if given["vectors"] is not None:
        full = _full_vectors(given["vectors"], index, paths, given["leave_out"], given["id_column"])
    allowed = allowed_ids(given["allowed"], None, paths)
    check_outputs(given["json"], [given["rows"]], paths)
    rescore = False if given["no_rescore"] else None
    with showing_progress():
        ids, scores = index.search(table, given["k"], allowed, vectors=full, rescore=rescore)
    _report_ids(index, names, ids, scores, given["rows"], given["json"])


def search_collection(given: Arguments) -> None:
    for flag in INDEX_FLAGS:
        if given[flag] not in (None, False):
            why = "filters by --where" if flag == "allowed" else "always uses its own full vectors"
            raise InputError(f"--{flag.replace('_', '-')} goes with an index; a collection {why}")
    where, k = parse_where(given["where"]), COLLECTION_K if given["k"] is None else given["k"]
    table, names, paths = _queries(given)
    with Collection(given["index"], read_only=True) as collection:
        check_outputs(given["json"], [given["rows"]], paths + collection_files(given["index"]))
        found = collection.search(table, k, where)
    if (count := len(found[0])) < k:
        cause = "the collection has" if where is None else "the filter allows"
        warn(f"Each query got {counted(count, 'row')}, which is all that {cause}")
    _report_hits(collection.metric, names, found, given["rows"], given["json"])


def _queries(given: Arguments) -> tuple[NamedColumns, np.ndarray, list[Path]]:
    """Return the queries, their ids or row numbers, and the files that were read."""
    only, leave_out = given["only"], given["leave_out"]
    inputs = Inputs(given["queries"], [filter_column(only)], given["id_column"], None, leave_out)
    table, numbers = inputs.named, np.arange(inputs.n_rows)
    if only is not None:
        numbers = np.flatnonzero(inputs.rows_where(only))
        table = inputs.subset(numbers)
    names = inputs.ids()
    return table, numbers if names is None else names[numbers], list(inputs.paths)


def _full_vectors(
    text: str, index: Index, paths: list[Path], leave_out: list[str] | None, id_column: str | None
) -> NamedColumns | Callable[[np.ndarray], np.ndarray]:
    """Return the vectors of `--vectors`, or a lookup by id if their file has the index's ids."""
    find = Source(text).contents.find
    inputs = Inputs(text, list(map(find, leave_out or ())), id_column and find(id_column))
    paths += inputs.paths
    if (ids := inputs.ids()) is None:
        return inputs.named
    lookup = distinct_ids(ids)

    def fetch(wanted: np.ndarray) -> np.ndarray:
        if ((rows := lookup.rows(wanted)) < 0).any():
            raise InputError(f"{text} has no row with the id {wanted[rows < 0].tolist()[0]!r}")
        return inputs.vectors[rows]

    return fetch if lookup.rows(index.ids[:1]).min(initial=0) >= 0 else inputs.named


def _report_ids(
    index: Index,
    queries: np.ndarray,
    ids: np.ndarray,
    scores: np.ndarray,
    rows: str | None,
    json: str | None,
) -> None:
    """Print or write a table with a row for each query and each id found for it."""
    positions, ranks = np.nonzero(np.isfinite(scores))
    if n_short := int((~np.isfinite(scores[:, -1])).sum()):
        warn(f"{n_short:,} of the queries got under {ids.shape[1]} rows, as no more may be found")
    if index_state(index).metadata.changes():
        warn(index.certificate.notes[0])
    elif not index.is_certified:
        warn(
            "This index is not certified for its target recall; index.tune sets an effort that is."
        )
    found = ids[positions, ranks]
    if found.dtype == object and not index_state(index).storage.ids.are_text:
        found = found.astype(np.uint64)
    columns = {
        "query": queries[positions],
        "rank": ranks + 1,
        "id": found,
        "score": scores[positions, ranks],
    }
    document = {"metric": index.metric, "queries": queries, "ids": ids, "scores": scores}
    if not _write(columns, document, rows, json):
        write_delimited(_for_screen(columns), sys.stdout, "\t", "\n")


def _report_hits(
    metric: str, queries: np.ndarray, found: list[Hits], rows: str | None, json: str | None
) -> None:
    """Do the same for a collection, with its documents and its metadata if any row has those."""
    document: dict[str, object] = {"metric": metric, "queries": queries}
    cells = {}
    for name in ("ids", "scores", "documents", "metadata"):
        document[name] = lists = [getattr(hits, name) for hits in found]
        cells[name] = list(chain.from_iterable(lists))
    count, ids = len(found[0]), cells["ids"]
    are_numbers = all(isinstance(one, int) and abs(one) < 2**63 for one in ids)
    columns = {
        "query": np.repeat(queries, count),
        "rank": np.tile(np.arange(1, count + 1), len(found)),
        "id": np.array(ids, np.int64) if are_numbers else np.array([*map(str, ids)], object),
        "score": np.array(cells["scores"], float),
    }
    as_json = [to_json(one, ensure_ascii=False) if one else None for one in cells["metadata"]]
    for name, texts in (("document", cells["documents"]), ("metadata", as_json)):
        if any(texts):
            columns[name] = np.array(texts, object)
    if not _write(columns, document, rows, json):
        # Tabs and line ends are escaped, so nothing needs the quoting that makes JSON hard to read.
        lines = zip(*(values.tolist() for values in _for_screen(columns).values()), strict=True)
        sys.stdout.writelines("\t".join(map(str, line)) + "\n" for line in chain([columns], lines))


def _write(
    columns: dict[str, np.ndarray], document: object, rows: str | None, json: str | None
) -> bool:
    """Write the table and the JSON as asked, and return whether either was."""
    if rows is not None:
        write_columns(columns, rows)
        count = counted(len(columns["rank"]), "answer")
        print(f"Wrote {count} to {printable(rows)}.", file=sys.stderr)
    if json is not None:
        text = dumps(document)
        sys.stdout.write(text) if json == "-" else write_text(json, text)
    return rows is not None or json is not None


def _for_screen(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    shown = {
        name: np.array([printable(text or "") for text in values.tolist()], object)
        for name, values in columns.items()
        if values.dtype.kind == "O"
    }
    return columns | shown | {"score": columns["score"].astype(np.float32).astype(str)}
