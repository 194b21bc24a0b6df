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
    queries: flags.Queries = None,
    query_labels: flags.QueryLabels = None,
    qrels: flags.Qrels = None,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, cosine or dot.")] = "euclidean",
    k: flags.K = 10,
    rescore: Annotated[
        int | None, Option(metavar="N", help="Reorder the best N by the full vectors.")
    ] = None,
    codecs: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="all, portable, faiss, native, pq or a spec. Repeatable."),
    ] = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    jobs: flags.Jobs = None,
) -> None:
    """Find the fewest bytes per vector that keep recall or accuracy, with a certificate."""
    from niceness.certifying.goal import TargetNotMet
    from niceness.cli.queries import own_column, query_arguments
    from niceness.cli.reading import Inputs, query_column
    from niceness.cli.writing import check_outputs, report
    from niceness.report.plan_summary import frontier_table
    from niceness.report.terminal import table_text
    from niceness.shrinking.plan_file import plan_json
    from niceness.shrinking.run import shrink as run

    flags.threads_for(context, jobs)
    inputs = Inputs(
        data, [labels, query_column(queries), own_column(queries, qrels)], id_column, unlabelled
    )
    label_values = inputs.labels(labels)
    asked = query_arguments(inputs, queries, labels, query_labels, qrels, inputs.paths)
    check_outputs(json, [output, html], inputs.paths)
    try:
        plan = run(
            inputs.named,
            recall=recall,
            k=k,
            metric=metric,
            ids=inputs.ids() if qrels else None,
            labels=label_values,
            ndcg_loss=ndcg_loss,
            max_bytes=max_bytes,
            margin=margin,
            store=store,
            unlabelled=unlabelled,
            accuracy_loss=accuracy_loss,
            rescore=rescore,
            codecs=codecs or "all",
            confidence_level=confidence_level,
            client=flags.client_for(context, scheduler),
            random_state=seed,
            **asked,
        )
    except TargetNotMet as failure:
        table = table_text(frontier_table(failure.frontier, None))
        print(f"{table}\n\nniceness: {printable(str(failure))}", file=sys.stderr)
        raise Exit(1) from None
    if output is None:
        print("The plan is not saved; add -o PLAN to keep it.", file=sys.stderr)
    else:
        plan.save(output)
    report(plan, json, html, lambda: plan_json(plan))


def apply(
    context: Context,
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan that shrink saved.")],
    data: flags.Data,
    output: Annotated[
        str, Option("-o", "--output", metavar="CODES", help="Where to write the codes (.npy).")
    ],
    labels: flags.LeftOut = None,
    id_column: flags.Id = None,
    jobs: flags.Jobs = None,
) -> None:
    """Encode vectors with a plan."""
    from pathlib import Path

    from niceness.base.progress_bar import showing_progress
    from niceness.cli.reading import Inputs, load_plan
    from niceness.cli.writing import check_outputs
    from niceness.formats.source import FORMATS

    flags.threads_for(context, jobs)
    if Path(output).suffix.lower() in FORMATS.keys() - {".npy"}:
        raise InputError(f"codes are written in NumPy's .npy format, not as {output}; rename it")
    found = load_plan(plan)
    inputs = Inputs(data, [labels], id_column)
    check_outputs(None, [output], [Path(plan), *inputs.paths])
    with showing_progress():
        found.encode_file(inputs.named, output)
    n_rows, certified = inputs.n_rows, found.certificate.database_rows
    print(f"Wrote {n_rows:,} codes of {found.bytes_per_vector:,} bytes to {printable(output)}.")
    if n_rows > 2 * certified:
        print(
            f"The certificate is for {certified:,} rows, and recall tends to fall as a database "
            "grows; measure it again with niceness certify --plan.",
            file=sys.stderr,
        )


def recipe(
    plan: Annotated[str, Argument(metavar="PLAN", help="A plan made with --store.")],
) -> None:
    """Print a program that puts a plan's codes in its store, and searches them."""
    from niceness.cli.reading import load_plan

    print(load_plan(plan).recipe(plan), end="")
