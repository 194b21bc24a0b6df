"""`certify`: two-sided bounds on the quality of a search."""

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
from niceness.certifying.certificate import Certificate
from niceness.certifying.goal import check_goal
from niceness.certifying.inputs import SearchInputs
from niceness.certifying.judgements import Qrels
from niceness.certifying.searcher import Effort
from niceness.collection.collection import Where
from niceness.engine.passes.cluster import runner_for
from niceness.tuning.inputs import open_evaluation


def certify(
    search: object,
    vectors: MatrixLike | None = None,
    queries: MatrixLike | None = None,
    *,
    recall: float | None = None,
    accuracy_loss: float | None = None,
    ndcg_loss: float | None = None,
    margin: float = 0,
    effort: Effort = None,
    k: int | None = None,
    metric: SearchMetric | None = None,
    ids: ColumnLike | None = None,
    allowed: ColumnLike | None = None,
    where: str | Where | None = None,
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
) -> Certificate:
    """Bound the recall of any search, from both sides. `docs/certify.md` is the guide.

    Parameters
    ----------
    search : array, function, index, Plan, Collection, Store or Searcher
        The ids found for each query; a function ``(queries, k) -> ids``; an `Index`, or one of
        Faiss, hnswlib or USearch; a plan; a `Collection`; a store from `connect`; or your own
        `Searcher`.
    vectors : array-like of shape (n_rows, n_columns)
        What it searches, in full precision. A store or a collection supplies its own.
    queries : array-like, optional
        Vectors like those that will be asked, or a mask over the rows of `vectors`. The default
        asks up to 2,000 stored rows, which speak only for queries like them.
    recall, accuracy_loss, ndcg_loss, margin : float, optional
        Targets as in `tune`. They change no bound: ``certificate.verdict()`` judges them, and the
        summary opens with that verdict. A missed target raises nothing.
    effort : optional
        A value for the search's knob, such as `nprobe`. The default leaves it as it is.
    k : int, optional
        10, or that of a plan or `Index`.
    metric : "euclidean", "cosine" or "dot", optional
        The default is that of the index, plan or store, or else ``"euclidean"``.
    ids : array-like of shape (n_rows,), optional
        What the search calls each row. The default is its number.
    allowed : collection of ids or boolean mask, optional
        The only rows that may be found. A function must apply this filter itself.
    where : str or dict, optional
        A store's filter, in its own SQL, or a collection's, as its `search` takes it.
    labels, query_labels : array-like, optional
        Classes, which add `accuracy_loss`. `unlabelled` and `align` are as in `audit`.
    use_rep : str, optional
        The key of `obsm` or `layers` to use of each AnnData, in place of its `X`.
    qrels : array-like, mapping or path, optional
        Adds `ndcg_loss`: one relevant id per query, ``{query: {id: grade}}``, or a TREC or BEIR
        file. Queries are numbered from 0, unless `query_ids` names them.
    client : dask.distributed.Client, optional
        Its workers then read the vectors, search them exactly, and encode them for a plan.

    Examples
    --------
    >>> import numpy as np
    >>> X, Q = np.split(np.random.default_rng(0).normal(size=(1500, 8)), [1000])
    >>> found = (Q[:, :7] @ X[:, :7].T).argsort()[:, ::-1][:, :10]
    >>> certificate = certify(found, X, Q, metric="dot")
    >>> certificate.verdict(recall=0.5), certificate.verdict(recall=0.9)
    ('met', 'missed')
    """
    targets = {"recall": recall, "accuracy_loss": accuracy_loss, "ndcg_loss": ndcg_loss}
    goal = check_goal(targets, 1, confidence_level, margin, is_needed=bool(margin))
    inputs = SearchInputs(
        vectors, queries, labels, query_labels, unlabelled, align, ids, qrels, query_ids
    )
    seed = seed_from(random_state)
    executor = runner_for(client).executor
    with (
        call_context(n_jobs, executor=executor),
        open_evaluation(
            search, inputs.checked_for(goal, use_rep), k, metric, allowed, where, seed
        ) as evaluation,
    ):
        if effort is not None and evaluation.searcher.knob is None:
            raise InputError(f"{evaluation.searcher.name} has no effort to set; leave it out")
        return replace(
            evaluation.certify(effort, float(confidence_level)), targets=goal.limits or None
        )
