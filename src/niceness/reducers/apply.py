"""Whatever a user gives as a reduction (spec, transformer or array), as reduced vectors."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from niceness.data.blocks import spans
from niceness.data.errors import InputError, first_line
from niceness.data.labels import Labels
from niceness.data.twins import first_twins
from niceness.data.vectors import check_same_rows, check_vectors, stored_bytes
from niceness.reducers.base import Reducer

# Outputs of identical rows that agree to this many roundings are made identical.
TWIN_ROUNDINGS = 1000


@dataclass(frozen=True)
class Reduced:
    vectors: np.ndarray
    bytes_per_vector: int
    transformer: Any = None  # fitted
    fitted_here: bool = False


def is_transformer(reduction: Any) -> bool:
    # Data frames have a `transform` too.
    has_method = hasattr(reduction, "transform") or hasattr(reduction, "fit_transform")
    return has_method and not hasattr(reduction, "shape")


def given_vectors(source: Any, name: str, n_rows: int) -> Reduced:
    vectors = check_vectors(source, name)
    check_same_rows(len(vectors), name, n_rows, "original")
    return Reduced(vectors, stored_bytes(source, vectors.shape[1]))


def transformed(
    transformer: Any, name: str, vectors: np.ndarray, labels: Labels | None, frame: Any = None
) -> Reduced:
    """Apply a fitted transformer, or fit a copy of any other.

    Other libraries' transformers get the user's `frame`, where there is one, for its column names.
    """
    steps = steps_of(transformer)
    is_ours = all(isinstance(step, Reducer) for step in steps)
    # Another library's transformer may work in place.
    given = vectors if is_ours else copy.deepcopy(vectors if frame is None else frame)
    must_fit = needs_fitting(transformer)
    try:
        if must_fit:
            transformer = clone(transformer, safe=False)
            output = _fit_transform(transformer, given, labels)
        else:
            output = transformer.transform(given)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} failed on the original: {first_line(error)}") from error
    reduced = given_vectors(output, f"the output of {name}", len(vectors))
    size = getattr(steps_of(transformer)[-1], "bytes_per_vector_", reduced.bytes_per_vector)
    return Reduced(_with_twins_joined(vectors, reduced.vectors), size, transformer, must_fit)


def steps_of(transformer: Any) -> list[Any]:
    if isinstance(transformer, Pipeline):
        return [inner for _, step in transformer.steps for inner in steps_of(step)]
    return [transformer]


def needs_fitting(transformer: Any) -> bool:
    return not (hasattr(transformer, "transform") and _is_fitted(transformer))


def _is_fitted(transformer: Any) -> bool:
    if not hasattr(transformer, "fit") and not hasattr(transformer, "fit_transform"):
        return True
    if not isinstance(transformer, BaseEstimator):
        return any(name.endswith("_") for name in getattr(transformer, "__dict__", ()))
    try:
        for step in steps_of(transformer):
            if isinstance(step, BaseEstimator):
                check_is_fitted(step)
    except NotFittedError:
        return False
    return True


def _fit_transform(transformer: Any, vectors: Any, labels: Labels | None) -> Any:
    # Labels go only to those that cannot do without: UMAP would silently turn supervised.
    estimators = [step for step in steps_of(transformer) if isinstance(step, BaseEstimator)]
    needs_labels = labels and any(get_tags(step).target_tags.required for step in estimators)
    arguments = (vectors, labels.codes) if labels and needs_labels else (vectors,)
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(*arguments)
    transformer.fit(*arguments)
    return transformer.transform(vectors)


def _with_twins_joined(vectors: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Give identical rows identical outputs.

    BLAS rounds a row according to its place in the matrix, and the least gap between two
    identical rows would count as an infinite expansion.
    """
    firsts = first_twins(vectors)
    repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
    if not repeats.size or output.dtype.kind != "f":
        return output
    tolerance = TWIN_ROUNDINGS * np.finfo(output.dtype).eps * max(output.max(), -output.min())
    for span in spans(len(repeats), 1024):
        rows, twins = repeats[span], firsts[repeats[span]]
        gaps = np.abs(output[rows] - output[twins]).max(axis=1)
        noisy = (gaps > 0) & (gaps <= tolerance)
        if noisy.any():
            output = output if output.flags.writeable else output.copy()
            output[rows[noisy]] = output[twins[noisy]]
    return check_vectors(output, "the reduced vectors")
