"""From a metric, by name or as a function, to its space."""

from typing import Any

import numpy as np

from niceness.data.arguments import one_of
from niceness.data.errors import InputError
from niceness.engine.dense import DenseSpace
from niceness.engine.general import FunctionSpace, PrecomputedSpace, fitted_parameters
from niceness.engine.space import Space

PRODUCT_METRICS = ("euclidean", "cosine", "dot")
PRECOMPUTED = "precomputed"
SCIPY_METRICS = (
    "braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "dice", "hamming", "jaccard",
    "jensenshannon", "mahalanobis", "minkowski", "rogerstanimoto", "russellrao", "seuclidean",
    "sokalsneath", "sqeuclidean", "yule",
)  # fmt: skip
OTHER_SPELLINGS = {
    "l2": "euclidean",
    "angular": "cosine",
    "l1": "cityblock",
    "manhattan": "cityblock",
}


def check_metric(metric: Any, name: str = "metric") -> Any:
    if callable(metric):
        return metric
    if isinstance(metric, str):
        metric = OTHER_SPELLINGS.get(metric.strip().lower(), metric)
    return one_of(metric, name, (*PRODUCT_METRICS, PRECOMPUTED, *SCIPY_METRICS))


def metric_name(metric: Any) -> str:
    return metric if isinstance(metric, str) else getattr(metric, "__name__", "callable")


def make_space(
    vectors: np.ndarray, metric: Any, name: str, parameters: dict[str, Any] | None = None
) -> Space:
    """`parameters` stand in for those that a metric such as Mahalanobis' takes from `vectors`."""
    if metric == PRECOMPUTED:
        return PrecomputedSpace(vectors, name)
    if metric not in PRODUCT_METRICS:
        parameters = parameters or fitted_parameters(vectors, metric, name)
        return FunctionSpace(vectors, metric, parameters, name)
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
