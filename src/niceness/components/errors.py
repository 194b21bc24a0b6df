"""The error of the nearest neighbours at each candidate, and how much each row sways it."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from niceness.base.executor import ThreadExecutor
from niceness.components.neighbors import nested_neighbors
from niceness.components.scores import component_scores
from niceness.data.labels import NO_LABEL
from niceness.data.sparse import Matrix, is_sparse

N_FOLDS = 5
# This many shuffles of the labels give the mean and spread of the lowest error that luck allows.
N_SHUFFLES = 30
# Heuristic limits on the test rows of one fold, and on their distances to all rows. With labels
# there is one search, for as many test rows as all the folds have.
MAX_TEST_ROWS, MAX_DISTANCES = 2000, 10**8


@dataclass(frozen=True)
class Errors:
    """The mean `error` of the neighbours at each candidate, and that of random ones.

    `influence` has each row's part in each mean's sampling error, so that the norm of a
    difference of two columns is the standard error of the difference of their means.
    """

    error: np.ndarray
    chance: float
    influence: np.ndarray
    evidence: float  # the standard errors by which the best candidate beats chance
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
    per_fold, variances, searches = _test_rows(n_rows), np.zeros(sizes[-1]), []
    losses = np.zeros((min(n_rows, per_fold * len(folds)), len(sizes)))
    for fold, scores in enumerate(component_scores(matrix, folds, int(sizes[-1]))):
        tested = (fold * per_fold + np.arange(per_fold)) % n_rows
        lists = list(nested_neighbors(scores, tested, sizes, k).swapaxes(0, 1))
        predict = partial(_losses, matrix[:, folds[fold]].copy(), tested)
        losses[tested] += np.transpose(ThreadExecutor().map(predict, lists, "Predicting"))
        variances += scores.var(axis=0, dtype=np.float64) / len(folds)
        searches.append((tested, lists))
    # For chance, each row gets the neighbours of the next, so that outliers stay as rare in them.
    best, by_chance = int(losses.sum(axis=0).argmin()), np.zeros(len(losses))
    for columns, (tested, lists) in zip(folds, searches, strict=True):
        others = np.roll(lists[best], 1, axis=0)
        others = np.where(others == tested[:, None], np.roll(tested, 1)[:, None], others)
        by_chance[tested] += _losses(matrix[:, columns], tested, others)
    evidence = _evidence(by_chance - losses[:, best])
    losses /= by_chance.sum()
    influence, count = losses - losses.mean(axis=0), len(losses)
    return Errors(losses.sum(axis=0), 1.0, influence, evidence, count, count - 1, variances)


def _evidence(gains: np.ndarray) -> float:
    """Return by how many standard errors the rows' gains over chance, or their ranks, exceed 0.

    The gains show structure in a few rows, and Wilcoxon's signed ranks show it despite outliers.
    """
    ranks = np.sign(gains) * np.abs(gains).argsort().argsort()
    found = max(
        values.sum() / (values.std() * len(values) ** 0.5 or 1) for values in (gains, ranks)
    )
    # Two rows that are each other's neighbours share one term, which can double the variance.
    return float(found / np.sqrt(2))


def label_errors(
    matrix: Matrix, codes: np.ndarray, sizes: np.ndarray, k: int, rng: np.random.Generator
) -> Errors:
    """Return the share of neighbours that have another label, averaged over the classes.

    A class of fewer than `k` rows counts in proportion to its size, and one of one row not at all.
    Its rows use only as many neighbours as it could supply. The rows must be in random order.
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
    widths = np.minimum(counts[classes] - 1, k)[:, None]
    by_rank = (np.arange(k) < widths) / widths
    losses = np.einsum("ijk,ik->ij", differs, by_rank)
    by_rank *= weights[:, None]
    influence = np.zeros((len(codes), len(sizes)))
    for place, loss in enumerate(losses.T):
        usual = np.bincount(classes, loss)[classes] / tested_counts
        # A row sways the error when it is tested, and as a neighbour of the rows near it.
        shares = by_rank * (differs[:, place] - usual[:, None])
        influence[tested, place] = shares.sum(axis=1)
        rows = neighbors[:, place].ravel()
        influence[:, place] += np.bincount(rows, shares.ravel(), len(codes))
    error, chance = weights @ losses, float(1 - weights @ (counts[classes] - 1) / (len(codes) - 1))
    shuffled = [_shuffled_error(codes, tested, neighbors, by_rank, rng) for _ in range(N_SHUFFLES)]
    evidence = float((np.mean(shuffled) - error.min()) / max(np.std(shuffled), 1e-12))
    return Errors(error, chance, influence, evidence, len(tested), 1 / (weights @ weights) - 1)


def _shuffled_error(
    codes: np.ndarray,
    tested: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Return the lowest error with the labels shuffled, among the tested rows and the others."""
    order, others = rng.permutation(len(tested)), np.delete(np.arange(len(codes)), tested)
    shuffled = np.empty_like(codes)
    shuffled[tested], shuffled[others] = codes[tested[order]], rng.permutation(codes[others])
    differs = shuffled.take(neighbors) != shuffled[tested, None, None]
    return float(np.einsum("ik,ijk->j", weights[order], differs).min())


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
    gaps = csr_array(parts, shape=(count, values.shape[0])) @ values
    if is_sparse(gaps):
        return np.bincount(np.repeat(np.arange(count), np.diff(gaps.indptr)), gaps.data**2, count)
    return np.einsum("ij,ij->i", gaps, gaps, dtype=np.float64)
