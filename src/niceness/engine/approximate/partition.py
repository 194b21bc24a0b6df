"""Inverted lists by k-means, in two levels so that no row is compared with all the centroids.

The rows are first split into about the square root of the number of lists, and each part is then
split again. From there on, a row is compared only with the centroids nearest to its own list's.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.base.executor import ThreadExecutor
from niceness.base.jit import estimating_kernel, kernel
from niceness.data.blocks import spans
from niceness.engine.approximate.codes import Codes, encode
from niceness.engine.approximate.join import Joins, Sets, nearest_rows, one_set, rows_as_sets
from niceness.engine.approximate.simd import GROUP, SCALE
from niceness.engine.simd import prefer_wide_vectors, prefetch_row

STAGE = "Clustering the rows"
# In each round, a row may move to this many lists near its own, and then lists that are this many
# times too long are split. These are heuristics: better lists would save less than they cost.
N_ROUNDS, ROUND_CENTROIDS, MAX_SIZE_RATIO = 2, 64, 2
# To choose its lists, a row is compared with this many centroids for each, up to a limit.
CENTROIDS_PER_PROBE, MAX_CENTROIDS = 32, 1024
# Groups that no row has: that of a centroid of several groups, and that of a query that sees all.
MIXED, NO_GROUP = -1, -2


@dataclass(frozen=True)
class Partition:
    """Every row is in one of the `lists`, none of which is empty."""

    codes: Codes
    lists: Sets

    @cached_property
    def means(self) -> np.ndarray:
        """Each list's mean, with the codes' padding to whole words."""
        values = self.codes.values
        count, width = len(self.lists.starts), self.codes.n_words * 4 // values.itemsize
        means = np.zeros((count, width), np.float32)

        def average(span: slice) -> None:
            _average(self.codes, self.lists.pick(span), means[span])

        ThreadExecutor().map(average, spans(count, 1 + 2**13 * count // len(values)), STAGE)
        means.flags.writeable = False
        return means

    @cached_property
    def centroids(self) -> Codes:
        (count, width), dtype = self.means.shape, self.codes.values.dtype
        every, groups = np.arange(count), np.full(count, MIXED)
        return encode(self.means, np.ones(count), np.zeros(width), every, groups, dtype)

    def probes(
        self, rows: Sets, ranks: range, norm_weight: float, is_masked: bool, stage: str
    ) -> Sets:
        """Return, for each list, the rows among whose other lists it has one of these ranks.

        `rows` has those members of each list that are to probe. If `is_masked`, the lists that a
        row passes over are those with only rows of its own group.
        """
        centroids = self.centroids
        queries = others = _with_groups(centroids, np.arange(len(centroids.values)))
        if is_masked:
            groups = self.codes.terms.view(np.int32)[self.lists.items, GROUP]
            low, high = (f.reduceat(groups, self.lists.starts) for f in (np.minimum, np.maximum))
            centroids = others = _with_groups(centroids, np.where(low == high, low, MIXED))
            queries = _with_groups(centroids, np.where(low == high, low, NO_GROUP))
        n_compared = min(CENTROIDS_PER_PROBE * (ranks.stop + 1), MAX_CENTROIDS)
        near = _nearest_centroids(queries, others, n_compared, norm_weight, stage)
        found = nearest_rows(Joins(self.codes, rows, centroids, near, norm_weight), ranks, stage)
        return _invert(found, rows.items, len(self.lists.starts))

    def refined(self) -> "Partition":
        """Return the partition after one round of Lloyd's algorithm."""
        centroids, queries = self.centroids, _with_groups(self.centroids, NO_GROUP)
        near = _nearest_centroids(queries, centroids, ROUND_CENTROIDS, 1.0, STAGE)
        nearest = nearest_rows(Joins(self.codes, self.lists, centroids, near, 1.0), range(1), STAGE)
        return self._regrouped(nearest, len(self.lists.starts))

    def split(self, size: int, max_size: int, generator: np.random.Generator) -> "Partition":
        """Split each list of more than `max_size` rows about random rows, one for every `size`."""
        lists = self.lists
        counts = np.where(lists.sizes > max_size, -(-lists.sizes // size), 1)
        owners = np.repeat(np.arange(len(counts)), counts)
        seeds = lists.items[generator.integers(lists.starts[owners], lists.stops[owners])]
        centroids = self.codes.pick(seeds)
        stops = counts.cumsum()
        own = Sets(stops - counts, stops, np.arange(len(seeds), dtype=np.int32))
        joins = Joins(self.codes, lists, _with_groups(centroids, MIXED), own, 1.0)
        return self._regrouped(nearest_rows(joins, range(1), STAGE), len(seeds))

    def cut(self, max_size: int) -> "Partition":
        """Cut up the lists that are still too long, which are mostly of identical rows."""
        sizes = self.lists.sizes
        counts = -(-sizes // max_size)
        owners = np.repeat(np.arange(len(counts)), counts)
        pieces = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        starts = self.lists.starts[owners] + pieces * sizes[owners] // counts[owners]
        stops = np.append(starts[1:], len(self.lists.items))
        return Partition(self.codes, Sets(starts, stops, self.lists.items))

    def _regrouped(self, nearest: np.ndarray, count: int) -> "Partition":
        lists = _invert(nearest, self.lists.items, count)
        return Partition(self.codes, lists.pick(lists.sizes > 0))


def partition_rows(codes: Codes, size: int, generator: np.random.Generator) -> Partition:
    """Return lists of about `size` rows. Lists with close numbers tend to lie close together."""
    n_rows = len(codes.values)
    whole = Partition(codes, one_set(n_rows))
    partition = whole.split(math.isqrt(n_rows * size), 0, generator).refined()
    partition = partition.split(size, size, generator)
    for _ in range(N_ROUNDS):
        partition = partition.refined().split(size, MAX_SIZE_RATIO * size, generator)
    return partition.refined().cut(4 * MAX_SIZE_RATIO * size)


def _invert(targets: np.ndarray, rows: np.ndarray, count: int) -> Sets:
    """Return, for each of `count` numbers, the `rows` whose `targets` hold it."""
    ends, items = np.zeros(count + 1, np.int64), np.empty(targets.size, np.int32)
    _counting_sort(targets, rows, ends, items)
    return Sets(np.append(0, ends[: count - 1]), ends[:count], items[: ends[count]])


def _nearest_centroids(
    queries: Codes, centroids: Codes, count: int, norm_weight: float, stage: str
) -> Sets:
    every = one_set(len(centroids.values))
    joins = Joins(queries, every, centroids, every, norm_weight)
    return rows_as_sets(nearest_rows(joins, range(min(count, len(every.items))), stage))


def _with_groups(codes: Codes, groups: np.ndarray | int) -> Codes:
    terms = codes.terms.copy()
    terms.view(np.int32)[:, GROUP] = groups
    return codes._replace(terms=terms)


@kernel
def _counting_sort(
    targets: np.ndarray, rows: np.ndarray, ends: np.ndarray, items: np.ndarray
) -> None:
    """Write the rows to `items`, ordered by target, and where each target's rows end to `ends`."""
    for row in range(len(targets)):
        for target in targets[row]:
            if target >= 0:
                ends[target + 1] += 1
    for target in range(1, len(ends)):
        ends[target] += ends[target - 1]
    for row in range(len(targets)):
        for target in targets[row]:
            if target >= 0:
                items[ends[target]] = rows[row]
                ends[target] += 1


@estimating_kernel
def _average(codes: Codes, lists: Sets, means: np.ndarray) -> None:
    """Add the mean of each list's rows to `means`, which has the shape (n_lists, width)."""
    prefer_wide_vectors()
    for at in range(len(means)):
        mean, start, stop = means[at], lists.starts[at], lists.stops[at]
        for position in range(start, stop):
            prefetch_row(codes.values, lists.items[min(position + 8, len(lists.items) - 1)])
            code = codes.values[lists.items[position]]
            weight = np.float32(codes.terms[lists.items[position], SCALE] / (stop - start))
            for c in range(len(mean)):
                mean[c] += weight * np.float32(code[c])
