"""One query's search of a snapshot: a scan for candidates, and their exact scores."""

import sqlite3

import numpy as np

from niceness.collection.index import Calibration
from niceness.collection.results import Hits
from niceness.collection.rows import BATCH_VALUES, read_records, read_vectors
from niceness.collection.segment import as_points, bound_keys, keys_to
from niceness.collection.snapshot import Snapshot
from niceness.data.blocks import spans

TAIL_LISTS = np.zeros(1, np.int64)


def scan_with_kernels(
    snapshot: Snapshot,
    query: np.ndarray,
    k: int,
    allowed: np.ndarray,
    calibration: Calibration | None,
) -> np.ndarray:
    """Return the candidates' positions. Without a `calibration`, no true neighbour is missing."""
    from niceness.collection.scan import Scan, rank_lists

    metric = snapshot.state.metric
    scan = Scan(query, metric, k, allowed)
    if snapshot.tail:
        scan.add(snapshot.tail.segment, snapshot.n_indexed, TAIL_LISTS)
    if snapshot.index is None:
        return scan.candidates()
    segment = snapshot.index.segment
    if calibration is None:
        scan.add(segment, 0, np.arange(len(segment.centroids)))
        return scan.candidates()
    lists = rank_lists(segment, query, metric)
    ends = (segment.starts[1:] - segment.starts[:-1])[lists].cumsum()
    n_probes = 1 + ends.searchsorted(calibration.efforts[k - 1])
    scan.add(segment, 0, lists[:n_probes])
    if scan.upper_bounds[-1] > calibration.max_keys[k - 1]:
        scan.add(segment, 0, np.sort(lists[n_probes:]))
    return scan.candidates()


def scan_with_numpy(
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


def best_hits(
    connection: sqlite3.Connection, serials: np.ndarray, vector: np.ndarray, metric: str, k: int
) -> Hits:
    """Return the `k` best of these rows by their full vectors. Of tied rows, the oldest wins."""
    query, keys = as_points(vector[None], metric)[0], np.empty(len(serials))
    serials = np.sort(serials)
    for span in spans(len(serials), 1 + BATCH_VALUES // len(query)):
        vectors = read_vectors(connection, serials[span].tolist(), len(query))
        keys[span] = keys_to(as_points(vectors, metric), query, metric)
    best = keys.argsort(kind="stable")[:k]
    ids, documents, metadata = read_records(connection, serials[best].tolist())
    keys = keys[best]
    scores = keys if metric == "euclidean" else -keys if metric == "dot" else 1 - keys**2 / 2
    return Hits(ids, scores, documents, metadata)
