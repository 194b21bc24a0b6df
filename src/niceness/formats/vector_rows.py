"""What the readers of a vector in a cell give back."""

from typing import NamedTuple

import numpy as np


class BadCell(Exception):
    """A row within one piece of a column, what it holds, and what is wrong with that."""


class SparseRow(NamedTuple):
    width: int
    columns: np.ndarray
    values: np.ndarray
