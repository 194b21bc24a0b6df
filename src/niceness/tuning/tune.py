"""`tune`: the cheapest setting of a search that is certified to meet a target."""

from collections.abc import Sequence
from dataclasses import replace

from niceness.base.arguments import seed_from
from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.types import (
    ColumnLike,
    DaskClient,
    MatrixLike,
    RandomState,
    SearchMetric,
    Unlabelled,
)
from niceness.certifying.candidate import target_not_met
from niceness.certifying.evaluation import Evaluation
from niceness.certifying.goal import check_goal
from niceness.certifying.inputs import SearchInputs
from niceness.certifying.judgements import Qrels
from niceness.certifying.searcher import Effort, efforts_by_cost
from niceness.certifying.workload import STORED_ROWS
from niceness.collection.collection import Collection
from niceness.engine.passes.cluster import runner_for
from niceness.stores.collection_store import CollectionStore
from niceness.tuning.inputs import open_evaluation
from niceness.tuning.result import Tuning

TUNES_ITSELF = (
    "a collection tunes itself. To set its target and certify it on your queries, call "
    "Collection(path, recall=0.99).optimize(queries), or give niceness upsert --recall and "
    "--queries; certify measures it"
)


def tune(
    search: object,
    vectors: MatrixLike | None = None,
    queries: MatrixLike | None = None,
    *,
    recall: float | None = None,
    accuracy_loss: float | None = None,
    ndcg_loss: float | None = None,
    margin: float = 0,
    efforts: Sequence[Effort] | None = None,
    k: int | None = None,
    metric: SearchMetric | None = None,
    ids: ColumnLike | None = None,
    allowed: ColumnLike | None = None,
    where: str | None = None,
    labels: ColumnLike | None = None,
    query_labels: ColumnLike | None = None,
    qrels: Qrels | None = None,
    query_ids: ColumnLike | None = None,
    unlabelled: Unlabelled = None,
    use_rep: str | None = None,
    align: bool | None = None,
    confidence_level: float = 0.95,
    client: "DaskClient | None" = None,
    random_state: RandomState = 0,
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
        The values to choose among. Any that are not numbers must run from cheapest to costliest.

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
    if isinstance(search, Collection | CollectionStore):
        raise InputError(TUNES_ITSELF)
    targets = {"recall": recall, "accuracy_loss": accuracy_loss, "ndcg_loss": ndcg_loss}
    goal = check_goal(targets, 1, confidence_level, margin)
    inputs = SearchInputs(
        vectors, queries, labels, query_labels, unlabelled, align, ids, qrels, query_ids
    )
    given, seed = None if efforts is None else efforts_by_cost(efforts), seed_from(random_state)
    executor = runner_for(client).executor
    with (
        call_context(n_jobs, executor=executor),
        open_evaluation(
            search, inputs.checked_for(goal, use_rep), k, metric, allowed, where, seed
        ) as evaluation,
    ):
        _refuse_untunable(evaluation)
        trials = evaluation.trials(replace(goal, k=evaluation.k))
        best, frontier = evaluation.tune(trials, given), tuple(trials.frontier)
        if best is None:
            raise target_not_met(goal, frontier, _remedy(evaluation))
        certificate = evaluation.certificate(trials.testing, best, confidence_level, goal)
        searcher, effort = best.setting.searcher, best.setting.effort
        instruction = searcher.instruction(best.request)
        return Tuning(effort, searcher.settings(effort), certificate, frontier, instruction)


def _refuse_untunable(evaluation: Evaluation) -> None:
    name = evaluation.searcher.name
    if evaluation.searcher.knob is None:
        raise InputError(f"{name} has no index or effort to tune; certify it instead")
    if evaluation.workload.covers == STORED_ROWS:
        raise InputError(
            f"{name} is a graph, which finds a stored row's neighbours far more easily than a new "
            "vector's, so its own rows cannot stand in for queries. Pass queries (--queries): "
            "vectors that it does not hold or, if you only ever search by stored rows, some of "
            "those"
        )


def _remedy(evaluation: Evaluation) -> str:
    searcher = evaluation.searcher
    if evaluation.resolver.positions is not None and not searcher.can_filter:
        return "use an index that can filter, since this one's answers were filtered afterwards"
    if searcher.knob != "k_factor" and "k_factor" in searcher.settings(None):
        return "raise the index's k_factor, which tune leaves as it is"
    if evaluation.resolver.positions is not None:
        return "build a better index; certify shows whether this one obeys the filter"
    return "build a better index"
