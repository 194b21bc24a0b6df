"""Flags that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from niceness.base.types import DaskClient

# The values of a command's flags, or the keyword arguments that are made from them.
Arguments: TypeAlias = dict[str, Any]

Data = Annotated[
    str,
    Argument(metavar="DATA", help="FILE or FILE:NAME, where NAME picks an array or a column."),
]
Labels = Annotated[
    str | None,
    Option("--labels", metavar="LABELS", help="A name in DATA's file, or another FILE[:NAME]."),
]
_LEAVE_OUT = "A table's column that is no part of the vector. Repeatable."
LeaveOut = Annotated[list[str] | None, Option("--leave-out", metavar="NAME", help=_LEAVE_OUT)]
# Where labels have no use, naming their column only leaves it out.
LeaveOutOrLabels = Annotated[
    list[str] | None, Option("--leave-out", "--labels", metavar="NAME", help=_LEAVE_OUT)
]
Unlabelled = Annotated[
    list[str] | None,
    Option(
        "--unlabelled",
        metavar="TEXT",
        help="A label that means none; '' for no such text. Repeatable.  "
        "[default: NA and its like, in a CSV]",
    ),
]
Groups = Annotated[
    str | None,
    Option("--groups", metavar="NAME", help="Each row's batch; neighbours come from the others."),
]
DistanceMetric = Annotated[
    str, Option(metavar="NAME", help="euclidean, cosine, precomputed or one of SciPy's.")
]
TwinThreshold = Annotated[
    float | None,
    Option(metavar="T", help="Near duplicates' distance, or cosine.  [default: from the data]"),
]
AutoStandardize = Annotated[
    bool | None,
    Option(
        "--standardize/--no-standardize",
        help="Z-score the columns first.  [default: if the labels' error clearly falls]",
    ),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
]
Exact = Annotated[
    bool | None,
    Option(
        "--exact/--no-exact",
        help="Compare all pairs, or use a neighbour graph.  [default: by the number of rows]",
    ),
]
Graph = Annotated[
    str | None,
    Option(
        "--graph",
        metavar="FILE",
        help="Each row's neighbours: a saved graph, SciPy's .npz, row numbers, or an obsp key.",
    ),
]
Rows = Annotated[
    str | None,
    Option("--rows", metavar="PATH", help="Write each row's scores: .csv, .tsv or .parquet."),
]
K = Annotated[int, Option("-k", "--k", metavar="N", help="Neighbours per row.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Seeds every random choice.")]
Json = Annotated[
    str | None, Option("--json", metavar="PATH|-", help="Write JSON; - is standard output.")
]
Confidence = Annotated[
    float,
    Option("--confidence-level", metavar="C", help="How sure intervals and certificates are."),
]
Html = Annotated[str | None, Option("--html", metavar="PATH", help="Write a report in one file.")]
Id = Annotated[
    str | None, Option("--id", metavar="NAME", help="The column that names rows and matches files.")
]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Print every score and detail.")]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", help="Threads to use.  [default: every free core]")
]
Queries = Annotated[
    str | None,
    Option(
        "--queries",
        metavar="DATA|COLUMN=VALUE",
        help="Other vectors, or the rows to use as queries.  [default: random rows]",
    ),
]
QueryLabels = Annotated[
    str | None,
    Option(
        "--query-labels", metavar="LABELS", help="A name in the queries' file, or a FILE[:NAME]."
    ),
]
Qrels = Annotated[
    str | None,
    Option(
        "--qrels",
        metavar="FILE|NAME",
        help="A TREC or BEIR file, or the queries' column of relevant ids.",
    ),
]
Recall = Annotated[
    float | None, Option("--recall", metavar="R", help="The least recall to certify, such as 0.95.")
]
AccuracyLoss = Annotated[
    float | None,
    Option("--accuracy-loss", metavar="A", help="The most k-NN accuracy to lose; 0.01 is a point."),
]
NdcgLoss = Annotated[
    float | None, Option("--ndcg-loss", metavar="N", help="The most nDCG to lose; needs --qrels.")
]
Margin = Annotated[
    float, Option("--margin", metavar="M", help="Certify each target by this much more.")
]
SearchMetric = Annotated[str, Option("--metric", metavar="NAME", help="euclidean, cosine or dot.")]
Rescore = Annotated[
    int | None, Option("--rescore", metavar="N", help="Reorder the best N by the full vectors.")
]


def limit_threads(context: Context, jobs: int | None) -> None:
    """Hold the rest of the command to `--jobs`."""
    from niceness.base.threads import using_threads

    context.with_resource(using_threads(jobs))


def dask_client(context: Context, scheduler: str | None) -> "DaskClient | None":
    """Return a client that is connected to `--scheduler` for the rest of the command."""
    from niceness.engine.passes.cluster import connect_client

    return context.with_resource(connect_client(scheduler))
