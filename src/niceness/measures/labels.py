"""How well neighbours predict a row's label, in one space. Tied rows share their votes."""

import numpy as np

from niceness.engine.neighbors import Neighbors
from niceness.engine.strips import RowValues
from niceness.stats.votes import count_votes


def label_rows(near: Neighbors, rows: np.ndarray, labels: np.ndarray, k: int) -> RowValues:
    own, theirs = labels[rows], labels[near.members]
    agrees = theirs == own[:, None]
    shares = near.shares(k)
    wins, _ = count_votes(theirs, shares, own)
    return {
        "nn_error": (near.shares(1) * ~agrees).sum(axis=1).clip(max=1),
        "knn_error": 1 - wins,
        "neighborhood_hit": (shares * agrees).sum(axis=1).clip(max=k) / k,
    }
