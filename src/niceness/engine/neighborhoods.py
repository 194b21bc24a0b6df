"""What the engine finds out about some rows' neighbours, and hands over to be scored."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from niceness.engine.neighbors import Neighbors, Ranks
from niceness.engine.strips import RowValues


@dataclass(frozen=True)
class Crossing:
    """A reduced space's neighbours, and each space's neighbours as the other ranks them."""

    reduced: Neighbors
    reduced_in_original: Ranks
    original_in_reduced: Ranks

    def __getitem__(self, lines: np.ndarray) -> "Crossing":
        return Crossing(
            self.reduced[lines], self.reduced_in_original[lines], self.original_in_reduced[lines]
        )


@dataclass(frozen=True)
class Neighborhoods:
    """Some rows with their `k` nearest, tie groups whole."""

    rows: np.ndarray
    original: Neighbors
    crossing: Crossing | None


Scorer = Callable[[Neighborhoods], RowValues]
