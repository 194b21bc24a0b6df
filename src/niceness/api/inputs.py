"""An audit's arguments, checked before any long work begins."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from niceness.data.arguments import ascending_numbers, number_between, seed_from, whole_number
from niceness.data.columns import standardized
from niceness.data.errors import InputError
from niceness.data.labels import Labels, check_labels
from niceness.data.vectors import check_vectors, stored_bytes
from niceness.engine.metrics import check_metric, make_space
from niceness.engine.progress import announce
from niceness.engine.space import Space
from niceness.engine.tiles import Runner
from niceness.reducers.apply import Reduced, given_vectors, is_transformer, transformed
from niceness.reducers.specs import reducer

FACTORS = (1.1, 1.25, 1.5, 2)
MOST_FACTORS = 15
MOST_RADII = 1000


@dataclass(frozen=True)
class Options:
    metric: str
    reduced_metric: str
    k: int
    factors: np.ndarray
    radii: np.ndarray | None
    scale: float | None  # None stands for "fit"
    standardize: bool
    seed: int
    runner: Runner = field(default_factory=Runner)


def check_options(
    *,
    metric: Any = "euclidean",
    reduced_metric: Any = None,
    k: Any = 10,
    factors: Any = FACTORS,
    radii: Any = None,
    scale: Any = 1.0,
    standardize: Any = False,
    random_state: Any = 0,
) -> Options:
    metric = check_metric(metric)
    fits_scale = isinstance(scale, str) and scale.strip().lower() == "fit"
    return Options(
        metric,
        metric if reduced_metric is None else check_metric(reduced_metric, "reduced_metric"),
        whole_number(k, "k"),
        np.union1d(ascending_numbers(factors, "factors", 1, MOST_FACTORS), [2.0]),
        None if radii is None else ascending_numbers(radii, "radii", 0, MOST_RADII),
        None if fits_scale else number_between(scale, "scale, unless it is 'fit',", 0),
        bool(standardize),
        seed_from(random_state),
    )


@dataclass(frozen=True)
class Side:
    """The original or one reduction of it, ready to be measured."""

    name: str
    data: Reduced
    metric: str
    space: Space


@dataclass(frozen=True)
class Subject:
    """The original, with all that belongs to its rows."""

    side: Side
    labels: Labels | None
    frame: Any  # the user's data frame, if the vectors are still its values

    @property
    def n_rows(self) -> int:
        return self.side.space.n_rows

    @property
    def label_codes(self) -> np.ndarray | None:
        return self.labels.codes if self.labels else None


def check_subject(original: Any, labels: Any, options: Options) -> Subject:
    vectors = check_vectors(original, "original")
    n_rows, width = vectors.shape
    if n_rows < 2:
        raise InputError("original has one row; distances need at least two")
    if options.k >= n_rows:
        raise InputError(
            f"k={options.k} needs at least {options.k + 1} rows, but original has {n_rows}; "
            f"pass k={n_rows - 1} or less"
        )
    checked_labels = None if labels is None else check_labels(labels, n_rows)
    frame = original if hasattr(original, "iloc") and original.ndim == 2 else None
    if options.standardize:
        vectors, frame = check_vectors(standardized(vectors), "original"), None
    data = Reduced(vectors, stored_bytes(original, width))
    space = make_space(vectors, options.metric, "original")
    return Subject(Side("original", data, options.metric, space), checked_labels, frame)


def reduction_name(reduction: Any) -> str:
    if isinstance(reduction, str):
        return reduction
    return type(reduction).__name__ if is_transformer(reduction) else "reduced"


def check_reduction(reduction: Any, name: str, subject: Subject, options: Options) -> Any:
    """A transformer or checked vectors; whichever it is, nothing slow has run yet."""
    if isinstance(reduction, str):
        return reducer(reduction, metric=options.metric, random_state=options.seed)
    if isinstance(reduction, type):
        raise InputError(f"{name} is a class; pass an instance, such as {reduction.__name__}()")
    if is_transformer(reduction):
        return reduction
    return given_vectors(reduction, name, subject.n_rows)


def reduced_side(checked: Any, name: str, subject: Subject, options: Options) -> Side:
    data, described = checked, name
    if not isinstance(checked, Reduced):
        announce(f"Reducing with {name}")
        data = transformed(checked, name, subject.side.data.vectors, subject.labels, subject.frame)
        described = f"the reduced vectors that {name} made"
    space = make_space(data.vectors, options.reduced_metric, described)
    return Side(name, data, options.reduced_metric, space)
