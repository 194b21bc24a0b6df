"""Exact search of a database by queries that are not among its rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.base.executor import remote
from niceness.base.progress import announce, muted
from niceness.data.blocks import Rows, spans
from niceness.data.vectors import as_matrix, check_vectors
from niceness.engine.closest import best_first, least
from niceness.engine.dense import DenseSpace
from niceness.engine.metrics import check_row_count, refuse_zero_rows
from niceness.engine.neighbors import shortlist_width
from niceness.engine.shortlist import Among, Shortlist
from niceness.engine.tiles import Runner

# The engine sees the queries and this much of the database as one space.
CHUNK_VALUES = 2**24
MOST_QUERIES, MOST_RESULTS = 2048, 10_000
# Codecs and indexes work in float32, where the squares of larger values would overflow.
LARGEST_SEARCHED = 1e15

Best = tuple[np.ndarray, np.ndarray]  # rows and their keys, a line per query


def nearest_rows(database: Rows, queries: np.ndarray, metric: str, k: int) -> np.ndarray:
    """Each query's `k` nearest rows, nearest first."""
    find, height = partial(_nearest_in, metric), max(4 * k, CHUNK_VALUES // database.shape[1])
    searches = (
        ChunkSearch(find, database, queries[batch], k, height)
        for batch in spans(len(queries), MOST_QUERIES)
    )
    return np.concatenate([search.run("Finding the true neighbours") for search in searches])


@dataclass(frozen=True)
class ChunkSearch:
    """`find(chunk, queries, k)` gives the best of at most `height` rows, on its own threads."""

    find: Callable[[np.ndarray, np.ndarray, int], Best]
    database: Rows
    queries: np.ndarray
    k: int
    height: int

    def run(self, stage: str) -> np.ndarray:
        if cluster := remote():
            share = math.ceil(self.database.shape[0] / cluster.workers)
            return cluster.run(replace(self, height=min(self.height, share)), stage)[0]

        def announced() -> Iterator[slice]:
            for chunk in self.jobs:
                announce(stage, chunk.start / self.database.shape[0])
                yield chunk

        return self.fold(announced())[0]

    @property
    def jobs(self) -> list[slice]:
        return spans(self.database.shape[0], self.height)

    def fold(self, jobs: Iterator[slice]) -> Best:
        best = no_rows(len(self.queries), self.k)
        for chunk in jobs:
            with muted():
                rows, keys = self.find(self.database[chunk], self.queries, self.k)
            best = self.merge(best, (np.where(rows < 0, -1, rows + chunk.start), keys))
        return best

    def merge(self, left: Best, right: Best) -> Best:
        return with_more(left, *right)


def keys_to_rows(
    database: Rows, queries: np.ndarray, metric: str, members: np.ndarray
) -> np.ndarray:
    """Exact keys from each query to its line of `members`; infinite where that holds -1."""
    keys = np.empty(members.shape)
    for batch in spans(
        len(queries), max(1, CHUNK_VALUES // 4 // members[0].size // queries[0].size)
    ):
        lines = members[batch]
        rows, places = np.unique(lines.clip(min=0), return_inverse=True)
        space = DenseSpace(np.vstack([queries[batch], database[rows]]), metric)
        listed = np.where(lines >= 0, len(lines) + places.reshape(lines.shape), -1)
        keys[batch] = space.keys_to(np.arange(len(lines)), listed) * space.unit**2
    return keys


def rescored(
    database: Rows, queries: np.ndarray, metric: str, members: np.ndarray, k: int
) -> np.ndarray:
    return best_first(members, keys_to_rows(database, queries, metric, members), k)[0]


def scores_of(keys: np.ndarray, metric: str) -> np.ndarray:
    """Distances, cosines or products."""
    return np.sqrt(keys) if metric == "euclidean" else 1 - keys / 2 if metric == "cosine" else -keys


def no_rows(n_queries: int, k: int) -> Best:
    return np.full((n_queries, k), -1), np.full((n_queries, k), np.inf)


def with_more(best: Best, members: np.ndarray, keys: np.ndarray) -> Best:
    return best_first(np.hstack([best[0], members]), np.hstack([best[1], keys]), best[0].shape[1])


def _nearest_in(metric: str, chunk: np.ndarray, queries: np.ndarray, k: int) -> Best:
    space, runner = DenseSpace(np.vstack([queries, chunk]), metric), Runner()
    asking, count = np.arange(len(queries)), min(k, len(chunk))
    sides = (np.arange(space.n_rows) >= len(queries)).astype(np.int32)
    shortlist = Shortlist(space, len(queries), shortlist_width(count), Among.OTHER_LABELS, sides)
    candidates = runner.sweep([shortlist], asking, "Searching")[shortlist]
    members, keys = least(runner, shortlist, candidates, asking, count)
    return members.astype(np.int64) - len(queries), keys * space.unit**2


def check_searchable(source: Any, name: str, metric: str, width: int | None = None) -> np.ndarray:
    check_row_count(len(matrix := as_matrix(source, name)), name)
    vectors = check_vectors(matrix, name, LARGEST_SEARCHED)
    if width not in (None, vectors.shape[1]):
        raise InputError(
            f"{name} has {vectors.shape[1]:,} columns, but this search is for {width:,}; "
            "pass vectors of the same kind"
        )
    if metric == "cosine":
        refuse_zero_rows(vectors, name)
    return vectors
