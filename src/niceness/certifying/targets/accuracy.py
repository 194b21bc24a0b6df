"""The loss of k-NN accuracy: that of a vote of the true neighbours, less that of those found."""

import numpy as np

from niceness.certifying.ground_truth import GroundTruth
from niceness.certifying.targets.base import Target
from niceness.stats.votes import count_votes


def _losses(found: np.ndarray, truth: GroundTruth) -> np.ndarray:
    labels, own = truth.workload.labels, truth.workload.query_labels
    assert labels is not None and own is not None

    def is_right(rows: np.ndarray) -> np.ndarray:
        can_vote = (rows >= 0) & (labels[rows] >= 0)
        return count_votes(labels[rows].clip(min=0), can_vote.astype(float), own)[0]

    return is_right(truth.rows) - is_right(found)


ACCURACY_LOSS = Target(
    _losses,
    worst=1.0,
    best=-1.0,
    exact=0.0,
    label="accuracy lost",
    claim="{k}-NN accuracy falls by at most",
    headroom=(128, 32, 16, 8, 5, 3, 2, 1.6, 1.3, 1.15),
    applies=lambda workload: workload.labels is not None,
    needs="labels",
)
