"""From a metric's name to its space."""

from typing import Any

import numpy as np

from niceness.data.arguments import one_of
from niceness.data.errors import InputError
from niceness.engine.dense import DenseSpace
from niceness.engine.space import Space

PRODUCT_METRICS = ("euclidean", "cosine", "dot")


def check_metric(metric: Any, name: str = "metric") -> str:
    return one_of(metric, name, PRODUCT_METRICS)


def make_space(vectors: np.ndarray, metric: str, name: str) -> Space:
    if metric == "cosine":
        refuse_zero_rows(vectors, name)
    return DenseSpace(vectors, metric)


def refuse_zero_rows(vectors: np.ndarray, name: str) -> None:
    zero = np.flatnonzero(~vectors.any(axis=1))
    if zero.size:
        others = f" (as are {zero.size - 1:,} more)" if zero.size > 1 else ""
        raise InputError(
            f"row {zero[0]} of {name} is all zeros{others}, so it has no direction for the "
            "cosine metric; remove such rows or use the euclidean metric"
        )
