"""`shrink`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from niceness.api.choosing import Chooser
from niceness.api.cost import warn_of_long_shrink
from niceness.data.arguments import number_between, one_of, seed_from, whole_number
from niceness.data.errors import InputError
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.engine.progress import announce
from niceness.engine.search import nearest_rows
from niceness.reducers.codecs.base import check_codable
from niceness.reducers.codecs.families import fit_codec, lines_of
from niceness.reducers.codecs.training import Training
from niceness.reducers.codecs.trial import Trial
from niceness.reducers.codecs.workload import Workload, check_workload
from niceness.report.plan_summary import shortfall
from niceness.report.progress import showing_progress
from niceness.results.certificate import TargetNotMet, certificate_of
from niceness.results.plan import Plan, plan_of
from niceness.stats.certificates import Goal

BASELINES = ("float32", "pca:0.95")
HELD_OUT, HELD_OUT_SHARE = 2000, 0.2
LEAST_PILOT, MOST_PILOT, PILOT_SHARE = 10, 500, 0.2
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
    goal = Goal(_targets(recall, accuracy_loss, labels), whole_number(k, "k"), 1 - level)
    rescore = None if rescore is None else whole_number(rescore, "rescore", least=k)
    if (rescore or k) > MOST_RESULTS:
        raise InputError(f"k and rescore may be {MOST_RESULTS:,} at most")
    with showing_progress():
        workload, n_pilot = _workload(vectors, queries, labels, query_labels, metric, goal, seed)
        final = Trial(workload.asking(slice(n_pilot, None)), metric, goal.k, rescore)
        warn_of_long_shrink(workload.database, len(workload.queries), metric)
        announce("Fitting codecs")
        training = Training(workload.database, metric, seed)
        lines = lines_of(codecs, training)
        chooser = Chooser(training, goal, _pilot(workload.asking(slice(n_pilot)), final), final)
        for spec in BASELINES:
            chooser.record(spec, "baseline")
        found, frontier = chooser.certified(lines), tuple(chooser.frontier)
        if found is None:
            raise TargetNotMet(shortfall(goal, frontier[-1]), frontier[-1], frontier)
        certificate = certificate_of(final, found[1], goal.targets, level)
    for note in certificate.notes:
        warnings.warn(note, stacklevel=2)
    return plan_of(fit_codec(found[0], training), certificate, frontier)


def _targets(recall: Any, accuracy_loss: Any, labels: Any) -> dict[str, float]:
    given = {"recall": recall, "accuracy_loss": accuracy_loss}
    targets = {n: number_between(v, n, 0, 1) for n, v in given.items() if v is not None}
    if not targets:
        raise InputError("there is no target; give recall (--recall 0.95), accuracy_loss or both")
    if "accuracy_loss" in targets and labels is None:
        raise InputError("accuracy_loss needs labels")
    return targets


def _workload(
    source: Any, queries: Any, labels: Any, query_labels: Any, metric: str, goal: Goal, seed: int
) -> tuple[Workload, int]:
    """With the number of queries that the pilot may take."""
    vectors, least = check_codable(source, "vectors", metric), goal.queries_needed()
    if least is None:
        raise InputError("certifying that needs over a million queries; relax the target")
    needed, is_held_out = least + LEAST_PILOT, queries is None
    if is_held_out:
        usual = min(HELD_OUT, int(HELD_OUT_SHARE * len(vectors)))
        count = min(len(vectors) // 2, max(usual, 4 * needed))
        if count < needed:
            raise _too_few(
                needed, f"vectors has {len(vectors):,} rows, of which half can be held out", goal
            )
        queries = np.random.default_rng(seed).permutation(len(vectors)) < count
    workload = check_workload(vectors, queries, labels, query_labels, metric, seed)
    if (count := len(workload.queries)) < needed:
        raise _too_few(needed, f"there are {count:,}", goal)
    if is_held_out:
        workload = replace(workload, covers="the database's own rows")
    return workload, max(LEAST_PILOT, min(MOST_PILOT, int(PILOT_SHARE * count), count - 2 * least))


def _too_few(needed: int, found: str, goal: Goal) -> InputError:
    kind = "labelled queries" if "accuracy_loss" in goal.targets else "queries"
    return InputError(
        f"certifying that needs at least {needed:,} {kind}, and several times as many to get small "
        f"codes, but {found}; add queries, or relax the target or the confidence level"
    )


def _pilot(workload: Workload, final: Trial) -> Trial:
    depth = max(PILOT_ROWS // len(workload.queries), 5 * (final.rescore or final.k))
    if workload.database.shape[0] > 2 * depth * len(workload.queries):
        near = nearest_rows(workload.database, workload.queries, final.metric, depth)
        workload = workload.among(np.unique(near))
    return replace(final, workload=workload)
