"""Whether one embedding is another with noise added or detail removed, and nothing corrected.

Such a copy is a linear function of its source and of the labels, plus noise. So the residuals of
that regression are unrelated among the source's neighbours, and alike in all batches. What an
integration changes depends on a row's batch or position, and shows in one or the other.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from niceness.checking.batches.centroids import dense_rows, less_means, strata_of
from niceness.data.sparse import Matrix
from niceness.engine.search import nearest_rows
from niceness.linalg.pca import principal_axes

# The regression uses this many random rows, and at most this many of their principal components.
N_SAMPLED_ROWS, MAX_COMPONENTS, ROWS_PER_COMPONENT = 3000, 1000, 4
# Float32's rounding adds directions to the rows, but none with this share of the variance.
MIN_VARIANCE = 1e-10
N_NEIGHBORS, ALPHA = 5, 1e-4
# Neighbours' residuals are related if their correlation (Moran's I) is significant, and over this.
MIN_CORRELATION = 0.02


class Sample(NamedTuple):
    """Some rows' principal components, scaled to at most 1."""

    scores: np.ndarray
    labels: np.ndarray
    strata: np.ndarray  # a code for each batch of each label
    neighbors: np.ndarray  # each row's nearest in the sample, itself among them


class Fit(NamedTuple):
    """The regression of one embedding on another, inside the labels."""

    is_copy: bool
    unexplained: float  # the share of its variance


def draw_sample(
    vectors: Matrix, labels: np.ndarray, batches: np.ndarray, is_cosine: bool
) -> Sample:
    """Return the sample of these rows, which are as many as `N_SAMPLED_ROWS` or fewer."""
    values = dense_rows(vectors, np.arange(len(labels)), is_cosine)
    most = max(1, min(MAX_COMPONENTS, len(values) // ROWS_PER_COMPONENT, values.shape[1]))
    shares, axes = principal_axes(values, mean := values.mean(axis=0), most)
    scores = (values - mean) @ axes[shares > MIN_VARIANCE].T
    scores /= np.abs(scores).max() or 1
    near = nearest_rows(scores, scores, "euclidean", min(N_NEIGHBORS + 1, len(scores)))
    return Sample(scores, labels, strata_of(labels, batches)[1], near)


def regress(copy: Sample, source: Sample) -> Fit:
    targets, inputs = (less_means(each.scores, copy.labels) for each in (copy, source))
    residuals = targets - inputs @ np.linalg.lstsq(inputs, targets)[0]
    n_rows, n_labels, total = len(targets), len(np.unique(copy.labels)), np.square(residuals).sum()
    if total <= 1e-8 * np.square(targets).sum():
        return Fit(True, 0.0)
    freedom = max(1, n_rows - n_labels - inputs.shape[1])
    unexplained = total / freedom / (np.square(targets).sum() / max(1, n_rows - n_labels))
    # The number of independent columns that would vary as these do.
    n_effective = total**2 / np.square(residuals.T @ residuals).sum()

    near, k = source.neighbors, source.neighbors.shape[1] - 1
    is_other = (near != np.arange(n_rows)[:, None])[..., None]
    correlation = np.vdot(residuals, (residuals[near] * is_other).sum(axis=1)) / (k * total)
    is_smooth = correlation > max(MIN_CORRELATION, 4 * np.sqrt(2 / (n_rows * k * n_effective)))

    between = total - np.square(less_means(residuals, copy.strata)).sum()
    n_contrasts = copy.strata.max() + 1 - n_labels
    p_value = chdtrc(max(1, n_contrasts) * n_effective, between / total * freedom * n_effective)
    return Fit(not (is_smooth or p_value < ALPHA), float(unexplained))
