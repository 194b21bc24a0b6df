"""The k-NN lists from which a check is made: from a pass over all pairs, or from a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from niceness.base.values import Estimate, exact_estimate
from niceness.checking.approximate.intervals import draw_anchors
from niceness.checking.approximate.lists import approximate_knn
from niceness.data.blocks import spans
from niceness.engine.heap import members_of
from niceness.engine.neighbors.lists import NeighborLists, ranks_of_runs
from niceness.engine.neighbors.nearest import TopK
from niceness.engine.neighbors.shortlist import Shortlist
from niceness.engine.passes.row_blocks import RowValues, concatenate_values
from niceness.engine.passes.tiles import Runner, TileReduction
from niceness.engine.scoring.neighborhoods import Neighborhoods
from niceness.engine.scoring.pipeline import NeighborPipeline
from niceness.engine.spaces.base import Space, tie_group_starts
from niceness.graphs.identical_rows import tie_priorities, with_identical_rows
from niceness.graphs.knn import graph_goal
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options
from niceness.measures.estimates import AnchorEstimator
from niceness.measures.labels import label_scores

# The distance to the neighbour of this rank is a row's local scale.
SCALE_RANK = 10
# This many neighbours vote on each label.
N_VOTERS = 50
# Exact lists have this many more neighbours, to replace those that are dropped as duplicates.
N_SPARES = 6
BLOCK_ROWS = 2**13


@dataclass(frozen=True)
class KnnGraph:
    """Some rows' neighbours, nearest first. Except in `Anchors`, those are all the rows."""

    indices: np.ndarray  # (n_rows, max(k, SCALE_RANK))
    keys: np.ndarray  # their exact squared distances, in the space's unit
    label_scores: RowValues  # such as each row's "nn_error", if there are labels
    voters: np.ndarray  # (n_rows, N_VOTERS), nearly in order; may be just `indices` without labels
    totals: dict[TileReduction, Any] = field(default_factory=dict)  # of others that shared the pass
    anchors: "Anchors | None" = None  # if the lists are from an approximate graph
    with_spares: TopK | None = None  # longer `indices` and `keys`, if they are exact

    def label_score(self, name: str) -> Estimate:
        """Return the mean of one of `label_scores`, with an interval for the graph's error."""
        if not (anchors := self.anchors):
            return exact_estimate(self.label_scores[name].mean())
        return anchors.estimator.corrected_mean(
            self.label_scores[name], anchors.exact.label_scores[name]
        )


@dataclass(frozen=True)
class Anchors:
    """Random rows with their exact lists, which show how an approximate graph errs."""

    estimator: AnchorEstimator
    exact: KnnGraph
    recall: Estimate  # of the approximate graph

    @property
    def rows(self) -> np.ndarray:
        return self.estimator.queries


def knn_graph(
    dataset: Dataset,
    options: Options,
    others: Sequence[TileReduction] = (),
    firsts: np.ndarray | None = None,
) -> KnnGraph:
    """Find every row's neighbours, and run the `others` in the same exact pass.

    With a graph, that pass is of the anchors alone. `firsts` saves hashing the rows again.
    """
    if not dataset.uses_graph:
        return search_exactly(dataset, options, np.arange(dataset.n_rows), others)
    voters, keys, recall = _approximate_lists(dataset, options, firsts)
    indices, estimator = voters[:, : keys.shape[1]].copy(), draw_anchors(dataset.n_rows, options)
    anchors = Anchors(
        estimator, search_exactly(dataset, options, estimator.queries, others), recall
    )
    scores, rows = {}, np.arange(dataset.n_rows)
    if (labels := dataset.label_codes) is not None:
        scores = listed_label_scores(options.runner, (indices, keys), rows, labels, options.k)
    return KnnGraph(indices, keys, scores, voters, anchors=anchors)


def find_voters(dataset: Dataset, options: Options) -> np.ndarray:
    """Return only the `voters` of `knn_graph`."""
    if dataset.uses_graph:
        return _approximate_lists(dataset, options, None)[0]
    return knn_graph(dataset, options).voters


def search_exactly(
    dataset: Dataset, options: Options, queries: np.ndarray, others: Sequence[TileReduction] = ()
) -> KnnGraph:
    """Compare these ascending rows with all rows, and run the `others` in the same pass."""
    space, labels, n_rows = dataset.space, dataset.label_codes, dataset.n_rows
    voting = [] if labels is None else [Shortlist(space, len(queries), min(N_VOTERS, n_rows - 1))]
    n_listed = _width(space, options)
    width = max(n_listed, min(SCALE_RANK + N_SPARES, n_rows - 1))
    scorer = partial(
        _lists_and_scores, options.k, width, labels, tie_priorities(space.n_rows, options.seed)
    )
    pipeline = NeighborPipeline(options.runner, space, queries, width, scorer)
    (rows,), totals = pipeline.run([], [*voting, *others])
    with_spares = rows.pop("members"), rows.pop("keys")
    indices, keys = (lists[:, :n_listed].copy() for lists in with_spares)
    voters = members_of(np.sort(totals.pop(voting[0]).heaps, axis=1)) if voting else indices
    return KnnGraph(indices, keys, rows, voters, totals, with_spares=with_spares)


def break_ties(
    rows: np.ndarray, members: np.ndarray, closer: np.ndarray, priorities: np.ndarray
) -> np.ndarray:
    """Return the order of each row's `members`, given how many are `closer` than each."""
    # Counting from a row's own priority gives each row a different order among ties.
    tie_breaks = (priorities[members] - priorities[rows, None]) % len(priorities)
    return np.lexsort((tie_breaks, np.where(members >= 0, closer, len(priorities))))


def listed_label_scores(
    runner: Runner, lists: TopK, rows: np.ndarray, labels: np.ndarray, k: int
) -> RowValues:
    """Return these rows' `label_scores`, as if no row tied with the last one in their lists."""
    batches = [(rows[s], lists[0][s], lists[1][s]) for s in spans(len(rows), BLOCK_ROWS)]
    blocks = runner.executor.map(partial(_score_lists, labels, k), batches, "Scoring rows")
    return concatenate_values(blocks)


def _score_lists(labels: np.ndarray, k: int, batch: tuple[np.ndarray, ...]) -> RowValues:
    rows, members, keys = batch
    near = NeighborLists(members, keys, ranks_of_runs(tie_group_starts(keys)))
    return label_scores(near, rows, labels, k)


def _approximate_lists(
    dataset: Dataset, options: Options, firsts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, Estimate]:
    """Return the voters, the keys of the first of them, and the graph's recall."""
    space, firsts = dataset.space, dataset.original.first_identical() if firsts is None else firsts
    goal = graph_goal(options, _width(space, options), min(N_VOTERS, space.n_rows - 1))
    knn = approximate_knn(dataset, goal, options.runner)
    return *with_identical_rows(knn, firsts, tie_priorities(space.n_rows, options.seed)), knn.recall


def _width(space: Space, options: Options) -> int:
    return max(options.k, min(SCALE_RANK, space.n_rows - 1))


def _lists_and_scores(
    k: int, width: int, labels: np.ndarray | None, priorities: np.ndarray, batch: Neighborhoods
) -> RowValues:
    near = batch.original
    order = break_ties(batch.rows, near.members, near.ranks.closer, priorities)[:, :width]
    members, keys = (np.take_along_axis(lists, order, 1) for lists in (near.members, near.keys))
    values = {"members": members, "keys": keys}
    return values if labels is None else values | label_scores(near, batch.rows, labels, k)
