"""Rows that lie far from all others."""

import numpy as np

# Tukey's mark of "far out": this many interquartile ranges above the upper quartile.
FENCE = 3
# Where distances hardly vary, a row must also be this many times as remote as usual.
LEAST_SCORE = 1.25


def outlier_scores(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root mean square distance to a row's nearest, over the usual; and the rows to see."""
    means = np.sqrt(keys.mean(axis=1))
    if not means.any():
        return means, means > 0
    scores = means / np.median(means[means > 0])
    low, high = np.quantile(scores[scores > 0], [0.25, 0.75])
    return scores, scores > max(LEAST_SCORE, high + FENCE * (high - low))
