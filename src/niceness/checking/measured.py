"""The values and scores of a check, as its steps add them."""

from dataclasses import dataclass, field

import numpy as np

from niceness.base.values import Curve, Estimate
from niceness.checking.copies import TightGroup

Table = dict[str, np.ndarray]


@dataclass
class Measured:
    rows: Table = field(default_factory=dict)
    scores: dict[str, Estimate] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    n_independent: int | None = None  # groups of rows, if each has mostly one label
    twin_distance: float = 0
    doubtful: tuple[TightGroup, ...] = ()  # they may be copies or small clusters
    doubtful_distance: float = 0  # the threshold that would make copies of them
    curves: tuple[Curve | None, Curve | None] = (None, None)
    by_part: Table = field(default_factory=dict)
    by_threshold: Table = field(default_factory=dict)
    shifted_parts: tuple[int, int] = (0, 1)
    shared_by_others: np.ndarray | None = None  # marks near duplicates across non-training parts
