"""`niceness split`."""

import sys
from typing import Annotated

from typer import Context, Option

from niceness.base.errors import InputError, printable
from niceness.cli import flags


def split(
    context: Context,
    data: flags.Data,
    output: Annotated[
        str, Option("-o", "--output", metavar="OUT", help="A copy of DATA, with each row's part.")
    ],
    test: Annotated[
        float | None, Option(metavar="SHARE", help="The share of test rows, such as 0.2.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="The number of folds.")] = None,
    labels: flags.Labels = None,
    groups: Annotated[
        str | None, Option(metavar="NAME", help="Each row's patient or batch, kept in one part.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="The new column.  [default: split, or fold]")
    ] = None,
    metric: flags.DistanceMetric = "euclidean",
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
    """Make a stratified test set or folds, with near duplicates and groups on one side."""
    import numpy as np

    from niceness.base.arguments import number_between, whole_number
    from niceness.cli.next_steps import after_split
    from niceness.cli.reading import Inputs
    from niceness.cli.writing import check_outputs, report
    from niceness.formats.rewriting.copy import check_copy, write_copy
    from niceness.formats.rewriting.edits import Edits
    from niceness.inputs.options import check_options
    from niceness.inputs.raw import RawInputs
    from niceness.splitting.run import split_json, split_rows

    flags.limit_threads(context, jobs)
    if (test is None) == (folds is None):
        raise InputError("give either --test, as in --test 0.2, or --folds, as in --folds 5")
    options = check_options(
        metric=metric,
        standardize=standardize,
        unlabelled=unlabelled,
        random_state=seed,
        exact=exact,
    )
    inputs = Inputs(data, [labels, groups], id_column, unlabelled, leave_out)
    shares: dict[str, float] | dict[int, float]
    if test is not None:
        shares = {"train": 1 - number_between(test, "--test", 0, 1), "test": test}
    elif (count := whole_number(folds, "--folds", least=2)) <= inputs.n_rows:
        shares = dict.fromkeys(range(count), 1 / count)
    else:
        raise InputError(f"--folds may be {inputs.n_rows:,} at most, the number of rows")
    column = column or ("fold" if test is None else "split")
    if taken := inputs.source.contents.find(column):
        raise InputError(f"{data} has a column {taken!r} already; name the new one with --column")
    raw = RawInputs(
        inputs.named,
        {},
        inputs.labels(labels),
        columns={"groups": inputs.column(groups)},
        is_embedding=inputs.is_embedding,
        graph=inputs.graph(graph),
    )
    check_outputs(json, [output], inputs.paths)
    check_copy(inputs.source, output, inputs.paths, adds_columns=True)

    found = split_rows(raw, shares, twin_threshold, standardize is None, options)
    edits = Edits(np.ones(inputs.n_rows, bool), {column: found.names[found.parts]})
    write_copy(inputs.source, output, edits, inputs.paths)
    print(printable(f"Wrote {output}, with the new column {column}."), file=sys.stderr)
    report(
        found, context, lambda: split_json(found), after_split(context, column, inputs.source.name)
    )
