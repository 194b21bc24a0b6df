"""`niceness upsert`."""

from typing import Annotated

from typer import Argument, Context, Option

from niceness.base.errors import InputError
from niceness.cli import flags


def upsert(
    context: Context,
    data: flags.Data,
    collection: Annotated[
        str, Argument(metavar="COLLECTION", help="Its file, which is created if there is none.")
    ],
    id_column: Annotated[
        str | None,
        Option(
            "--id",
            metavar="NAME",
            help="The column of ids.  [default: the file's own ids, or else new ones]",
        ),
    ] = None,
    documents: Annotated[
        str | None, Option(metavar="NAME", help="The column that holds each row's text.")
    ] = None,
    metadata: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A column of numbers that is metadata, and no part of the vector. Repeatable.",
        ),
    ] = None,
    leave_out: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column not to store at all. Repeatable.")
    ] = None,
    only: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Store just these rows of DATA.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="euclidean, cosine or dot.  [default: the collection's, or euclidean]",
        ),
    ] = None,
    recall: Annotated[
        float | None,
        Option(metavar="R", help="The least recall to keep.  [default: the collection's, or 0.95]"),
    ] = None,
    queries: Annotated[
        str | None,
        Option(
            metavar="DATA|COLUMN=VALUE",
            help="Real queries to certify on: other vectors, or rows that are then not stored.",
        ),
    ] = None,
    keep_queries: Annotated[
        bool,
        Option("--keep-queries", help="Save the queries in the collection, for later rebuilds."),
    ] = False,
    jobs: flags.Jobs = None,
) -> None:
    """Add a file's rows to a collection, replacing any that have the same ids."""
    from niceness.cli.records import read_records
    from niceness.cli.storing import store_records

    flags.limit_threads(context, jobs)
    if keep_queries and queries is None:
        raise InputError("--keep-queries saves the queries of --queries; pass that too")
    store_records(context, read_records(context.params))
