"""The error of the nearest neighbours at each candidate, and how much each row sways it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from niceness.components.neighbors import nested_neighbors
from niceness.components.scores import component_scores
from niceness.data.labels import NO_LABEL
from niceness.data.sparse import Matrix, is_sparse

N_FOLDS = 5
# Heuristic limits on the test rows of one fold, and on their distances to all rows. With labels
# there is one search, for as many test rows as all the folds have.
MAX_TEST_ROWS, MAX_DISTANCES = 2000, 10**8


@dataclass(frozen=True)
class Errors:
    """The mean `error` of random neighbours, and then of those found at each candidate.

    `influence` has each row's part in each mean's sampling error, so that the norm of a
    difference of two columns is the standard error of the difference of their means.
    """

    error: np.ndarray
    influence: np.ndarray
    n_tested: int
    degrees_of_freedom: float
    variances: np.ndarray | None = None  # of the components, averaged over folds


def column_folds(width: int) -> list[slice]:
    edges = np.linspace(0, width, min(N_FOLDS, width) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def held_out_errors(matrix: Matrix, sizes: np.ndarray, k: int) -> Errors:
    """Return the squared error of the neighbours' mean in held-out columns, as a share of chance's.

    The rows and columns must be in random order. Folds test different rows while there are any.
    """
    n_rows, folds = matrix.shape[0], column_folds(matrix.shape[1])
    per_fold, variances = _test_rows(n_rows), np.zeros(sizes[-1])
    losses = np.zeros((min(n_rows, per_fold * len(folds)), 1 + len(sizes)))
    for fold, scores in enumerate(component_scores(matrix, folds, int(sizes[-1]))):
        tested = (fold * per_fold + np.arange(per_fold)) % n_rows
        held_out = matrix[:, folds[fold]].copy()
        neighbors = nested_neighbors(scores, tested, sizes, k)
        losses[tested, 0] += _chance_losses(held_out, tested, k)
        for place in range(len(sizes)):
            losses[tested, 1 + place] += _losses(held_out, tested, neighbors[:, place])
        variances += scores.var(axis=0, dtype=np.float64) / len(folds)
    losses /= losses[:, 0].sum()
    error = losses.sum(axis=0)
    return Errors(error, losses - losses[:, :1] * error, len(losses), len(losses) - 1, variances)


def label_errors(matrix: Matrix, codes: np.ndarray, sizes: np.ndarray, k: int) -> Errors:
    """Return the share of neighbours that have another label, averaged over the classes.

    A class of fewer than `k` rows counts in proportion to its size, and one of one row not at all.
    The rows must be in random order.
    """
    scores = next(component_scores(matrix, [slice(0)], int(sizes[-1])))[codes != NO_LABEL]
    codes = codes[codes != NO_LABEL]
    counts = np.bincount(codes)
    tested = _from_each_class(codes, counts, N_FOLDS * _test_rows(len(codes)))
    classes, neighbors = codes[tested], nested_neighbors(scores, tested, sizes, k)
    tested_counts = np.bincount(classes)[classes]
    weights = np.minimum(counts[classes], k) / tested_counts
    weights /= weights.sum()

    differs = codes[neighbors] != classes[:, None, None]
    chance = 1 - (counts[classes] - 1) / (len(codes) - 1)
    losses = np.column_stack([chance, differs.mean(axis=2)])
    error, influence = weights @ losses, np.zeros((len(codes), 1 + len(sizes)))
    influence[tested] = weights[:, None] * (losses - error)
    # A row also sways the error as a neighbour: one with an odd label is wrong for all near it.
    for place in range(len(sizes)):
        usual = np.bincount(classes, losses[:, 1 + place])[classes] / tested_counts
        excess = weights[:, None] * (differs[:, place] - usual[:, None]) / k
        rows = neighbors[:, place].ravel()
        influence[:, 1 + place] += np.bincount(rows, excess.ravel(), len(codes))
    return Errors(error, influence, len(tested), 1 / (weights @ weights) - 1)


def _test_rows(n_rows: int) -> int:
    return min(n_rows, MAX_TEST_ROWS, MAX_DISTANCES // n_rows)


def _from_each_class(codes: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """Return up to `most` rows, by taking one from each class of two or more in turn."""
    by_class = np.argsort(codes, kind="stable")
    turns = np.arange(len(codes)) - np.repeat(counts.cumsum() - counts, counts)
    rows = by_class[np.lexsort((by_class, turns))]
    return rows[counts[codes[rows]] > 1][:most]


def _losses(values: Matrix, tested: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return each tested row's squared distance from the mean of its neighbours."""
    count, k = neighbors.shape
    weights = np.tile(np.append(np.full(k, 1 / k), -1).astype(np.float32), count)
    parts = (weights, np.column_stack([neighbors, tested]).ravel(), np.arange(count + 1) * (k + 1))
    return _squared_norms(csr_array(parts, shape=(count, values.shape[0])) @ values)


def _chance_losses(values: Matrix, tested: np.ndarray, k: int) -> np.ndarray:
    """Return the expectation of `_losses` when the neighbours are any `k` of the other rows."""
    n_rows = values.shape[0]
    mean = np.asarray(values.mean(axis=0, dtype=np.float64)).ravel()
    squares = _squared_norms(values)
    own = squares[tested] - 2 * (values[tested] @ mean) + mean @ mean
    others = n_rows - 1
    variance = (squares.sum() - n_rows * (mean @ mean) - own * n_rows / others) / others
    return own * (n_rows / others) ** 2 + variance / k * (others - k) / (others - 1)


def _squared_norms(matrix: Matrix) -> np.ndarray:
    if is_sparse(matrix):
        return np.asarray(matrix.astype(np.float64).power(2).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64)
