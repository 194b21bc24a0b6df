"""`niceness components`."""

from typing import Annotated

from typer import Context, Option

from niceness.cli import flags


def components(
    context: Context,
    data: flags.Data,
    labels: flags.Labels = None,
    max_components: Annotated[
        int, Option(metavar="N", help="The largest number of components to try.")
    ] = 100,
    k: flags.K = 15,
    unlabelled: flags.Unlabelled = None,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    confidence_level: flags.Confidence = 0.95,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Choose how many principal components to keep, from the labels or held-out columns."""
    from niceness.base.serialising.documents import saved_json
    from niceness.cli.reading import Inputs
    from niceness.cli.writing import check_outputs, report
    from niceness.components.run import choose_components

    flags.limit_threads(context, jobs)
    inputs = Inputs(data, [labels], id_column, unlabelled, leave_out)
    label_values = inputs.labels(labels)
    check_outputs(json, [], inputs.paths)
    choice = choose_components(
        inputs.vectors,
        label_values,
        max_components=max_components,
        k=k,
        confidence_level=confidence_level,
        unlabelled=unlabelled,
        random_state=seed,
    )
    report(choice, context, lambda: saved_json(choice))
