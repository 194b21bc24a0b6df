"""Reading all of a collection's rows, and clustering them into an inverted file."""

import math
import secrets
import sqlite3
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.base.executor import ThreadExecutor
from niceness.certifying.self_matches import duplicate_groups
from niceness.collection.database import State
from niceness.collection.index import InvertedFile
from niceness.collection.rows import BATCH_VALUES, as_vectors, vectors_after
from niceness.collection.segment import SQUARE, Segment, as_points, decode, quantize, unit_length
from niceness.data.blocks import spans
from niceness.data.memory import allocate, allocate_aligned, read_only_view
from niceness.engine.approximate.codes import code_types, encode
from niceness.engine.approximate.partition import partition_rows
from niceness.engine.spaces.dense import DenseSpace

STAGE = "Indexing the collection"
# A list has this many rows for each of the square root of all rows. Shorter lists let a search scan
# fewer rows, but it must rank more centroids.
LIST_SIZE_FACTOR = 0.16
EXTRA_ROUNDS = 3  # of k-means, since an index is searched far more often than a graph is built
# This many rows for each test query are held out of the clustering, to outlast deletions.
HELD_OUT_PER_QUERY, MAX_HELD_OUT_SHARE = 2.5, 0.25


@dataclass(frozen=True)
class AllRows:
    """The full vectors at one moment, by ascending serial, and the queries that the user keeps."""

    state: State
    serials: np.ndarray
    vectors: np.ndarray
    kept_queries: np.ndarray | None

    @cached_property
    def duplicates(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first that is identical to it, and whether it may be a test query."""
        return duplicate_groups(self.vectors, np.arange(len(self.serials)))

    def test_order(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that may be test queries, and their random numbers in [0, 1], ascending.

        A row's number is SplitMix64's hash of its serial, so other writes do not change it.
        """
        rows = np.flatnonzero(self.duplicates[1])
        bits = (self.serials[rows] + (seed << 24)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
        order = (numbers := (bits ^ bits >> np.uint64(31)) / 2.0**64).argsort()
        return rows[order], numbers[order]


def read_all_rows(connection: sqlite3.Connection, state: State) -> AllRows:
    width, start = state.dimensions or 1, 0
    serials = np.empty(state.n_rows, np.int64)
    vectors = allocate((state.n_rows, width), np.float32, from_disk=False)
    for own, batch in vectors_after(connection, 0, width):
        if batch.itemsize > vectors.itemsize:
            narrow, vectors = vectors, allocate(vectors.shape, batch.dtype, from_disk=False)
            vectors[:start] = narrow[:start]
        serials[start : start + len(own)], vectors[start : start + len(own)] = own, batch
        start += len(own)
    blobs = [row[0] for row in connection.execute("SELECT vector FROM queries ORDER BY rowid")]
    kept = as_vectors(blobs, width) if blobs else None
    return AllRows(state, serials, read_only_view(vectors), kept)


def build_inverted_file(rows: AllRows, n_queries: int) -> InvertedFile:
    """Return an index of the rows, whose centroids owe nothing to the first in their test order."""
    state, (order, numbers) = rows.state, rows.test_order(rows.state.last_serial)
    share = min(HELD_OUT_PER_QUERY * n_queries / max(1, len(order)), MAX_HELD_OUT_SHARE)
    is_held = np.isin(rows.duplicates[0], order[numbers < share])
    center, means, lists = _cluster(rows.vectors, state.metric, is_held)
    centroids, centroid_terms = quantize(means)
    centroid_terms[:, SQUARE] *= state.metric != "dot"
    means = decode(centroids, centroid_terms, np.arange(len(means)))
    by_position = lists.argsort(kind="stable")
    starts = np.append(0, np.bincount(lists, minlength=len(centroids)).cumsum())
    codes, terms = allocate_aligned(rows.vectors.shape, np.int8), np.empty((len(lists), 3))

    def fill(span: slice) -> None:
        points = as_points(rows.vectors[by_position[span]], state.metric)
        points -= center
        codes[span], terms[span] = quantize(points, means[lists[by_position[span]]])

    ThreadExecutor().map(fill, spans(len(lists), 1 + BATCH_VALUES // 2 // len(center)), STAGE)
    arrays = center, centroids, centroid_terms, starts, codes, terms
    segment = Segment(*map(read_only_view, arrays))
    serials = rows.serials, by_position.argsort(), rows.serials[by_position]
    token = secrets.token_hex(16)
    return InvertedFile(token, state.last_serial, state.n_deleted, share, segment, *serials)


def _cluster(
    vectors: np.ndarray, metric: str, is_held: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a center, the centroids less that center, and each row's list."""
    space = DenseSpace(vectors, "cosine" if metric == "cosine" else "euclidean")
    fitted, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    groups = np.arange(len(fitted))
    codes = encode(vectors, space.scales, space.center, fitted, groups, code_types(space)[0])
    size = math.ceil(LIST_SIZE_FACTOR * math.sqrt(len(vectors)))
    partition = partition_rows(codes, size, np.random.default_rng(0))
    for _ in range(EXTRA_ROUNDS):
        partition = partition.refined()
    lists, members = np.empty(len(vectors), np.int64), partition.lists
    lists[fitted[members.items]] = np.repeat(np.arange(len(members.starts)), members.sizes)
    center = space.center * space.unit
    centroids = partition.means[:, : len(center)].astype(float) * space.unit
    halves = np.vecdot(centroids, centroids) / 2
    for span in spans(len(held), 256):
        points = as_points(vectors[held[span]], metric) - center
        lists[held[span]] = (halves - points @ centroids.T).argmin(axis=1)
    if metric == "cosine":  # as in spherical k-means, these rank the lists better
        centroids = unit_length(centroids + center) - center
    return center, centroids, lists
