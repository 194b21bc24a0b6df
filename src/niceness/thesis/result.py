"""What `niceness reproduce` found."""

from dataclasses import dataclass

import numpy as np

from niceness.base.display import Reported
from niceness.base.serialising.schema import serialise
from niceness.base.strict_json import dumps

FORMAT = 1


@dataclass(frozen=True)
class Cell:
    """One entry of Table 7.1, in per cent."""

    set: str
    classifier: str
    input: str
    accuracy: float
    thesis: float


@dataclass(frozen=True, eq=False)
class SetCurves:
    """One data set's lines in Figures 7.1 to 7.3. Radii are shares of its diameter."""

    set: str
    dimensions: int
    pca_dimensions: int
    radius: np.ndarray
    shrunk: np.ndarray
    pl_conditional: np.ndarray
    pl_unary: np.ndarray


@dataclass(frozen=True, eq=False)
class UncentredReading:
    """Algorithm 1 as printed, with no centring, on columns scaled to [0, 1]."""

    set: str
    pca_dimensions: int
    radius: np.ndarray
    shrunk: np.ndarray
    accuracy: dict[str, float]


@dataclass(frozen=True, repr=False)
class Reproduction(Reported):
    table: tuple[Cell, ...]
    curves: tuple[SetCurves, ...]
    uncentred: tuple[UncentredReading, ...]
    notes: tuple[str, ...]

    def as_json(self) -> str:
        return dumps({"format": FORMAT, **serialise(self)})
