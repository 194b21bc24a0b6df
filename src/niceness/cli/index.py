"""`niceness index` and `niceness search`."""

import sys
from typing import Annotated

from typer import Argument, Context, Exit, Option

from niceness.base.errors import printable
from niceness.cli import flags


def index(
    context: Context,
    data: flags.Data,
    output: Annotated[str, Option("-o", "--output", metavar="INDEX", help="Where to save it.")],
    recall: Annotated[
        float | None,
        Option(
            metavar="R", help="The least recall to certify.  [default: 0.95, if no other target]"
        ),
    ] = None,
    accuracy_loss: flags.AccuracyLoss = None,
    ndcg_loss: flags.NdcgLoss = None,
    margin: flags.Margin = 0,
    queries: flags.Queries = None,
    metric: flags.SearchMetric = "euclidean",
    k: flags.K = 10,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    labels: flags.Labels = None,
    query_labels: flags.QueryLabels = None,
    unlabelled: flags.Unlabelled = None,
    qrels: flags.Qrels = None,
    max_bytes: Annotated[
        float | None, Option(metavar="N", help="The most that the file may take for each row.")
    ] = None,
    rescore: flags.Rescore = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Build a small, fast index that is certified to meet a target."""
    from niceness.certifying.certificate import certificate_json
    from niceness.certifying.goal import TargetNotMet
    from niceness.cli.queries import open_database, shared_arguments
    from niceness.cli.search_steps import after_index
    from niceness.cli.writing import check_outputs, report
    from niceness.indexing.build import build_index

    flags.limit_threads(context, jobs)
    inputs = open_database(context.params)
    arguments = shared_arguments(context.params, inputs, inputs.paths)
    if accuracy_loss is None:  # the labels then serve no target
        arguments |= {"labels": None, "query_labels": None}
    check_outputs(json, [output, html], inputs.paths)
    try:
        built = build_index(
            **arguments,
            ids=inputs.ids(),
            max_bytes=max_bytes,
            rescore=rescore,
            client=flags.dask_client(context, scheduler),
        )
    except TargetNotMet as failure:
        print(f"niceness: {printable(str(failure))}", file=sys.stderr)
        raise Exit(1) from None
    built.save(output)
    facts = {
        "n_rows": len(built),
        "effort": built.effort,
        "bytes_per_vector": built.bytes_per_vector,
    }
    steps = after_index(context, bool(built.certificate.rescore))
    report(built, context, lambda: certificate_json(built.certificate, **facts), steps)


def search(
    context: Context,
    index: Annotated[
        str, Argument(metavar="INDEX|COLLECTION", help="What `niceness index` or `upsert` wrote.")
    ],
    queries: Annotated[str, Argument(metavar="QUERIES", help="FILE or FILE:NAME.")],
    k: Annotated[
        int | None,
        Option("-k", "--k", metavar="N", help="Rows per query.  [default: as certified]"),
    ] = None,
    rows: Annotated[
        str | None,
        Option(
            metavar="PATH", help="Write the answers as CSV, TSV or Parquet, and not to the screen."
        ),
    ] = None,
    only: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Ask just these rows of QUERIES.")
    ] = None,
    where: Annotated[
        str | None,
        Option(metavar="JSON", help="""A collection's filter, such as '{"topic": 5}'."""),
    ] = None,
    allowed: Annotated[
        str | None, Option(metavar="FILE[:NAME]", help="The only ids that an index may find.")
    ] = None,
    vectors: Annotated[
        str | None, Option(metavar="DATA", help="The full vectors, to score the best rows exactly.")
    ] = None,
    no_rescore: Annotated[
        bool,
        Option("--no-rescore", help="Search without --vectors, though it was certified with them."),
    ] = False,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOutOrLabels = None,
    json: flags.Json = None,
    jobs: flags.Jobs = None,
) -> None:
    """Find each query's nearest rows in an index or a collection."""
    from niceness.cli import answers
    from niceness.collection.database import is_collection
    from niceness.report.rows_file import check_rows_path

    flags.limit_threads(context, jobs)
    if rows is not None:
        check_rows_path(rows)
    (answers.search_collection if is_collection(index) else answers.search_index)(context.params)
