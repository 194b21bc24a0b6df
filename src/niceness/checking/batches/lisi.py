"""The local inverse Simpson index (Korsunsky et al. 2019): the effective classes around a row."""

import math

import numpy as np

from niceness.base.executor import ThreadExecutor
from niceness.base.jit import inlined, kernel
from niceness.data.blocks import spans
from niceness.engine.neighbors.nearest import TopK

# With the row itself, these are scib-metrics' 90 neighbours. The perplexity is a third of them.
N_NEIGHBORS = 89
TOLERANCE, MAX_STEPS = 1e-6, 60
BLOCK_ROWS = 2**13


def lisi(lists: TopK, partitions: np.ndarray) -> np.ndarray:
    """Return each listed row's index under each partition, which is a row of class codes."""
    members, keys = lists
    k, indices = min(N_NEIGHBORS, members.shape[1]), np.empty((len(members), len(partitions)))

    def fill(span: slice) -> None:
        distances, totals = np.sqrt(keys[span, :k]), np.zeros(partitions.max() + 1)
        near = np.ascontiguousarray(members[span, :k], np.int32)
        entropy = math.log(max(1, (k + 1) // 3))
        _indices(near, distances, partitions, entropy, np.empty(k), totals, indices[span])

    ThreadExecutor().map(fill, spans(len(members), BLOCK_ROWS), "Scoring rows")
    return indices.T


def rescaled(index: np.ndarray, n_classes: int) -> np.ndarray:
    """Return 0 for an index of one class, and 1 for that of all."""
    return ((index - 1) / (n_classes - 1)).clip(0, 1)


@inlined
def _fit_weights(distances: np.ndarray, entropy: float, weights: np.ndarray) -> float:
    """Write weights `exp(-beta * distance)` that have this entropy, and return their sum.

    Newton's method finds `beta`, and bisection takes any step that would leave the bracket. If
    too many rows tie for the nearest, `beta` grows until only they have any weight.
    """
    nearest, span = distances[0], distances[-1] - distances[0]
    beta, low, high, total = 4 / span if span > 0 else 0.0, 0.0, np.inf, 0.0
    for _ in range(MAX_STEPS):
        total = first = second = 0.0
        for rank in range(len(distances)):
            energy = beta * (distances[rank] - nearest)
            weights[rank] = weight = math.exp(-energy)
            total += weight
            first += weight * energy
            second += weight * energy * energy
        excess = math.log(total) + first / total - entropy
        slope = second / total - (first / total) ** 2  # of the entropy, against -log(beta)
        if abs(excess) < TOLERANCE or beta == 0 or (excess > 0 and slope < 1e-12 and first < 1e-9):
            break
        low, high = (beta, high) if excess > 0 else (low, beta)
        beta *= math.exp(min(2.0, max(-2.0, excess / max(slope, 1e-12))))
        if not low < beta < high:
            beta = (low + high) / 2
    return total


@kernel
def _indices(
    members: np.ndarray,
    distances: np.ndarray,
    partitions: np.ndarray,
    entropy: float,
    weights: np.ndarray,
    totals: np.ndarray,
    indices: np.ndarray,
) -> None:
    for row in range(len(members)):
        total = _fit_weights(distances[row], entropy, weights)
        for which in range(len(partitions)):
            codes, squares = partitions[which], 0.0
            for rank, member in enumerate(members[row]):
                totals[codes[member]] += weights[rank]
            for member in members[row]:
                squares += totals[codes[member]] ** 2
                totals[codes[member]] = 0
            indices[row, which] = total * total / squares
