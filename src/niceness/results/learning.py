"""What `learning_curve` found."""

from dataclasses import dataclass

import numpy as np

from niceness.results.display import Plotted
from niceness.results.values import Frozen


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Frozen, Plotted):
    """The expected 1-NN `error` of a row, given each `size` of training set from the other rows."""

    size: np.ndarray
    error: np.ndarray
