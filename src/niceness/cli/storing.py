"""Writing the rows of `niceness upsert` to a collection, and saying what was done."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from typer import Context

from niceness.base.arguments import check_recall
from niceness.base.errors import InputError, join_names
from niceness.base.progress import report_progress
from niceness.base.progress_bar import showing_progress
from niceness.base.wording import counted
from niceness.certifying.certificate import Certificate
from niceness.cli.flags import Arguments
from niceness.cli.metadata import odd_text_among_numbers
from niceness.cli.records import FileRecords
from niceness.cli.search_steps import after_upsert
from niceness.collection.arguments import check_batch, check_metric, check_rows
from niceness.collection.calibration import check_query_count
from niceness.collection.collection import Collection
from niceness.collection.database import DEFAULT_METRIC, DEFAULT_RECALL, is_collection
from niceness.collection.rows import check_width
from niceness.collection.upkeep import MIN_INDEXED_ROWS
from niceness.data.vectors import NamedColumns
from niceness.formats.source import FORMATS
from niceness.report.certificate_summary import claim
from niceness.report.terminal import paragraphs_text, steps_text

MAX_NAMES_SHOWN = 8


class Target(NamedTuple):
    """The collection before the write, or else the one that will be created."""

    metric: str
    recall: float
    dimensions: int | None = None
    n_rows: int = 0
    n_replaced: int = 0


def store_records(context: Context, records: FileRecords) -> None:
    given, inputs = context.params, records.inputs
    recall = None if given["recall"] is None else check_recall(given["recall"])
    before = _target(given, records.ids)
    vectors = inputs.vectors if len(records.rows) == inputs.n_rows else inputs.vectors[records.rows]
    vectors = check_rows(vectors, inputs.source.title, before.metric)[0]
    batch = (
        records.ids,
        NamedColumns(vectors, inputs.named.column_names),
        records.documents,
        records.columns.records(records.rows),
    )
    # Opening the collection creates its file or records its recall, so every check comes first.
    check_width(vectors.shape[1], before.dimensions, inputs.source.title)
    check_batch(*batch, before.metric)
    if records.queries is not None:
        _check_queries(records, before._replace(recall=recall or before.recall), vectors.shape[1])
    certificate = None
    with showing_progress(), Collection(given["collection"], given["metric"], recall) as collection:
        report_progress("Storing the rows")
        collection.upsert(*batch)
        if records.queries is not None:
            certificate = collection.optimize(records.queries, keep_queries=given["keep_queries"])
        elif before.n_rows and collection.recall != before.recall:
            collection.optimize()  # or every process that searches it would test the new recall
        after = Target(collection.metric, collection.recall, collection.dimensions, len(collection))
    after = after._replace(n_replaced=before.n_replaced)
    print(paragraphs_text(_summary(given, records, after, certificate)), end="\n\n")
    print(steps_text(after_upsert(context, records)))


def _target(given: Arguments, ids: np.ndarray) -> Target:
    path, metric = Path(given["collection"]).expanduser(), check_metric(given["metric"])
    if is_collection(path):
        with Collection(path, given["metric"], read_only=True) as old:
            n_replaced = sum(name in old for name in ids.tolist()) if len(old) else 0
            return Target(old.metric, old.recall, old.dimensions, len(old), n_replaced)
    if path.suffix.lower() in FORMATS:
        raise InputError(
            f"{path} has the ending of a file of vectors; name the collection last, as in docs.db"
        )
    return Target(metric or DEFAULT_METRIC, DEFAULT_RECALL)


def _check_queries(records: FileRecords, target: Target, width: int) -> None:
    queries = check_rows(records.queries, "--queries", target.metric)[0]
    check_width(queries.shape[1], width, "--queries")
    n_rows = target.n_rows + len(records.rows) - target.n_replaced
    if target.recall < 1 and n_rows >= MIN_INDEXED_ROWS:
        check_query_count(len(queries), target.recall)


def _summary(
    given: Arguments, records: FileRecords, after: Target, certificate: Certificate | None
) -> Iterator[str]:
    replaced = f" and replaced {after.n_replaced:,}" if after.n_replaced else ""
    yield (
        f"Added {counted(len(records.rows) - after.n_replaced, 'row')}{replaced}. "
        f"{given['collection']} now holds {counted(after.n_rows, 'row')} of {after.dimensions:,} "
        f"dimensions ({after.metric})."
    )
    yield " ".join(_column_sentences(given, records))
    if after.recall == 1:
        yield "Its searches are exact."
    elif after.n_rows < MIN_INDEXED_ROWS:
        is_unused = records.queries is not None and not given["keep_queries"]
        yield (
            f"Its searches are exact until it has {MIN_INDEXED_ROWS:,} rows, and will then keep a "
            f"recall of {after.recall:g}."
            + (" So the queries were not used; --keep-queries saves them." if is_unused else "")
        )
    elif certificate is not None:
        yield claim(certificate)
    else:
        yield (
            f"It certifies a recall of {after.recall:g} on its own rows. Real queries can be "
            "harder, and --queries certifies it on those."
        )


def _column_sentences(given: Arguments, records: FileRecords) -> Iterator[str]:
    """Account for every column of the file."""
    if records.id_name is None:
        yield f"The rows had no ids, so they got new ones such as {records.ids[0]!r}."
    else:
        yield f"Ids: {records.id_name}."
    if given["documents"] is not None:
        yield f"Documents: {given['documents']}."
    if records.columns.stored:
        yield f"Metadata: {join_names(records.columns.stored, MAX_NAMES_SHOWN)}."
    for name, values in records.columns.stored.items():
        if (odd := odd_text_among_numbers(values)) is not None:
            yield f"{name} is stored as text, since {odd!r} is no number; so filter it by text."
    skipped = records.columns.skipped
    for reason in dict.fromkeys(skipped.values()):
        names = [name for name in skipped if skipped[name] == reason]
        yield f"Not stored: {join_names(names, MAX_NAMES_SHOWN)} ({reason})."
