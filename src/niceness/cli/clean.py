"""`niceness clean`."""

from typing import Annotated

from typer import Context, Option

from niceness.cli import flags

RECORD_ENDING = ".changes.csv"


def clean(
    context: Context,
    data: flags.Data,
    output: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help=f"A copy of DATA, cleaned. OUT{RECORD_ENDING} lists the changes.",
        ),
    ],
    labels: flags.Labels = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Each row's part. Test rows are kept first.")
    ] = None,
    decisions: Annotated[
        str | None, Option(metavar="FILE", help="Relabels and drops, from the check's page.")
    ] = None,
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, cosine or one of SciPy's.")
    ] = "euclidean",
    twin_threshold: flags.TwinThreshold = None,
    standardize: flags.AutoStandardize = None,
    unlabelled: flags.Unlabelled = None,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    exact: flags.Exact = None,
    graph: flags.Graph = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    jobs: flags.Jobs = None,
) -> None:
    """Write a copy without duplicates and leaks, and with a reviewer's decisions applied."""
    from pathlib import Path

    from niceness.base.output import atomic_write
    from niceness.checking.cleaning.cleaned import clean_rows, cleaned_json
    from niceness.cli.clean_copy import CleanCopy
    from niceness.cli.next_steps import after_clean
    from niceness.cli.reading import Inputs
    from niceness.cli.writing import check_outputs, print_summary
    from niceness.formats.rewriting.copy import write_copy
    from niceness.inputs.options import check_options
    from niceness.inputs.raw import RawInputs
    from niceness.report.clean_summary import clean_summary
    from niceness.report.rows_file import write_text_columns

    flags.limit_threads(context, jobs)
    options = check_options(
        metric=metric,
        k=1,
        standardize=standardize,
        unlabelled=unlabelled,
        random_state=seed,
        exact=exact,
    )
    inputs = Inputs(data, [labels, split], id_column, unlabelled, leave_out)
    raw = RawInputs(
        inputs.named,
        {},
        inputs.labels(labels),
        inputs.ids(),
        columns={"split": inputs.column(split)},
        is_embedding=inputs.is_embedding,
        graph=inputs.graph(graph),
    )
    copy, record = CleanCopy(inputs, labels, split), output + RECORD_ENDING
    paths = [*inputs.paths, *([Path(decisions)] if decisions else [])]
    check_outputs(json, [output, record], paths)
    copy.check(output)

    cleaned = clean_rows(raw, twin_threshold, standardize is None, decisions, options)
    with atomic_write(record) as draft:  # so that a failure to write either leaves neither
        write_text_columns(cleaned.record(), draft, ",")
        write_copy(inputs.source, output, copy.edits(cleaned, raw), paths)
    steps = after_clean(context, cleaned, copy.flags(output))
    summary = clean_summary(cleaned, output, record, steps)
    print_summary(summary, context, lambda: cleaned_json(cleaned))
