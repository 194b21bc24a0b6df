"""What can be certified."""

from typing import Any, Protocol

import numpy as np


class Searcher(Protocol):
    @property
    def name(self) -> str:
        """For progress and messages."""

    def search(self, queries: np.ndarray, k: int) -> Any:
        """Row numbers, a line per query, best first. A line may be short, or hold anything."""
