"""`niceness label`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from niceness.base.errors import InputError
from niceness.cli import flags


def label(
    context: Context,
    data: flags.Data,
    labels: flags.Labels = None,
    n_next: Annotated[
        int | None, Option("--next", metavar="N", help="Choose N rows to label on the page.")
    ] = None,
    sample: Annotated[
        int | None,
        Option(metavar="N", help="Draw N random propagated labels to check on the page."),
    ] = None,
    html: Annotated[
        str | None, Option(metavar="PAGE", help="The page to write, for --next or --sample.")
    ] = None,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="OUT", help="Write DATA with a label for every row."),
    ] = None,
    decisions: Annotated[
        str | None, Option(metavar="FILE", help="The latest page's download, with all rounds.")
    ] = None,
    show: Annotated[str | None, Option(metavar="NAME", help="A text to show for each row.")] = None,
    metric: flags.DistanceMetric = "euclidean",
    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Z-score the columns first.  [default: if their units seem to differ]",
        ),
    ] = None,
    unlabelled: flags.Unlabelled = None,
    id_column: flags.Id = None,
    leave_out: flags.LeaveOut = None,
    graph: flags.Graph = None,
    confidence_level: flags.Confidence = 0.95,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Choose rows for a person to label, give all the others a label, and certify those."""
    from niceness.base.wording import join_words
    from niceness.checking.arguments import check_texts
    from niceness.cli.label_outputs import write_labels, write_request
    from niceness.cli.label_rounds import Rounds, given_labels
    from niceness.cli.reading import Inputs
    from niceness.cli.writing import check_outputs
    from niceness.formats.rewriting.copy import check_copy
    from niceness.inputs.options import check_options
    from niceness.inputs.raw import RawInputs
    from niceness.outputs.decisions import Decisions, read_decisions
    from niceness.outputs.fingerprint import fingerprint_of

    flags.limit_threads(context, jobs)
    _check_job(n_next, sample, html, output)
    options = check_options(
        metric=metric,
        k=1,
        standardize=standardize,
        unlabelled=[""],  # markers are resolved below, and a typed "none" is a class
        confidence_level=confidence_level,
        random_state=seed,
        exact=None,
    )
    inputs = Inputs(data, [labels, show], id_column, unlabelled, leave_out)
    given, markers = given_labels(inputs.labels(labels), inputs.n_rows, unlabelled)
    texts, ids, given_graph = inputs.column(show), inputs.ids(), inputs.graph(graph)
    inputs.paths += [Path(decisions).expanduser()] if decisions else []
    check_outputs(json, [output, html], inputs.paths)
    if output is not None:
        check_copy(inputs.source, output, inputs.paths, adds_columns=True)

    fingerprint = fingerprint_of(inputs.vectors, given)
    decided = read_decisions(decisions, fingerprint, "label") if decisions else Decisions({})
    notes = (f"Rows marked {join_words(markers, 'or')} count as unlabelled.",) if markers else ()
    raw = RawInputs(inputs.named, {}, None, ids, notes, Path(data).name)
    raw = replace(raw, is_embedding=inputs.is_embedding, graph=given_graph)
    shown = {} if ids is None else {"id": ids}
    if texts is not None:
        shown["text"] = check_texts(texts, inputs.n_rows)
    rounds = Rounds(raw, given, decided, fingerprint, shown, standardize is None, options)
    if n_next is not None:
        write_request(context, rounds.ask_next(n_next), notes)
    elif sample is not None:
        write_request(context, rounds.ask_sample(sample), notes)
    else:
        write_labels(context, inputs, *rounds.finish(), decided.sample)


def _check_job(
    n_next: int | None, sample: int | None, html: str | None, output: str | None
) -> None:
    from niceness.labelling.run import MAX_BATCH

    if sum(job is not None for job in (n_next, sample, output)) != 1:
        raise InputError(
            "pass one of --next 100 (to label rows), --sample 300 (to check the propagated labels) "
            "and -o OUT (to write all labels)"
        )
    if (html is None) == (output is None):
        raise InputError("--next and --sample need --html PAGE, and -o takes none")
    for flag, count in (("--next", n_next), ("--sample", sample)):
        if count is not None and not 1 <= count <= MAX_BATCH:
            raise InputError(f"{flag} is {count}; pass 1 to {MAX_BATCH:,}")
