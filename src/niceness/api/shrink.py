"""`shrink`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from niceness.api.choosing import Chooser
from niceness.api.cost import warn_of_long_shrink
from niceness.certifying.goal import Goal, check_goal
from niceness.certifying.pilot import held_out_mask, split_queries
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload, check_workload
from niceness.data.arguments import number_between, one_of, seed_from, whole_number
from niceness.data.errors import InputError
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.engine.progress import announce
from niceness.engine.search import check_searchable, nearest_rows
from niceness.reducers.codecs.families import lines_of
from niceness.reducers.codecs.training import Training
from niceness.report.plan_summary import shortfall
from niceness.report.progress import showing_progress
from niceness.results.certificate import TargetNotMet, certificate_of
from niceness.results.plan import Plan, plan_of

BASELINES = ("float32", "pca:0.95")
# In a larger database, the pilot searches only rows that lie near its queries.
PILOT_ROWS = 50_000
MOST_RESULTS = 10_000


def shrink(
    vectors: Any,
    *,
    recall: float | None = None,
    k: int = 10,
    metric: str = "euclidean",
    queries: Any = None,
    labels: Any = None,
    query_labels: Any = None,
    accuracy_loss: float | None = None,
    rescore: int | None = None,
    codecs: Any = "all",
    confidence_level: float = 0.95,
    random_state: Any = 0,
) -> Plan:
    """Find few bytes per vector that keep a search good, and certify them.

    Queries stay in full precision and are scored against the codes. Raises `TargetNotMet` when no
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
    accuracy_loss : float, optional
        The most by which k-NN accuracy may fall below the full vectors'; 0.01 is one point.
    rescore : int, optional
        The search takes this many candidates from the codes and reorders them by the full vectors.
    codecs : str or list of str
        ``"all"``, ``"portable"``, ``"faiss"``, ``"native"``, ``"pq"``, or specs.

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
    level = number_between(confidence_level, "confidence_level", 0, 1)
    goal = check_goal({"recall": recall, "accuracy_loss": accuracy_loss}, k, level)
    if accuracy_loss is not None and labels is None:
        raise InputError("accuracy_loss needs labels")
    rescore = None if rescore is None else whole_number(rescore, "rescore", least=k)
    if (rescore or k) > MOST_RESULTS:
        raise InputError(f"k and rescore may be {MOST_RESULTS:,} at most")
    with showing_progress():
        workload = _workload(vectors, queries, labels, query_labels, metric, goal, seed)
        pilot, others = split_queries(workload, goal)
        final = Truth(others, goal.k)
        warn_of_long_shrink(workload.database, len(workload.queries), metric)
        announce("Fitting codecs")
        training = Training(workload.database, metric, seed)
        lines = lines_of(codecs, training)
        chooser = Chooser(training, goal, Truth(_near(pilot, rescore or k), k), final, rescore)
        for spec in BASELINES:
            chooser.forecast(spec, "baseline")
        best, frontier = chooser.certified(lines), tuple(chooser.frontier)
        if best is None:
            raise TargetNotMet(shortfall(goal, frontier[-1]), frontier[-1], frontier)
        certificate = certificate_of(final, best.outcomes, goal.limits, level, rescore)
    for note in certificate.notes:
        warnings.warn(note, stacklevel=2)
    return plan_of(best.searcher.codec, certificate, frontier)


def _workload(
    source: Any, queries: Any, labels: Any, query_labels: Any, metric: str, goal: Goal, seed: int
) -> Workload:
    vectors = check_searchable(source, "vectors", metric)
    if queries is not None:
        return check_workload(vectors, queries, labels, query_labels, metric, seed)
    mask = held_out_mask(len(vectors), goal, seed)
    workload = check_workload(vectors, mask, labels, query_labels, metric, seed)
    return replace(workload, covers="the database's own rows")


def _near(pilot: Workload, n_results: int) -> Workload:
    depth = max(PILOT_ROWS // len(pilot.queries), 5 * n_results)
    if pilot.database.shape[0] <= 2 * depth * len(pilot.queries):
        return pilot
    return pilot.among(np.unique(nearest_rows(pilot.database, pilot.queries, pilot.metric, depth)))
