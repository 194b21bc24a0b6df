"""One query's search of a snapshot: a scan for candidates, and their exact scores."""

import sqlite3
from collections.abc import Iterator

import numpy as np

from niceness.collection.connections import fork_guard
from niceness.collection.index import Calibration
from niceness.collection.results import Hits
from niceness.collection.rows import BATCH_VALUES, read_records, read_vectors
from niceness.collection.segment import as_points, as_queries, bound_keys, keys_to
from niceness.collection.snapshot import Snapshot
from niceness.data.blocks import spans


class Kernels:
    """Whether this process has the scan's kernels, and what it has scanned without them."""

    are_ready, n_values = False, 0

    @classmethod
    def prepare(cls) -> None:
        with fork_guard:  # a child would wait for ever on an import that it inherited half done
            from niceness.collection.scan import compile_kernels

            compile_kernels()
        cls.are_ready = True


def search_snapshot(
    connection: sqlite3.Connection,
    snapshot: Snapshot,
    vectors: np.ndarray,
    k: int,
    allowed: np.ndarray,
    calibration: Calibration | None,
) -> Iterator[Hits]:
    """Yield each query's hits. The kernels take over from NumPy as soon as they are ready."""
    points = as_points(vectors, metric := snapshot.state.metric)
    for point, query in zip(points, as_queries(points, metric), strict=True):
        if Kernels.are_ready:
            positions = _scan_with_kernels(snapshot, query, k, allowed, calibration)
        else:
            positions = _scan_with_numpy(snapshot, query, k, allowed)
        yield _best_hits(connection, snapshot.serials_at(positions), point, metric, k)


def _scan_with_kernels(
    snapshot: Snapshot,
    query: np.ndarray,
    k: int,
    allowed: np.ndarray,
    calibration: Calibration | None,
) -> np.ndarray:
    """Return the candidates' positions. Without a `calibration`, no true neighbour is missing."""
    from niceness.collection.scan import Probe, Scan

    metric, scan = snapshot.state.metric, Scan(k, allowed)
    if snapshot.tail:
        scan.add(Probe(snapshot.tail.segment, query, metric), snapshot.n_indexed, -np.inf, np.inf)
    if snapshot.index:
        probe = Probe(snapshot.index.segment, query, metric)
        limit = probe.limit_for(calibration.efforts[k - 1]) if calibration else np.inf
        scan.add(probe, 0, -np.inf, limit)
        if calibration and scan.upper_bounds[-1] > calibration.max_keys[k - 1]:
            scan.add(probe, 0, limit, np.inf)
    return scan.candidates()


def _scan_with_numpy(
    snapshot: Snapshot, query: np.ndarray, k: int, allowed: np.ndarray
) -> np.ndarray:
    """Return the positions of candidates that include every true neighbour."""
    positions, n_indexed = np.flatnonzero(allowed), snapshot.n_indexed
    if len(positions) <= k:
        return positions
    split = positions.searchsorted(n_indexed)
    parts = (snapshot.index, positions[:split]), (snapshot.tail, positions[split:] - n_indexed)
    metric = snapshot.state.metric
    bounds = [bound_keys(part.segment, rows, query, metric) for part, rows in parts if part]
    lower, upper = np.concatenate(bounds, axis=1)
    return positions[lower <= np.partition(upper, k - 1)[k - 1]]


def _best_hits(
    connection: sqlite3.Connection, serials: np.ndarray, query: np.ndarray, metric: str, k: int
) -> Hits:
    """Return the `k` of these rows whose full vectors are nearest. A tie goes to the oldest."""
    serials, keys = np.sort(serials), np.empty(len(serials))
    for span in spans(len(serials), 1 + BATCH_VALUES // len(query)):
        vectors = read_vectors(connection, serials[span].tolist(), len(query))
        keys[span] = keys_to(as_points(vectors, metric), query, metric)
    best = keys.argsort(kind="stable")[:k]
    ids, documents, metadata = read_records(connection, serials[best].tolist())
    keys = keys[best]
    scores = keys if metric == "euclidean" else -keys if metric == "dot" else 1 - keys**2 / 2
    return Hits(ids, scores, documents, metadata)
