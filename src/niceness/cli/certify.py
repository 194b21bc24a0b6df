"""`niceness certify` and `niceness tune`."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Context, Exit, Option

from niceness.base.errors import InputError, printable
from niceness.cli import flags

MISSED, UNDECIDED = 1, 3

Searched = Annotated[
    str,
    Argument(
        metavar="DATA|URL",
        help="FILE[:NAME], a collection, a postgresql:// URL, or a LanceDB's folder.",
    ),
]
PlanFile = Annotated[str | None, Option("--plan", metavar="PLAN", help="Search DATA by this plan.")]
IndexFile = Annotated[
    str | None,
    Option("--index", metavar="FILE", help="DATA's index: ours, Faiss', hnswlib's or USearch's."),
]
Table = Annotated[str | None, Option("--table", metavar="NAME", help="A store's table.")]
Column = Annotated[str | None, Option("--column", metavar="NAME", help="Its vector column.")]
Where = Annotated[
    str | None,
    Option(
        "--where", metavar="SQL|JSON", help="A store's filter in SQL, or a collection's in JSON."
    ),
]
Allowed = Annotated[
    str | None,
    Option(
        "--allowed",
        metavar="FILE[:NAME]|COLUMN=VALUE",
        help="The only ids, or rows, that may be found.",
    ),
]
RefineFactor = Annotated[int | None, Option("--refine-factor", metavar="N", help="LanceDB's.")]
Metric = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="euclidean, cosine or dot.  [default: the search's own, or euclidean]",
    ),
]
K = Annotated[
    int | None,
    Option("-k", "--k", metavar="N", help="Rows per query.  [default: 10, or the plan's]"),
]


def certify(
    context: Context,
    data: Searched,
    found: Annotated[
        str | None, Option(metavar="DATA", help="The ids that a search found, a row per query.")
    ] = None,
    recall: Annotated[
        float | None,
        Option(metavar="R", help="The least recall; the same as --require 'recall>=R'."),
    ] = None,
    accuracy_loss: flags.AccuracyLoss = None,
    ndcg_loss: flags.NdcgLoss = None,
    margin: flags.Margin = 0,
    effort: Annotated[
        int | None, Option(metavar="N", help="nprobe, ef or the like.  [default: as it is set]")
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(
            metavar="TEST",
            help="Such as 'recall>=0.95': exit 0 if met, 1 if missed, 3 if undecided.",
        ),
    ] = None,
    queries: flags.Queries = None,
    leave_out: flags.LeaveOut = None,
    plan: PlanFile = None,
    index: IndexFile = None,
    table: Table = None,
    column: Column = None,
    where: Where = None,
    allowed: Allowed = None,
    refine_factor: RefineFactor = None,
    metric: Metric = None,
    k: K = None,
    id_column: flags.Id = None,
    labels: flags.Labels = None,
    query_labels: flags.QueryLabels = None,
    unlabelled: flags.Unlabelled = None,
    qrels: flags.Qrels = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Bound the recall of a search: a collection, a store, an index, a plan or ids in a file."""
    from niceness.certifying.certificate import certificate_json
    from niceness.certifying.targets.catalog import TARGETS
    from niceness.cli.requirements import parse_limits
    from niceness.cli.search_steps import after_certify
    from niceness.cli.searches import search_arguments
    from niceness.cli.writing import report
    from niceness.tuning.certify import certify as run

    flags.limit_threads(context, jobs)
    limits = parse_limits(require or (), context.params)
    arguments = search_arguments(context.params | {"margin": 0} | dict.fromkeys(TARGETS))
    certificate = run(**arguments, effort=effort, client=flags.dask_client(context, scheduler))
    certificate = replace(certificate, targets=limits or None)
    verdict = certificate.verdict() if limits else None
    needed = certificate.queries_needed() if verdict == "undecided" else None
    facts = {"verdict": verdict, "queries_needed": needed}
    steps = after_certify(context, certificate)
    report(certificate, context, lambda: certificate_json(certificate, **facts), steps)
    if verdict:
        raise Exit({"met": 0, "missed": MISSED, "undecided": UNDECIDED}[verdict])


def tune(
    context: Context,
    data: Searched,
    recall: flags.Recall = None,
    accuracy_loss: flags.AccuracyLoss = None,
    ndcg_loss: flags.NdcgLoss = None,
    margin: flags.Margin = 0,
    efforts: Annotated[
        str | None, Option(metavar="N,N,...", help="The efforts to choose among.  [default: all]")
    ] = None,
    queries: flags.Queries = None,
    leave_out: flags.LeaveOut = None,
    plan: PlanFile = None,
    index: IndexFile = None,
    table: Table = None,
    column: Column = None,
    where: Where = None,
    allowed: Allowed = None,
    refine_factor: RefineFactor = None,
    metric: Metric = None,
    k: K = None,
    id_column: flags.Id = None,
    labels: flags.Labels = None,
    query_labels: flags.QueryLabels = None,
    unlabelled: flags.Unlabelled = None,
    qrels: flags.Qrels = None,
    confidence_level: flags.Confidence = 0.95,
    scheduler: flags.Scheduler = None,
    seed: flags.Seed = 0,
    json: flags.Json = None,
    html: flags.Html = None,
    verbose: flags.Verbose = False,
    jobs: flags.Jobs = None,
) -> None:
    """Find the cheapest nprobe, ef or the like at which a search meets a target."""
    from niceness.certifying.goal import TargetNotMet, check_goal
    from niceness.certifying.targets.catalog import TARGETS
    from niceness.cli.searches import search_arguments
    from niceness.cli.writing import report
    from niceness.collection.database import is_collection
    from niceness.tuning.result import tuning_json
    from niceness.tuning.tune import TUNES_ITSELF
    from niceness.tuning.tune import tune as run

    flags.limit_threads(context, jobs)
    if is_collection(data):
        raise InputError(TUNES_ITSELF)
    check_goal({name: context.params[name] for name in TARGETS}, 1, confidence_level, margin)
    if efforts is not None and not all(part.strip().isdecimal() for part in efforts.split(",")):
        raise InputError(f"cannot read --efforts {efforts!r}; write whole numbers, as in 10,20,40")
    listed = None if efforts is None else [int(part) for part in efforts.split(",")]
    arguments = search_arguments(context.params)
    try:
        tuning = run(**arguments, efforts=listed, client=flags.dask_client(context, scheduler))
    except TargetNotMet as failure:
        print(f"niceness: {printable(str(failure))}", file=sys.stderr)
        raise Exit(MISSED) from None
    report(tuning, context, lambda: tuning_json(tuning))
