"""The parts of an `Audit`."""

from dataclasses import dataclass

import numpy as np

from niceness.base.values import Curve, Estimate, Frozen


@dataclass(frozen=True, eq=False)
class SpaceAudit(Frozen):
    """One side of an audit. Its scores and curves need labels, and its curves a distance."""

    metric: str
    dimensions: int
    bytes_per_vector: int
    scores: dict[str, Estimate]
    pl_conditional: Curve | None
    pl_unary: Curve | None


@dataclass(frozen=True, eq=False, repr=False)
class Shepard(Frozen):
    """`counts[i, j]` pairs lay between original edges `i` and `i + 1`, and likewise `j` after."""

    original_edges: np.ndarray
    reduced_edges: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Confusion:
    """Two labels, and how many rows of either have neighbours that suggest the other."""

    first: str
    second: str
    n_rows: int
