"""How well classes stand apart as clusters."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from niceness.data.blocks import row_spans, spans
from niceness.data.memory import require_memory
from niceness.data.sparse import is_sparse
from niceness.engine.class_sums import ClassSums
from niceness.linalg.unit_rows import placed
from niceness.measures.context import LabelledSpace, PerRow

# Centroids this nearly equidistant, in relative terms, share a row.
DRAW = 1e-9


def silhouette(data: LabelledSpace) -> PerRow:
    """A row alone in its class scores 0, as in scikit-learn."""
    sizes, lines = np.bincount(data.labels), np.arange(len(data.queries))
    copies = data.runner.executor.workers + 2
    require_memory(
        8 * copies * len(lines) * len(sizes), "the silhouette", "merge classes, or sample"
    )
    reduction = ClassSums(data.space, len(lines), data.labels, len(sizes))
    sums = data.runner.sweep([reduction], data.queries, "Measuring the silhouette")[reduction]
    own = data.labels[data.queries]
    within = sums[lines, own] / (sizes[own] - 1).clip(min=1)
    sums[lines, own] = np.inf
    beyond = (sums / sizes).min(axis=1)
    larger = np.maximum(within, beyond)
    is_defined = (sizes[own] > 1) & (larger > 0)
    return PerRow(np.divide(beyond - within, larger, out=np.zeros(len(lines)), where=is_defined))


def distance_consistency(data: LabelledSpace) -> PerRow | str:
    """Sips and others' share of rows that lie nearest their own class' centroid."""
    if data.metric not in ("euclidean", "cosine") or is_sparse(data.vectors):
        return "centroids need dense vectors under the euclidean or cosine metric"
    origin, sizes = placed(data.vectors[:1], data.metric), np.bincount(data.labels)

    def points(rows: slice | np.ndarray) -> np.ndarray:
        return (placed(data.vectors[rows], data.metric) - origin) / data.space.unit

    centroids = np.zeros((len(sizes), data.vectors.shape[1]))
    for span in row_spans(data.vectors):
        own = data.labels[span]
        members = csr_array((1 / sizes[own], (own, np.arange(len(own)))), (len(sizes), len(own)))
        centroids += members @ points(span)
    wins = []
    for span in spans(len(data.queries), max(1, 2**20 // max(centroids.shape))):
        rows = data.queries[span]
        distances = cdist(points(rows), centroids)
        nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + DRAW)
        wins.append(nearest[np.arange(len(rows)), data.labels[rows]] / nearest.sum(axis=1))
    return PerRow(np.concatenate(wins))
