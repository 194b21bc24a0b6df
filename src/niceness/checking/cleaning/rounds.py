"""Dropping near duplicates until a check of the kept rows would find none.

Each round adds the pairs that such a check finds, and the rows are then chosen afresh from all the
pairs so far. So a row comes back if its keeper is dropped, and no chain forms. The new pairs are of
rows that were both kept, so none is found twice, and the rounds end.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from niceness.checking.arguments import CheckRequest
from niceness.checking.cleaning.greedy import choose_keepers, deciding_pairs
from niceness.checking.cleaning.remaining import remaining_graph, remaining_labels
from niceness.checking.duplicates import near
from niceness.checking.duplicates.dimension import inverse_dimension
from niceness.checking.neighbors import KnnGraph, knn_graph
from niceness.checking.standardizing import standardize_if_better
from niceness.inputs.dataset import Dataset, Representation, check_dataset
from niceness.inputs.options import Options
from niceness.inputs.raw import RawInputs

# These take their scales from the rows, so distances change when some are dropped.
FITTED_METRICS = ("mahalanobis", "seuclidean")
# A later round takes only its closest pairs, as the thresholds fall once those are gone, and the
# others may then stay. The limit is this share of the rows dropped at first, or this many if that
# is more. It doubles whenever it is reached, so the rounds are few.
MAX_NEW_SHARE, MIN_NEW_PAIRS = 0.05, 16


class Round(NamedTuple):
    """A check's near duplicates, with the rows and the lists in which it found them."""

    dataset: Dataset
    graph: KnnGraph
    duplicates: near.NearDuplicates


@dataclass(frozen=True)
class Deduplicator:
    """`raw` is the first check's input, and `as_given` its data set before it chose to z-score."""

    raw: RawInputs
    as_given: Dataset
    request: CheckRequest
    options: Options

    def keepers(
        self,
        first: Round,
        firsts: np.ndarray,
        ranks: np.ndarray,
        is_left_out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return each row's keeper. `firsts` has each row's first identical row.

        A row that `is_left_out` is no keeper and has none, and no later round sees it.
        """
        is_left_out = np.zeros(len(ranks), bool) if is_left_out is None else is_left_out
        order = np.lexsort((ranks, is_left_out))
        ranks = order.argsort()
        leaders = order[near.first_with_same_code(firsts[order])][ranks]
        is_leader = (leaders == np.arange(len(ranks))) & ~is_left_out
        pairs = deciding_pairs(first.duplicates, first.graph, ranks, leaders)
        keepers = choose_keepers(pairs, ranks)
        most = max(MIN_NEW_PAIRS, int(MAX_NEW_SHARE * np.sum(keepers >= 0)))
        # Another graph would miss other pairs, so with a graph no round could be the last.
        while not first.graph.anchors:
            rows = np.flatnonzero(is_leader & (keepers < 0))
            if len(rows) in (1, len(ranks)):
                break
            if not (found := self._pairs_among(rows, first, ranks[rows])).size:
                break
            pairs = np.hstack([pairs, rows[found[:, :most]]])
            keepers, most = choose_keepers(pairs, ranks), most * (1 + (found.shape[1] > most))
        keepers = np.where(is_leader | (keepers[leaders] >= 0), keepers[leaders], leaders)
        return np.where(is_left_out, -1, keepers)

    def find(self, dataset: Dataset, firsts: np.ndarray, graph: KnnGraph | None = None) -> Round:
        """Return the near duplicates that a check of this data set finds, and do no other test."""
        space, options = dataset.space, replace(self.options, k=1)
        graph = graph or knn_graph(replace(dataset, labels=None), options, (), firsts)
        if (threshold := self.request.threshold) is not None:
            key = (threshold / space.unit) ** 2
            return Round(dataset, graph, near.with_fixed_threshold(space, graph, key, firsts, None))
        dimension = inverse_dimension(space, firsts, dataset.uses_graph, options)
        duplicates = near.with_local_thresholds(dataset, graph, firsts, dimension, options)
        return Round(dataset, graph, duplicates)

    def _pairs_among(self, rows: np.ndarray, first: Round, ranks: np.ndarray) -> np.ndarray:
        """Return pairs of near duplicates among these rows, or none if a check would find none.

        The first check's distances are tried first, as they need no new pass over all pairs.
        """
        own, pairs = np.arange(len(rows)), np.empty((2, 0), int)
        labels = remaining_labels(self.as_given.labels, rows)
        is_fitted = self.options.standardize or self.as_given.original.metric in FITTED_METRICS
        was_standardized = first.dataset.original is not self.as_given.original
        part = None
        if self.request.threshold is None:
            part = replace(
                first.dataset.subset(rows), labels=labels, is_embedding=self.raw.is_embedding
            )
            graph = remaining_graph(first.dataset, first.graph, part, rows, self.options)
            pairs = _closest_first(self.find(part, own, graph), ranks)
        if pairs.size or (part is None and not is_fitted):
            return pairs
        anew = part if part and not (is_fitted or was_standardized) else self._read_again(rows)
        anew = replace(anew, labels=labels)
        if part and self.request.may_standardize:
            anew = standardize_if_better(anew, self.options)[0]
        if part and anew.original is part.original:
            return pairs
        return _closest_first(self.find(anew, own), ranks)

    def _read_again(self, rows: np.ndarray) -> Dataset:
        """Return the vectors of these rows, with any scales fitted to them alone."""
        raw = RawInputs(self._unscaled.subset(rows).vectors, {}, is_embedding=self.raw.is_embedding)
        return check_dataset(raw, replace(self.options, k=1, exact=True), name="vectors")

    @cached_property
    def _unscaled(self) -> Representation:
        if not self.options.standardize:
            return self.as_given.original
        options = replace(self.options, standardize=False, metric="euclidean", k=1)
        return check_dataset(RawInputs(self.raw.original, {}), options, name="vectors").original


def _closest_first(found: Round, ranks: np.ndarray) -> np.ndarray:
    """Return the deciding pairs of distinct rows, by their distance over the local scale."""
    duplicates = found.duplicates
    pairs = np.unique(deciding_pairs(duplicates, found.graph, ranks, np.arange(len(ranks))), axis=1)
    if not pairs.size:
        return pairs
    keys, scales = duplicates.space.exact(*pairs), duplicates.local_scales[pairs].min(axis=0)
    ratios = np.divide(keys, scales, out=np.zeros(len(keys)), where=scales > 0)
    return pairs[:, ratios.argsort(kind="stable")]
