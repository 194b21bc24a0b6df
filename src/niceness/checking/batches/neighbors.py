"""Each row's nearest rows: among all, and among those of its own label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.base.jit import kernel
from niceness.checking.approximate.lists import approximate_knn
from niceness.checking.batches.lisi import N_NEIGHBORS
from niceness.engine.neighbors.nearest import TopK
from niceness.engine.spaces.base import Space
from niceness.graphs.building import build_knn
from niceness.graphs.exact import exact_knn, exact_neighbors
from niceness.graphs.knn import Knn, graph_goal
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options

# To search more of a label's rows than this exactly takes longer than a graph of the label.
MAX_EXACT_QUERIES = 10_000


def nearest_rows(dataset: Dataset, options: Options) -> Knn:
    goal = graph_goal(options, min(max(N_NEIGHBORS, options.k), dataset.n_rows - 1))
    if dataset.uses_graph:
        return approximate_knn(dataset, goal, options.runner)
    return exact_knn(options.runner, dataset.space, goal)


def search_drawn(space: Space, drawn: np.ndarray, k: int, options: Options) -> TopK:
    """Return the exact lists of rows that may repeat and come in any order."""
    rows, places = np.unique(drawn, return_inverse=True)
    members, keys = exact_neighbors(options.runner, space, rows, k, "Testing the graph")
    return members[places].astype(np.int32), keys[places]


@dataclass(frozen=True)
class LabelRows:
    """The ascending rows of one label. Its lists hold positions in `rows`."""

    dataset: Dataset
    rows: np.ndarray
    options: Options

    @cached_property
    def space(self) -> Space:
        is_all = len(self.rows) == self.dataset.n_rows
        return self.dataset.space if is_all else self.dataset.original.subset(self.rows).space

    def lists(self, members: np.ndarray, k: int) -> np.ndarray:
        """Return each row's `k` nearest in the label: from `members`, or else from a search."""
        positions = np.full(self.dataset.n_rows, -1, np.int32)
        positions[self.rows] = np.arange(len(self.rows))
        lists = np.full((len(self.rows), k), -1, np.int32)
        _keep_listed(members, self.rows, positions, lists)
        short = np.flatnonzero(lists[:, -1] < 0)
        if self.dataset.uses_graph and len(short) > MAX_EXACT_QUERIES:
            knn = build_knn(self.options.runner, self.space, graph_goal(self.options, k))
            lists[short] = knn.members[short]
        elif len(short):
            lists[short] = exact_neighbors(self.options.runner, self.space, short, k)[0]
        return lists


@kernel
def _keep_listed(
    members: np.ndarray, rows: np.ndarray, positions: np.ndarray, lists: np.ndarray
) -> None:
    for at, row in enumerate(rows):
        count = 0
        for member in members[row]:
            if positions[member] >= 0 and count < lists.shape[1]:
                lists[at, count] = positions[member]
                count += 1
