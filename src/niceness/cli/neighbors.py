"""`niceness neighbors`."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Context, Option

from niceness.base.errors import printable
from niceness.cli import flags


def neighbors(
    context: Context,
    data: flags.Data,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="GRAPH", help="Save the graph, as .npz.")
    ] = None,
    k: flags.K = 15,
    recall: Annotated[
        float, Option(metavar="R", help="The least mean recall to certify; 1 is exact.")
    ] = 0.99,
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, cosine, dot, precomputed or one of SciPy's.")
    ] = "euclidean",
    id_column: flags.Id = None,
    leave_out: flags.LeaveOutOrLabels = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    rows: Annotated[
        str | None,
        Option(metavar="PATH", help="Write a line for each neighbour: .csv, .tsv or .parquet."),
    ] = None,
    json: flags.Json = None,
    jobs: flags.Jobs = None,
) -> None:
    """Find every row's nearest neighbours, with a certified mean recall."""
    from niceness.base.arguments import check_recall
    from niceness.certifying.certificate import certificate_json
    from niceness.cli.next_steps import after_neighbors
    from niceness.cli.reading import Inputs
    from niceness.cli.writing import check_outputs, report
    from niceness.engine.passes.cluster import connect_client, runner_for
    from niceness.graphs.run import build_graph
    from niceness.inputs.options import check_options
    from niceness.report.rows_file import check_rows_path, write_edges

    flags.limit_threads(context, jobs)
    options = check_options(
        metric=metric, k=k, confidence_level=confidence_level, random_state=seed
    )
    check_recall(recall)
    if rows is not None:
        check_rows_path(rows)
    inputs = Inputs(data, [], id_column, leave_out=leave_out)
    ids = None if rows is None else inputs.ids()
    check_outputs(json, [output, rows], inputs.paths)

    with connect_client(scheduler) as client:
        options = replace(options, runner=runner_for(client))
        graph, _ = build_graph(inputs.vectors, recall, options, inputs.source.title)
    if output is not None:
        graph.save(output)
        print(f"Saved the graph to {printable(output)}.", file=sys.stderr)
    if rows is not None:
        write_edges(graph, ids, rows)
        print(f"Wrote each row's neighbours to {printable(rows)}.", file=sys.stderr)
    steps = after_neighbors(context, graph.metric)
    report(graph, context, lambda: certificate_json(graph.certificate), steps)
