"""What the models see of the rows: their leading coordinates, and a weighted neighbour graph."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from niceness.base.executor import ThreadExecutor
from niceness.checking.approximate.lists import approximate_knn
from niceness.data.blocks import fill_rows
from niceness.engine.spaces.approximate import LandmarkMds
from niceness.graphs.knn import GraphGoal
from niceness.graphs.result import sparse_graph
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options

N_LANDMARKS, N_COMPONENTS, N_NEIGHBORS, GRAPH_RECALL = 1024, 128, 10, 0.95
# An edge to a row's last neighbour weighs exp(-this) of one to an identical row.
EDGE_DECAY = 4.0
# Label spreading solves (I - ALPHA * S) F = Y. A large graph gets the fewest steps, and a small one
# as many as this number of multiplications allows, since labels travel one edge in each.
ALPHA, MIN_STEPS, MAX_STEPS, MAX_PRODUCTS = 0.98, 20, 100, 5e7
SMOOTHING_STEPS = 4
STAGE = "Spreading the labels"


class Geometry:
    """`project` gives rows' coordinates, with a median squared length of 1 in any data."""

    def __init__(self, dataset: Dataset, options: Options) -> None:
        self.project, self.n_rows = _projection(dataset, options.seed), dataset.n_rows
        goal = GraphGoal(min(N_NEIGHBORS, self.n_rows - 1), GRAPH_RECALL, seed=options.seed)
        knn = approximate_knn(dataset, goal, options.runner)
        ratios = knn.keys / knn.keys[:, -1:].clip(min=1e-300)
        weights = np.exp(-EDGE_DECAY * ratios, dtype=np.float32)
        edges = sparse_graph(knn.members.copy(), weights, self.n_rows)
        edges = edges + edges.T
        self.roots = np.sqrt(edges.sum(axis=1))[:, None]  # of the rows' degrees
        scaling = diags_array(1 / self.roots[:, 0])
        self.normalized = csr_array(scaling @ edges @ scaling)

    @cached_property
    def coordinates(self) -> np.ndarray:
        rows = np.arange(self.n_rows)
        out = np.empty((self.n_rows, self.project(rows[:1]).shape[1]), np.float32)
        return fill_rows(out, lambda span: self.project(rows[span]), 2048, "Projecting the rows")

    def spread(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return label spreading (Zhou and others, 2004) of these rows' values to all rows.

        It is solved by Chebyshev iteration, which needs about a tenth of the plain one's steps.
        """
        n_steps = MAX_PRODUCTS // (self.normalized.nnz * values.shape[1])
        n_steps = int(np.clip(n_steps, MIN_STEPS, MAX_STEPS))

        def solve(sources: np.ndarray) -> np.ndarray:
            before, current = np.zeros((2, self.n_rows, sources.shape[1]), np.float32)
            current[rows], weight = sources, 2.0
            for _ in range(n_steps):
                weight = 1 / (1 - ALPHA**2 * weight / 4)
                after = self.normalized @ current
                after *= weight * ALPHA
                after[rows] += weight * sources
                before *= 1 - weight
                before += after
                before, current = current, before
            return current.clip(min=0) / self.roots

        return self._by_columns(solve, values)

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """Return for each row the mean of the values at the end of a short random walk from it."""

        def walk(part: np.ndarray) -> np.ndarray:
            part = part * self.roots
            for _ in range(SMOOTHING_STEPS):
                part = self.normalized @ part
            return part / self.roots

        return self._by_columns(walk, values)

    @staticmethod
    def _by_columns(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        executor = ThreadExecutor()
        parts = np.array_split(values, min(executor.workers, values.shape[1]), axis=1)
        return np.hstack(executor.map(function, parts, STAGE))


def _projection(dataset: Dataset, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    mds = LandmarkMds(dataset.space, N_LANDMARKS, N_COMPONENTS, seed)
    if not (width := mds.axes.shape[1]):  # the landmarks are identical
        return lambda rows: np.zeros((len(rows), 1))
    squares = np.square(mds.coordinates(mds.among)).sum(axis=1)
    return mds.linear_map(np.eye(width) / np.sqrt(max(np.median(squares), squares.mean() / 100)))
