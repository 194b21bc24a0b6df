"""`shrink`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from niceness.base.arguments import one_of, seed_from, whole_number
from niceness.base.duration import LONG_SECONDS, pair_seconds, spoken
from niceness.base.errors import InputError, warn
from niceness.base.executor import bulk_executor
from niceness.base.progress import announce
from niceness.base.work import working
from niceness.certifying.certificate import certificate_of, contexts_of
from niceness.certifying.goal import TargetNotMet, check_goal
from niceness.certifying.inputs import Asked, check_workload
from niceness.certifying.pilot import held_out, split_queries
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload
from niceness.codecs.base import Line
from niceness.codecs.families import lines_of
from niceness.codecs.training import Training
from niceness.data.blocks import map_blocks
from niceness.data.names import column_names
from niceness.engine.cluster import runner_for
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.engine.search import MOST_RESULTS, check_searchable
from niceness.shrinking.choosing import Chooser
from niceness.shrinking.drift import usual_error
from niceness.shrinking.frontier import shortfall
from niceness.shrinking.plan import Plan, plan_of
from niceness.stores.holdings import HOLDINGS, lines_for

BASELINES = ("float32", "pca:0.95")
# In a larger database, the pilot searches only rows that lie near its queries.
PILOT_ROWS, DEPTH = 50_000, 5
# The near rows are used, by the pilot and to screen rungs, if they are at most this share of all.
PILOT_SHARE, SCREENED_SHARE = 1 / 2, 1 / 3
GLANCE_QUERIES, GLANCE_DEPTH = 100, 2
AMPLE = 4
# A shrink takes about as long as this many exact searches of its queries.
SEARCHES_PER_SHRINK = 6


def shrink(
    vectors: Any,
    *,
    recall: float | None = None,
    k: int = 10,
    metric: str = "euclidean",
    queries: Any = None,
    labels: Any = None,
    query_labels: Any = None,
    unlabelled: Any = None,
    align: bool | None = None,
    accuracy_loss: float | None = None,
    ndcg_loss: float | None = None,
    qrels: Any = None,
    ids: Any = None,
    query_ids: Any = None,
    max_bytes: int | None = None,
    margin: float = 0,
    store: str | None = None,
    rescore: int | None = None,
    codecs: Any = "all",
    confidence_level: float = 0.95,
    client: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Plan:
    """Find few bytes per vector that keep a search good, and certify them.

    Queries stay in full precision, unless a `store` rounds them. Raises `TargetNotMet` when no
    codec can be certified. `docs/shrink.md` is the guide.

    Parameters
    ----------
    vectors : array-like of shape (n_rows, n_columns)
    recall : float, optional
        The least mean share of a query's `k` nearest rows that the search must find.
    metric : "euclidean", "cosine" or "dot"
    queries : array-like, optional
        Vectors like those that will be asked, or a mask over the rows of `vectors`. By default,
        random rows are held out of the database and of all fitting.
    labels, query_labels : array-like, optional
        The classes of `vectors`, and of `queries` when those are separate vectors.
    unlabelled, align : optional
        As in `audit`. A row with no label casts no vote, and a query with none is left out.
    accuracy_loss : float, optional
        The most by which k-NN accuracy may fall below the full vectors'; 0.01 is one point.
    ndcg_loss : float, optional
        The most by which nDCG@k may fall below the full vectors'.
    qrels, ids, query_ids : optional
        What is relevant to each query, as in `certify`.
    max_bytes : int, optional
        A budget per vector. With no other target, the best codec within it gets its own bounds.
    margin : float
        Certify each target by this much more, so that a later check on few queries can pass.
    store : "pgvector", "lancedb", "qdrant" or "faiss", optional
        Try only what it can hold, searched as it searches. `plan.recipe()` then puts it there.
    rescore : int, optional
        The search takes this many candidates from the codes and reorders them by the full vectors.
    codecs : str or list of str
        ``"all"``, ``"portable"``, ``"faiss"``, ``"native"``, ``"pq"``, or specs.
    confidence_level : float
        With which the certificate holds.
    client : dask.distributed.Client, optional
        Its workers then read the vectors, search them exactly, and encode them.
    random_state : int
        Seeds the split of the queries, and the codecs' fits.
    n_jobs : int, optional
        Threads to use. The default is every core, less what the surroundings forbid.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> plan = shrink(X, recall=0.9, codecs="native")
    >>> plan.bytes_per_vector < 32, plan.certificate["recall"].low
    (True, 0.9)
    >>> plan.search(plan.encode(X), X[:2], k=1)
    array([[0],
           [1]])
    """
    metric, seed = (
        one_of(check_metric(metric), "metric for shrink", PRODUCT_METRICS),
        seed_from(random_state),
    )
    targets = {"recall": recall, "accuracy_loss": accuracy_loss, "ndcg_loss": ndcg_loss}
    goal = check_goal(targets, k, confidence_level, margin, is_needed=max_bytes is None)
    budget = math.inf if max_bytes is None else whole_number(max_bytes, "max_bytes")
    store = None if store is None else one_of(store, "store", HOLDINGS)
    rescore = None if rescore is None else whole_number(rescore, "rescore", least=k)
    if (rescore or k) > MOST_RESULTS:
        raise InputError(f"k and rescore may be {MOST_RESULTS:,} at most")
    for name, needed in (("accuracy_loss", labels), ("ndcg_loss", qrels)):
        if name in goal.limits and needed is None:
            raise InputError(f"{name} needs {TARGETS[name].needs}")
    asked = Asked(vectors, queries, labels, query_labels, unlabelled, align, ids, qrels, query_ids)
    executor = runner_for(client).executor
    with working(n_jobs, executor=executor):
        rows, columns = check_searchable(vectors, "vectors", metric), column_names(vectors)
        hold_out = partial(held_out, goal=goal, seed=seed)
        workload = check_workload(asked, rows, metric, k, seed, columns, hold_out)
        pilot, others = split_queries(workload, goal)
        final, n_results = Truth(others, k), rescore or k
        _warn_if_long(workload)
        near_final = None
        # Screening divides the confidence, which few queries could not afford.
        is_ample = bool(goal.limits) and len(others.queries) >= AMPLE * goal.queries_needed
        if is_ample and (deep := _deep(others, DEPTH * n_results, SCREENED_SHARE)):
            final, near_final = deep.first(k), _among_near(deep, k)
        contexts_of(final)
        announce("Fitting codecs")
        training = Training(workload.database, metric, seed, rounds_queries=store is not None)
        lines = _within(
            budget, lines_for(store, codecs, training) if store else lines_of(codecs, training)
        )
        deep = _deep(pilot, max(PILOT_ROWS // len(pilot.queries), DEPTH * n_results), PILOT_SHARE)
        near_pilot = _among_near(deep, k) if deep else Truth(pilot, k)
        glance = deep and _among_near(
            deep.of_first(GLANCE_QUERIES).first(GLANCE_DEPTH * n_results), k
        )
        chooser = Chooser(training, goal, near_pilot, final, rescore, near_final, glance)
        for spec in BASELINES:
            chooser.forecast(spec, "baseline")
        best = chooser.certified(lines) if goal.limits else chooser.best_within_budget(lines)
        frontier = tuple(chooser.frontier)
        if best is None:
            raise TargetNotMet(shortfall(goal, frontier[-1]), frontier[-1], frontier)
        codec, passed = best.searcher.codec, goal if goal.limits else None
        terms = {"rescore": rescore, "search": f"the plan {codec.spec}"}
        certificate = certificate_of(
            final, best.outcomes, float(confidence_level), passed, (), **terms
        )
        usual = usual_error(codec, workload.database, pilot.queries)
    return plan_of(codec, certificate, frontier, columns, usual, store)


def _within(budget: float, lines: list[Line]) -> list[Line]:
    if (least := min(min(line.specs) for line in lines)) > budget:
        raise InputError(f"the smallest of these codecs takes {least:,} bytes; raise max_bytes")
    cut = (
        Line(line.family, {n: s for n, s in line.specs.items() if n <= budget}) for line in lines
    )
    return [line for line in cut if line.specs]


def _deep(workload: Workload, depth: int, share: float) -> Truth | None:
    is_small = depth * len(workload.queries) < share * workload.database.shape[0]
    return Truth(workload, depth) if is_small else None


def _among_near(deep: Truth, k: int) -> Truth:
    rows = np.unique(deep.rows)
    near = deep.workload.among(rows)
    near = replace(near, database=map_blocks(np.asarray, near.database))
    return Truth(near, k).knowing(rows.searchsorted(deep.rows[:, :k]))


def _warn_if_long(workload: Workload) -> None:
    n_rows, width = workload.database.shape
    pairs = SEARCHES_PER_SHRINK * n_rows * len(workload.queries)
    if (seconds := pairs * pair_seconds(width) / bulk_executor().workers) > LONG_SECONDS:
        warn(
            f"certifying against {n_rows:,} rows will take about {spoken(seconds)}; "
            "fewer queries would be quicker, and give somewhat larger codes"
        )
