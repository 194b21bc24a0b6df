"""The table that counts, for the rows of each class, the classes of their nearest neighbours."""

import numpy as np
from scipy.special import stdtrit

from niceness.base.jit import kernel

# A class with fewer rows is not judged.
MIN_ROWS = 5
# The jackknife leaves out each of this many folds of the rows in turn.
N_FOLDS = 20


def neighbor_counts(
    lists: np.ndarray, codes: np.ndarray, k: int, folds: np.ndarray | None = None
) -> np.ndarray:
    """Return the table of each fold, with the shape (n_folds, n_classes, n_classes).

    A class of `k` rows or fewer uses only as many neighbours as it could fill itself. With more,
    it would seem mixed with the others however far away it lay.
    """
    widths = list_widths(codes, k)
    n_folds = 1 if folds is None else N_FOLDS
    table = np.zeros((n_folds, len(widths), len(widths)), np.int32)
    folds = np.zeros(len(codes), np.int32) if folds is None else folds
    _count(lists, codes, widths, folds, table)
    return table


def list_widths(codes: np.ndarray, k: int) -> np.ndarray:
    """Return how many neighbours count for a row of each class."""
    return np.minimum(k, np.bincount(codes) - 1)


def own_class_shares(lists: np.ndarray, rows: np.ndarray, codes: np.ndarray, k: int) -> np.ndarray:
    """Return the share of these rows' counted neighbours that are of their class, or else NaN."""
    own, lists = codes[rows, None], lists[:, :k]
    widths = list_widths(codes, k)[own]
    hits = (codes[lists] == own) & (np.arange(lists.shape[1]) < widths)
    return hits.sum(axis=1) / np.where(widths > 0, widths, np.nan)[:, 0]


def leave_one_out(by_fold: np.ndarray) -> np.ndarray:
    """Return the total over the first axis, followed by the total without each fold."""
    total = by_fold.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - by_fold])


def lower_limit(jackknife: np.ndarray, delta: float) -> float:
    """Return a statistic's lower limit, from its value and then its value without each fold.

    The standard error is doubled. Leaving a row out keeps it in its neighbours' lists, and so
    shows about half of its influence.
    """
    error = 2 * np.sqrt((N_FOLDS - 1) * jackknife[1:].var())
    return float(jackknife[0] + stdtrit(N_FOLDS - 1, delta) * error)


@kernel
def _count(
    lists: np.ndarray, codes: np.ndarray, widths: np.ndarray, folds: np.ndarray, table: np.ndarray
) -> None:
    for row in range(len(lists)):
        counts = table[folds[row], codes[row]]
        for rank in range(widths[codes[row]]):
            counts[codes[lists[row, rank]]] += 1
