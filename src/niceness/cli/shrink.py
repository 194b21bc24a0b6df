"""`niceness shrink`, `apply` and `recipe`."""

import sys
from typing import Annotated

from typer import Argument, Context, Exit, Option

from niceness.base.errors import InputError, printable
from niceness.cli import flags


def shrink(
    context: Context,
    data: flags.Data,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="PLAN", help="Where to save the plan (.npz).")
    ] = None,
    recall: flags.Recall = None,
    accuracy_loss: flags.AccuracyLoss = None,
    ndcg_loss: flags.NdcgLoss = None,
    max_bytes: Annotated[
        int | None,
        Option(metavar="N", help="A budget per vector; alone, it gets the best that fits."),
    ] = None,
    margin: flags.Margin = 0,
    store: Annotated[
        str | None,
        Option(metavar="NAME", help="Only what pgvector, lancedb, qdrant or faiss can hold."),
    ] = None,
    labels: flags.Labels = None,
    unlabelled: flags.Unlabelled = None,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    queries: flags.Queries = None,
    query_labels: flags.QueryLabels = None,
    qrels: flags.Qrels = None,
    metric: flags.SearchMetric = "euclidean",
    k: flags.K = 10,
    rescore: flags.Rescore = None,
    codecs: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="all, portable, faiss, native, pq or a spec. Repeatable."),
    ] = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Find the fewest bytes per vector that keep recall or accuracy, with a certificate."""
    from niceness.certifying.goal import TargetNotMet
    from niceness.cli.queries import open_database, shared_arguments
    from niceness.cli.search_steps import after_shrink
    from niceness.cli.writing import check_outputs, report
    from niceness.report.plan_summary import frontier_table
    from niceness.report.terminal import table_text
    from niceness.shrinking.plan_file import plan_json
    from niceness.shrinking.run import shrink as run

    flags.limit_threads(context, jobs)
    inputs = open_database(context.params)
    arguments = shared_arguments(context.params, inputs, inputs.paths)
    check_outputs(json, [output, html], inputs.paths)
    try:
        plan = run(
            **arguments,
            ids=inputs.ids() if qrels else None,
            max_bytes=max_bytes,
            store=store,
            rescore=rescore,
            codecs=codecs or "all",
            client=flags.dask_client(context, scheduler),
        )
    except TargetNotMet as failure:
        table = table_text(frontier_table(failure.frontier, None))
        print(f"{table}\n\nniceness: {printable(str(failure))}", file=sys.stderr)
        raise Exit(1) from None
    if output is not None:
        plan.save(output)
    report(plan, context, lambda: plan_json(plan), after_shrink(context))


def apply(
    context: Context,
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan that shrink saved.")],
    data: flags.Data,
    output: Annotated[
        str, Option("-o", "--output", metavar="CODES", help="Where to write the codes (.npy).")
    ],
    skip: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Rows not to encode, such as the queries.")
    ] = None,
    leave_out: flags.LeaveOutOrLabels = None,
    id_column: flags.Id = None,
    jobs: flags.Jobs = None,
) -> None:
    """Encode vectors with a plan."""
    from pathlib import Path

    from niceness.base.progress_bar import showing_progress
    from niceness.cli.reading import Inputs, filter_column, load_saved
    from niceness.cli.search_steps import after_apply
    from niceness.cli.writing import check_outputs
    from niceness.formats.source import FORMATS
    from niceness.report.terminal import steps_text
    from niceness.shrinking.plan import Plan

    flags.limit_threads(context, jobs)
    if Path(output).suffix.lower() in FORMATS.keys() - {".npy"}:
        raise InputError(f"codes are written in NumPy's .npy format, not as {output}; rename it")
    found = load_saved(plan, Plan)
    inputs = Inputs(data, [filter_column(skip)], id_column, leave_out=leave_out)
    table = inputs.named if skip is None else inputs.subset(~inputs.rows_where(skip))
    check_outputs(None, [output], [Path(plan), *inputs.paths])
    with showing_progress():
        found.encode_file(table, output)
    n_rows, certified = table.matrix.shape[0], found.certificate.database_rows
    print(f"Wrote {n_rows:,} codes of {found.bytes_per_vector:,} bytes to {printable(output)}.")
    if skip is not None:
        print("Code i is that of the i-th row that was not skipped.")
    if n_rows > 2 * certified:
        print(
            f"The certificate is for {certified:,} rows, and recall tends to fall as a database "
            "grows; measure it again with niceness certify --plan.",
            file=sys.stderr,
        )
    print(steps_text(after_apply(plan, output)))


def recipe(
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan made with --store.")],
) -> None:
    """Print a program that puts a plan's codes in its store, and searches them."""
    from niceness.cli.reading import load_saved
    from niceness.shrinking.plan import Plan

    print(load_saved(plan, Plan).recipe(plan), end="")
