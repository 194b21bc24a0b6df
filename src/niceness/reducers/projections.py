"""Reducers that ignore the data's values."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from niceness.data.arguments import whole_number
from niceness.reducers.base import Reducer, refuse_more_than


class RandomProjection(Reducer):
    """A Gaussian map, scaled so that squared distances are right on average."""

    ignores_values = True

    def __init__(self, n_components: int = 2, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _learn(self, vectors: np.ndarray) -> int:
        count = whole_number(self.n_components, "random's dimension")
        refuse_more_than(vectors.shape[1], count, "random", vectors)
        generator = check_random_state(self.random_state)
        self.components_ = generator.normal(0, count**-0.5, (count, vectors.shape[1]))
        return count

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return block @ self.components_.T


class Truncation(Reducer):
    """The first columns, as Matryoshka embeddings are cut."""

    ignores_values = True

    def __init__(self, n_components: int = 2) -> None:
        self.n_components = n_components

    def _learn(self, vectors: np.ndarray) -> int:
        count = whole_number(self.n_components, "truncate's dimension")
        refuse_more_than(vectors.shape[1], count, "truncate", vectors)
        return count

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return block[:, : self.n_components]
