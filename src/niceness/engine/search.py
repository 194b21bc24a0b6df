"""Exact brute-force search of a database by queries that are not among its rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from niceness.base.errors import InputError
from niceness.base.executor import remote_executor
from niceness.base.progress import progress_muted, report_progress
from niceness.data.blocks import Rows, spans
from niceness.data.vectors import MAX_SEARCHED_VALUE, as_matrix, check_vectors
from niceness.engine.neighbors.lists import shortlist_width
from niceness.engine.neighbors.nearest import TopK, nearest_k, select_top_k
from niceness.engine.neighbors.shortlist import LabelFilter, Shortlist
from niceness.engine.passes.tiles import Runner
from niceness.engine.spaces.base import Space
from niceness.engine.spaces.dense import DenseSpace
from niceness.engine.spaces.metrics import check_row_count, refuse_zero_rows

# How many values of the database are stacked under the queries at a time (64 MiB of float32).
CHUNK_VALUES = 2**24
MAX_QUERIES, MAX_RESULTS = 2048, 10_000


def nearest_rows(database: Rows, queries: np.ndarray, metric: str, k: int) -> np.ndarray:
    """Return each query's `k` nearest rows, nearest first."""
    find, height = partial(_search_chunk, metric), max(4 * k, CHUNK_VALUES // database.shape[1])
    searches = (
        ChunkSearch(find, database, queries[batch], k, height)
        for batch in spans(len(queries), MAX_QUERIES)
    )
    return np.concatenate([search.run("Finding the true neighbours") for search in searches])


@dataclass(frozen=True)
class ChunkSearch:
    """A search that reads the database in chunks of `height` rows and merges their results.

    `find(chunk, queries, k)` searches one chunk, on threads of its own. This class is a `Work`, so
    a cluster can share out the chunks.
    """

    find: Callable[[np.ndarray, np.ndarray, int], TopK]
    database: Rows
    queries: np.ndarray
    k: int
    height: int

    def run(self, stage: str) -> np.ndarray:
        return self.top_k(stage)[0]

    def top_k(self, stage: str) -> TopK:
        if cluster := remote_executor():
            share = math.ceil(self.database.shape[0] / cluster.workers)
            return cluster.run(replace(self, height=min(self.height, share)), stage)

        def with_progress() -> Iterator[slice]:
            for chunk in self.jobs:
                report_progress(stage, chunk.start / self.database.shape[0])
                yield chunk

        return self.fold(with_progress())

    @property
    def jobs(self) -> list[slice]:
        return spans(self.database.shape[0], self.height)

    def fold(self, jobs: Iterator[slice]) -> TopK:
        best = empty_top_k(self.queries.shape[0], self.k)
        for chunk in jobs:
            with progress_muted():
                rows, keys = self.find(self.database[chunk], self.queries, self.k)
            best = self.merge(best, (np.where(rows < 0, -1, rows + chunk.start), keys))
        return best

    def merge(self, left: TopK, right: TopK) -> TopK:
        members, keys = (np.hstack(both) for both in zip(left, right, strict=True))
        return select_top_k(members, keys, self.k)


def keys_to_rows(
    database: Rows, queries: np.ndarray, metric: str, members: np.ndarray
) -> np.ndarray:
    """Return the exact key from `queries[i]` to row `members[i, j]`, or infinity for -1."""
    keys = np.empty(members.shape)
    step = max(1, CHUNK_VALUES // 4 // members[0].size // queries[0].size)
    for batch in spans(len(queries), step):
        wanted = members[batch]
        rows, positions = np.unique(wanted.clip(min=0), return_inverse=True)
        space = DenseSpace(np.vstack([queries[batch], database[rows]]), metric)
        stacked = np.where(wanted >= 0, len(wanted) + positions.reshape(wanted.shape), -1)
        keys[batch] = space.keys_to(np.arange(len(wanted)), stacked) * space.unit**2
    return keys


def rescore_candidates(
    database: Rows, queries: np.ndarray, metric: str, members: np.ndarray, k: int
) -> np.ndarray:
    """Return the `k` of each query's `members` that are truly nearest, nearest first."""
    return select_top_k(members, keys_to_rows(database, queries, metric, members), k)[0]


def keys_to_scores(keys: np.ndarray, metric: str) -> np.ndarray:
    """Return the Euclidean distances, cosine similarities or dot products for these keys."""
    if metric == "euclidean":
        return np.sqrt(keys)
    return 1 - keys / 2 if metric == "cosine" else -keys


def empty_top_k(n_queries: int, k: int) -> TopK:
    return np.full((n_queries, k), -1), np.full((n_queries, k), np.inf)


def _search_chunk(metric: str, chunk: np.ndarray, queries: np.ndarray, k: int) -> TopK:
    return search_stacked(DenseSpace(np.vstack([queries, chunk]), metric), len(queries), k)


def search_stacked(space: Space, n_queries: int, k: int) -> TopK:
    """Search for the first rows of a space among the rest, which are numbered from 0.

    The keys are in the vectors' own unit. Queries get label 0 and look for rows of label 1.
    """
    runner, query_rows, count = Runner(), np.arange(n_queries), min(k, space.n_rows - n_queries)
    is_database = (np.arange(space.n_rows) >= n_queries).astype(np.int32)
    width = shortlist_width(count)
    shortlist = Shortlist(space, n_queries, width, LabelFilter.OTHER_LABELS, is_database)
    candidates = runner.reduce(shortlist, query_rows, "Searching")
    members, keys = nearest_k(runner, shortlist, candidates, query_rows, count)
    return members.astype(np.int64) - n_queries, keys * space.unit**2


def check_searchable(
    source: object, name: str, metric: str, width: int | None = None
) -> np.ndarray:
    """Return `source` as a checked matrix, or raise if it cannot be searched under `metric`."""
    check_row_count(len(matrix := as_matrix(source, name)), name)
    vectors = check_vectors(matrix, name, MAX_SEARCHED_VALUE)
    if width not in (None, vectors.shape[1]):
        raise InputError(
            f"{name} has {vectors.shape[1]:,} columns, but this search is for {width:,}; "
            "pass vectors of the same kind"
        )
    if metric == "cosine":
        refuse_zero_rows(vectors, name)
    return vectors
