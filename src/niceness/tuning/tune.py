"""`tune`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from niceness.base.arguments import seed_from
from niceness.base.errors import InputError
from niceness.base.work import working
from niceness.certifying.certificate import certificate_of, contexts_of
from niceness.certifying.goal import (
    check_goal,
    require_targets,
)
from niceness.certifying.inputs import Asked
from niceness.certifying.measured import shortfall
from niceness.certifying.pilot import split_queries
from niceness.certifying.truth import Truth
from niceness.engine.cluster import runner_for
from niceness.tuning.preparing import prepared
from niceness.tuning.result import Tuning
from niceness.tuning.tuner import Tuner, check_efforts


def tune(
    search: Any,
    vectors: Any = None,
    queries: Any = None,
    *,
    recall: float | None = None,
    accuracy_loss: float | None = None,
    ndcg_loss: float | None = None,
    margin: float = 0,
    efforts: Sequence[Any] | None = None,
    k: int | None = None,
    metric: str | None = None,
    ids: Any = None,
    allowed: Any = None,
    where: str | None = None,
    labels: Any = None,
    query_labels: Any = None,
    qrels: Any = None,
    query_ids: Any = None,
    unlabelled: Any = None,
    align: bool | None = None,
    confidence_level: float = 0.95,
    client: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Tuning:
    """Find the cheapest effort at which a search is certified to meet a target.

    The effort is `nprobe`, `ef`, `hnsw.ef_search` or whatever the search has, and it is left as it
    was. A function takes ``(queries, k, effort)``. Raises `TargetNotMet` if no effort passes. The
    other arguments are `certify`'s.

    Parameters
    ----------
    recall, accuracy_loss, ndcg_loss : float, optional
        The least mean recall, and the most that k-NN accuracy or nDCG may fall. Give one or more.
    margin : float
        Certify each target by this much more, so that a later check on few queries can pass.
    efforts : sequence, optional
        The values to choose among. Any that are not numbers must run from cheap to dear.

    Examples
    --------
    >>> import faiss, numpy as np
    >>> X, Q = np.split(np.random.default_rng(0).random((6000, 8), np.float32), [5000])
    >>> index = faiss.index_factory(8, "IVF64,Flat")
    >>> index.train(X), index.add(X)
    (None, None)
    >>> tuning = tune(index, X, Q, recall=0.9)
    >>> 2 <= tuning.effort <= 6, tuning.certificate["recall"].low
    (True, 0.9)
    """
    targets = {"recall": recall, "accuracy_loss": accuracy_loss, "ndcg_loss": ndcg_loss}
    goal = check_goal(targets, 1, confidence_level, margin)
    asked = Asked(vectors, queries, labels, query_labels, unlabelled, align, ids, qrels, query_ids)
    given, seed = check_efforts(efforts), seed_from(random_state)
    executor = runner_for(client).executor
    with (
        working(n_jobs, executor=executor),
        prepared(search, asked, k, metric, allowed, where, seed) as bench,
    ):
        require_targets(goal.limits, bench.workload)
        if bench.backend.knob is None:
            raise InputError(
                f"{bench.backend.name} has no index or effort to tune; certify it instead"
            )
        goal = replace(goal, k=bench.k)
        pilot, final = (Truth(part, bench.k) for part in split_queries(bench.workload, goal))
        contexts_of(final)
        tuner = Tuner(bench, goal, pilot, final, given)
        best, frontier = tuner.certified(), tuple(tuner.frontier)
        if best is None:
            raise shortfall(goal, frontier, "build a better index")
        setting = best.searcher
        notes = setting.notes(best.outcomes)
        certificate = certificate_of(
            final, best.outcomes, confidence_level, goal, notes, **setting.terms()
        )
        instruction = setting.backend.instruction(setting.asked)
        return Tuning(setting.effort, setting.settings, certificate, frontier, instruction)
