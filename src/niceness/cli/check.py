"""`niceness check`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Exit, Option

from niceness.base.errors import InputError
from niceness.cli import flags


def check(
    context: Context,
    data: flags.Data,
    labels: flags.Labels = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Each row's part: train, test and so on.")
    ] = None,
    groups: flags.Groups = None,
    batch: Annotated[
        str | None,
        Option(metavar="NAME", help="Each row's batch. Says instead whether the batches mixed."),
    ] = None,
    show: Annotated[str | None, Option(metavar="NAME", help="A text to show for each row.")] = None,
    embedding: Annotated[
        list[str] | None,
        Option(metavar="DATA", help="Other vectors of the same rows, to rank. Repeatable."),
    ] = None,
    metric: flags.DistanceMetric = "euclidean",
    k: flags.K = 10,
    twin_threshold: flags.TwinThreshold = None,
    pred_probs: Annotated[
        str | None,
        Option(metavar="DATA", help="Your model's out-of-sample probabilities, by class."),
    ] = None,
    standardize: flags.AutoStandardize = None,
    unlabelled: flags.Unlabelled = None,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    exact: flags.Exact = None,
    graph: flags.Graph = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    require: Annotated[
        list[str] | None,
        Option(metavar="TEST", help="Exit 1 unless, say, 'leaked<=0.01'. Repeatable."),
    ] = None,
    rows: flags.Rows = None,
    json: flags.Json = None,
    html: flags.Html = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Say whether labels can be learnt and a test score believed; find duplicates and errors."""
    from niceness.checking.batches.result import BatchComparison
    from niceness.checking.batches.run import run_batch_checks
    from niceness.checking.result import CheckComparison
    from niceness.checking.run import run_checks
    from niceness.checking.saved import checks_json
    from niceness.cli.next_steps import after_batch_check, after_check
    from niceness.cli.reading import Inputs
    from niceness.cli.requirements import parse_check_requirement
    from niceness.cli.writing import check_outputs, report
    from niceness.engine.passes.cluster import connect_client, runner_for
    from niceness.inputs.options import check_options
    from niceness.inputs.raw import RawInputs
    from niceness.report.rows_file import check_rows_path, write_rows

    flags.limit_threads(context, jobs)
    tests = [parse_check_requirement(text, context.params) for text in require or ()]
    if embedding and not (labels or batch):
        raise InputError("embeddings are ranked by how they suit labels; add --labels")
    options = check_options(
        metric=metric,
        k=k,
        standardize=standardize,
        unlabelled=unlabelled,
        confidence_level=confidence_level,
        random_state=seed,
        exact=exact,
    )
    if rows is not None:
        check_rows_path(rows)
    named = [labels, split, groups, batch, show]
    inputs = Inputs(data, named, id_column, unlabelled, leave_out)
    label_values, title = inputs.labels(labels), Path(data).name
    columns: flags.Arguments = {
        "split": inputs.column(split),
        "groups": inputs.column(groups),
        "batch": inputs.column(batch),
        "show": inputs.column(show),
    }
    columns["pred_probs"] = pred_probs and inputs.beside(pred_probs, named)[1]
    embeddings = {title: inputs.named} | {
        text: inputs.beside(text, named)[1] for text in embedding or ()
    }
    given_graph = inputs.graph(graph)
    check_outputs(json, [rows, html], inputs.paths)

    given = RawInputs(inputs.named, {}, label_values, inputs.ids(), (), title, None, columns)
    given = replace(given, is_embedding=inputs.is_embedding, graph=given_graph)
    with connect_client(scheduler) as client:
        options = replace(options, runner=runner_for(client))
        checks: list[Any] = (
            run_batch_checks(embeddings, given, twin_threshold, options)
            if batch
            else run_checks(embeddings, given, twin_threshold, standardize is None, options)
        )
    unmet = [tuple(filter(None, (test.failure(c) for test in tests))) for c in checks]
    checks = [replace(c, _unmet=failures) for c, failures in zip(checks, unmet, strict=True)]
    if rows is not None:
        write_rows(checks, rows, "embedding" if embedding else None)
    comparison = BatchComparison if batch else CheckComparison
    result = comparison(checks) if embedding else checks[0]
    steps = after_batch_check(context) if batch else after_check(context, checks[0], inputs)
    report(result, context, lambda: checks_json(result, with_rows=False), steps)
    if any(unmet):
        raise Exit(1)
