"""The public function `neighbor_graph`, and the driver that its command and transformer share."""

from dataclasses import replace

import numpy as np

from niceness.base.arguments import check_recall
from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.types import DaskClient, MatrixLike, Metric, RandomState
from niceness.base.values import Estimate, exact_estimate
from niceness.certifying.certificate import POOR_RECALL, Certificate, recall_details
from niceness.certifying.workload import GRAPH_ROWS
from niceness.data.vectors import as_dense_or_sparse
from niceness.engine.spaces.base import Space
from niceness.graphs.building import build_knn
from niceness.graphs.cost import check_graph_cost
from niceness.graphs.knn import DEFAULT_RECALL, GraphGoal, Knn
from niceness.graphs.result import NeighborGraph
from niceness.inputs.dataset import Representation, check_dataset
from niceness.inputs.options import Options, check_options
from niceness.inputs.raw import RawInputs, resolve_inputs


def neighbor_graph(
    vectors: MatrixLike,
    k: int = 15,
    *,
    recall: float = DEFAULT_RECALL,
    metric: Metric = "euclidean",
    use_rep: str | None = None,
    confidence_level: float = 0.95,
    client: "DaskClient | None" = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> NeighborGraph:
    """Find each row's `k` nearest other rows, with a certified mean recall.

    It works until an exact search of random rows certifies `recall`, and searches all rows exactly
    where that is quicker. `docs/neighbors.md` is the guide, and the arguments not listed are as in
    `audit`.

    Parameters
    ----------
    vectors : array-like of shape (n_rows, n_columns)
        Dense, sparse or on disk, or an AnnData.
    k : int
        From 1 to one less than the rows. A row is not its own neighbour, but its duplicates are.
    recall : float
        The least share of a row's true neighbours to find, as a mean over all rows. 1 is exact.
    metric : str or callable
        Dense rows under "euclidean", "cosine" or "dot" may be searched approximately. Sparse rows
        and the other metrics of `audit` are searched exactly, in time that grows with the square
        of the rows.

    Examples
    --------
    >>> graph = neighbor_graph([[0], [1], [3], [7]], k=2)
    >>> graph.indices[3].tolist(), graph.distances[3].tolist(), graph.certificate["recall"].low
    ([2, 1], [4.0, 6.0], 1.0)
    """
    options = check_options(
        metric=metric,
        k=k,
        confidence_level=confidence_level,
        client=client,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    recall = check_recall(recall)
    raw = resolve_inputs(RawInputs(vectors, {}), use_rep, None)
    return replace(build_graph(raw.original, recall, options)[0], notes=raw.notes)


def build_graph(
    source: object, recall: float, options: Options, name: str = "vectors"
) -> tuple[NeighborGraph, Representation]:
    """Return the graph, and the validated rows that it is of. Messages call the rows `name`."""
    goal = GraphGoal(options.k, recall, options.confidence_level, options.seed)
    with call_context(options.n_jobs, executor=options.runner.executor):
        matrix = as_dense_or_sparse(source, name)
        check_graph_cost(matrix, recall, options, name)
        rows = check_dataset(RawInputs(matrix, {}), options, name=name).original
        knn = build_knn(options.runner, rows.space, goal)
    indices, distances = np.ascontiguousarray(knn.members), _distances(rows.space, knn.keys, name)
    return NeighborGraph(indices, distances, _certificate(knn, goal, rows.metric)), rows


def _distances(space: Space, keys: np.ndarray, name: str) -> np.ndarray:
    """Return the distances for these keys or, if they are dot products, those negated."""
    with np.errstate(over="ignore"):
        distances = space.distances(keys) if space.is_distance else keys * space.unit * space.unit
    if np.isinf(distances[:, [0, -1]]).any():
        raise InputError(f"the dot products of {name} are too large for float64; scale it down")
    return distances


def _certificate(knn: Knn, goal: GraphGoal, metric: str) -> Certificate:
    rows, recalls = knn.sample.rows, knn.sample.recalls
    exact = Certificate(
        {"recall": knn.recall},
        goal.confidence_level,
        n_queries=0,
        database_rows=len(knn.members),
        k=goal.k,
        rescore=None,
        covers=GRAPH_ROWS,
        worst_recall=1.0,
        notes=(),
        search="the neighbour graph",
        metric=metric,
        poor_share=exact_estimate(0),
        targets={"recall": goal.recall},
    )
    if knn.is_exact:
        return exact
    return replace(
        exact,
        poor_share=Estimate(float(np.mean(recalls < POOR_RECALL)), 0.0, 1.0),
        _deviations={"recall": float(recalls.std())},
        **recall_details(recalls, rows, goal.k, lambda at: f"row {rows[at]}"),
    )
