"""`niceness index` and `niceness search`."""

import sys
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from niceness.base.errors import printable
from niceness.cli import flags


def index(
    context: Context,
    data: flags.Data,
    output: Annotated[str, Option("-o", "--output", metavar="INDEX", help="Where to save it.")],
    recall: Annotated[float, Option(metavar="R", help="The least recall to certify.")] = 0.95,
    queries: flags.Queries = None,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean, cosine or dot.")] = "euclidean",
    k: flags.K = 10,
    id_column: flags.Id = None,
    labels: flags.LeftOut = None,
    max_bytes: Annotated[
        float | None, Option(metavar="N", help="The most that the file may take for each row.")
    ] = None,
    rescore: Annotated[
        int | None, Option(metavar="N", help="Reorder the best N by the full vectors.")
    ] = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    jobs: flags.Jobs = None,
) -> None:
    """Build a small, fast index that is certified to reach a recall."""
    from niceness.certifying.goal import TargetNotMet
    from niceness.certifying.saved import certificate_json
    from niceness.cli.queries import query_arguments
    from niceness.cli.reading import Inputs, query_column
    from niceness.cli.writing import check_outputs, report
    from niceness.indexing.build import build_index

    flags.threads_for(context, jobs)
    inputs = Inputs(data, [labels, query_column(queries)], id_column)
    asked = query_arguments(inputs, queries, labels, None, None, inputs.paths)["queries"]
    check_outputs(json, [output, html], inputs.paths)
    try:
        built = build_index(
            inputs.named,
            recall=recall,
            metric=metric,
            queries=asked,
            k=k,
            ids=inputs.ids(),
            max_bytes=max_bytes,
            rescore=rescore,
            confidence_level=confidence_level,
            client=flags.client_for(context, scheduler),
            random_state=seed,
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
    report(built, json, html, lambda: certificate_json(built.certificate, **facts))


def search(
    context: Context,
    index: Annotated[str, Argument(metavar="INDEX", help="What `niceness index` saved.")],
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
    allowed: Annotated[
        str | None, Option(metavar="FILE[:NAME]", help="The only ids that may be found.")
    ] = None,
    vectors: Annotated[
        str | None, Option(metavar="DATA", help="The full vectors, to score the best rows exactly.")
    ] = None,
    no_rescore: Annotated[
        bool,
        Option("--no-rescore", help="Search without --vectors, though it was certified with them."),
    ] = False,
    id_column: flags.Id = None,
    labels: flags.LeftOut = None,
    json: flags.Json = None,
    jobs: flags.Jobs = None,
) -> None:
    """Find each query's nearest rows in an index."""
    from pathlib import Path

    import numpy as np

    from niceness.base.progress_bar import showing_progress
    from niceness.cli import answers
    from niceness.cli.reading import Inputs, load_index, query_column
    from niceness.cli.searches import allowed_ids
    from niceness.cli.writing import check_outputs
    from niceness.data.vectors import NamedColumns
    from niceness.report.rows_file import check_rows_path

    flags.threads_for(context, jobs)
    if rows is not None:
        check_rows_path(rows)
    found, inputs = load_index(index), Inputs(queries, [labels, query_column(only)], id_column)
    paths, asked = [Path(index), *inputs.paths], inputs.named
    numbers: Any = (
        np.arange(inputs.n_rows) if only is None else inputs.rows_where(only).nonzero()[0]
    )
    if only is not None:
        asked = NamedColumns(asked.matrix[numbers], asked.column_names)
    full = None if vectors is None else answers.full_vectors(vectors, found, paths)
    permitted = allowed_ids(allowed, None, paths)
    check_outputs(json, [rows], paths)
    with showing_progress():
        ids, scores = found.search(
            asked, k, permitted, vectors=full, rescore=False if no_rescore else None
        )
    names = inputs.ids()
    answers.report(found, numbers if names is None else names[numbers], ids, scores, rows, json)
