"""Which of two near duplicates is kept."""

import numpy as np

from niceness.checking.arguments import SplitParts
from niceness.checking.duplicates.near import in_mixed_group
from niceness.checking.neighbors import SCALE_RANK
from niceness.data.labels import normalize_text


def preference_ranks(
    groups: np.ndarray,
    neighbors: np.ndarray,
    labels: np.ndarray | None,
    split: SplitParts | None,
    is_reviewed: np.ndarray | None = None,
) -> np.ndarray:
    """Return each row's place in the order of keeping. `groups` are those of the duplicates.

    Test rows come first, then other held-out rows, then training rows. Within each of those, rows
    that a person reviewed come first, then labelled rows, and then the earlier rows.
    """
    criteria: list[np.ndarray] = [np.arange(len(groups))]  # the last one counts most
    if labels is not None:
        criteria += [*_disagreement(groups, neighbors, labels), labels < 0]
    if is_reviewed is not None:
        criteria.append(~is_reviewed)
    if split:
        is_test = np.array([normalize_text(name).startswith("test") for name in split.names])
        criteria += [split.is_training, ~is_test[split.codes]]
    return np.lexsort(criteria).argsort()


def _disagreement(groups: np.ndarray, neighbors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return how many of a row's nearest, and how many of its group, have another label.

    Both are 0 unless its group's labels conflict.
    """
    counts = np.zeros((2, len(labels)), int)
    rows = np.flatnonzero(in_mixed_group(groups, labels) & (labels >= 0))
    near = labels[neighbors[rows, :SCALE_RANK]]
    counts[0, rows] = ((near != labels[rows, None]) & (near >= 0)).sum(axis=1)
    pairs = groups[rows].astype(np.int64) * (labels.max() + 1) + labels[rows]
    _, places, n_agreeing = np.unique(pairs, return_inverse=True, return_counts=True)
    counts[1, rows] = np.bincount(groups[rows])[groups[rows]] - n_agreeing[places]
    return counts
