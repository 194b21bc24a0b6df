"""What an extra score is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from niceness.engine.space import Space
from niceness.engine.tiles import Runner


@dataclass(frozen=True)
class LabelledSpace:
    """A space of distances whose rows have two labels or more."""

    runner: Runner
    space: Space
    labels: np.ndarray
    queries: np.ndarray
    unlike_keys: np.ndarray  # from each query to its nearest row of another label


@dataclass(frozen=True)
class PerRow:
    """A score as the sum of `values` over the sum of `weights`, or else as their mean."""

    values: np.ndarray
    weights: np.ndarray | None = None
