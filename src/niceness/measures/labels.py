"""How well neighbours predict a row's label, in one space. Tied rows share their votes."""

import numpy as np

from niceness.engine.jit import kernel
from niceness.engine.neighbors import Neighbors
from niceness.engine.strips import RowValues

# Sums of fractional votes that differ by less than this are a draw.
DRAW = 1e-9


def label_rows(near: Neighbors, rows: np.ndarray, labels: np.ndarray, k: int) -> RowValues:
    own, theirs = labels[rows], labels[near.members]
    agrees = theirs == own[:, None]
    shares = near.shares(k)
    wins, leaders = np.empty(len(rows)), np.empty(len(rows), np.int32)
    count_votes(theirs, shares, own, np.zeros(theirs.max() + 1), wins, leaders)
    return {
        "nn_error": (near.shares(1) * ~agrees).sum(axis=1).clip(max=1),
        "knn_error": 1 - wins,
        "neighborhood_hit": (shares * agrees).sum(axis=1).clip(max=k) / k,
    }


@kernel
def count_votes(
    choices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    tally: np.ndarray,
    wins: np.ndarray,
    leaders: np.ndarray,
) -> None:
    """Writes each line's chance that `own` wins, draws being split, and its first leading label.

    `tally` is scratch with a zero for each label.
    """
    for line in range(len(choices)):
        top = 0.0
        for place, label in enumerate(choices[line]):
            tally[label] += weights[line, place]
            top = max(top, tally[label])
        n_leaders, own_leads, first = 0, False, len(tally)
        for label in choices[line]:
            if tally[label] > top * (1 - DRAW):
                n_leaders += 1
                own_leads |= label == own[line]
                first = min(first, label)
            tally[label] = 0
        wins[line], leaders[line] = own_leads / n_leaders, first
