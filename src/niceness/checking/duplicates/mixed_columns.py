"""A cap on the near duplicates' thresholds, in a table of categorical and continuous columns.

Rows that share all their categories lie far nearer to each other than to the rest, and are no
duplicates for that. Their continuous values must also be nearer than those of unrelated rows.
A column on a far larger scale whose values repeat, such as a postcode, acts as a category too.
"""

import numpy as np

from niceness.data.blocks import bounded_sample
from niceness.data.column_stats import dominant_columns
from niceness.data.duplicates import first_occurrences
from niceness.data.sparse import is_sparse
from niceness.inputs.dataset import Representation

# A column with up to this many distinct values, in a sample of this many rows, is categorical.
MAX_CATEGORIES, SAMPLED_ROWS = 10, 600
# In the continuous columns, near duplicates are within this quantile of all pairs' distances, or
# within this fraction of their median.
MAX_QUANTILE, MAX_FRACTION_OF_MEDIAN = 2e-4, 0.02
# A dominant column is categorical too if it has at most this many values for each distinct row,
# among up to this many rows.
MAX_VALUES_PER_ROW, COUNTED_ROWS = 0.5, 200_000


def max_threshold(data: Representation, seed: int) -> float:
    """Return the cap on thresholds, as a key. It is infinite without columns of both kinds."""
    from sklearn.metrics import pairwise_distances

    vectors = data.vectors
    if data.metric != "euclidean" or is_sparse(vectors):
        return np.inf
    rows = np.unique(bounded_sample(vectors, SAMPLED_ROWS, seed), axis=0) / data.space.unit
    n_values = 1 + (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0)
    is_continuous = (n_values > MAX_CATEGORIES) & ~_is_large_and_rounded(vectors, rows, seed)
    if not is_continuous.any() or not ((n_values > 1) & ~is_continuous).any():
        return np.inf
    continuous = rows[:, is_continuous] - rows[:, is_continuous].mean(axis=0)
    distances = pairwise_distances(continuous)[np.triu_indices(len(rows), 1)]
    quantile, median = np.quantile(distances, [MAX_QUANTILE, 0.5])
    return float(max(quantile, MAX_FRACTION_OF_MEDIAN * median) ** 2)


def _is_large_and_rounded(vectors: np.ndarray, sample: np.ndarray, seed: int) -> np.ndarray:
    if (is_large := dominant_columns(sample.std(axis=0))).any():
        rows = bounded_sample(vectors, COUNTED_ROWS, seed)
        most = MAX_VALUES_PER_ROW * len(np.unique(first_occurrences(rows)))
        is_large[is_large] = [len(np.unique(column)) <= most for column in rows[:, is_large].T]
    return is_large
