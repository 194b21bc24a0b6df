"""An audit's arguments, checked before any long work begins."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from niceness.data.arguments import (
    ascending_numbers,
    number_between,
    one_of,
    seed_from,
    whole_number,
)
from niceness.data.columns import standardized
from niceness.data.errors import InputError
from niceness.data.labels import Labels, check_labels
from niceness.data.vectors import check_vectors, stored_bytes
from niceness.engine.metrics import PRECOMPUTED, check_metric, make_space, metric_name
from niceness.engine.progress import announce
from niceness.engine.space import Space
from niceness.engine.tiles import Runner
from niceness.measures.catalog import EXTRAS
from niceness.reducers.apply import Reduced, given_vectors, is_transformer, transformed
from niceness.reducers.specs import reducer

FACTORS = (1.1, 1.25, 1.5, 2)
MOST_FACTORS = 15
MOST_RADII = 1000


@dataclass(frozen=True)
class Options:
    metric: Any
    reduced_metric: Any  # None stands for the default
    k: int
    factors: np.ndarray
    radii: np.ndarray | None
    scale: float | None  # None stands for "fit"
    standardize: bool
    extra: tuple[str, ...]
    seed: int
    runner: Runner = field(default_factory=Runner)

    def metric_after(self, shape: tuple[int, ...]) -> Any:
        """The metric of reduced data. Only a square matrix can follow a precomputed original."""
        is_embedding = self.metric == PRECOMPUTED and shape[0] != shape[1]
        return self.reduced_metric or ("euclidean" if is_embedding else self.metric)


def check_options(
    *,
    metric: Any = "euclidean",
    reduced_metric: Any = None,
    k: Any = 10,
    factors: Any = FACTORS,
    radii: Any = None,
    scale: Any = 1.0,
    standardize: Any = False,
    extra: Any = (),
    random_state: Any = 0,
) -> Options:
    metric = check_metric(metric)
    if metric == PRECOMPUTED and standardize:
        raise InputError("precomputed distances have no columns to standardize")
    extra = [extra] if isinstance(extra, str) else () if extra is None else extra
    fits_scale = isinstance(scale, str) and scale.strip().lower() == "fit"
    return Options(
        metric,
        None if reduced_metric is None else check_metric(reduced_metric, "reduced_metric"),
        whole_number(k, "k"),
        np.union1d(ascending_numbers(factors, "factors", 1, MOST_FACTORS), [2.0]),
        None if radii is None else ascending_numbers(radii, "radii", 0, MOST_RADII),
        None if fits_scale else number_between(scale, "scale, unless it is 'fit',", 0),
        bool(standardize),
        tuple(dict.fromkeys(one_of(name, "extra score", EXTRAS) for name in extra)),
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
    side = Side("original", data, metric_name(options.metric), space)
    return Subject(side, checked_labels, frame)


def reduction_name(reduction: Any) -> str:
    if isinstance(reduction, str):
        return reduction
    return type(reduction).__name__ if is_transformer(reduction) else "reduced"


def check_reduction(reduction: Any, name: str, subject: Subject, options: Options) -> Any:
    """A transformer or checked vectors; whichever it is, nothing slow has run yet."""
    transformer = check_transformer(reduction, name, options)
    return given_vectors(reduction, name, subject.n_rows) if transformer is None else transformer


def check_transformer(reduction: Any, name: str, options: Options) -> Any:
    """None if the reduction is neither a spec nor a transformer."""
    if isinstance(reduction, str):
        if options.metric == PRECOMPUTED:
            raise InputError(f"{name} needs vectors, not precomputed distances; pass its output")
        return reducer(reduction, metric=options.metric, random_state=options.seed)
    if isinstance(reduction, type):
        raise InputError(f"{name} is a class; pass an instance, such as {reduction.__name__}()")
    return reduction if is_transformer(reduction) else None


def reduced_side(checked: Any, name: str, subject: Subject, options: Options) -> Side:
    data, described = checked, name
    if not isinstance(checked, Reduced):
        announce(f"Reducing with {name}")
        data = transformed(checked, name, subject.side.data.vectors, subject.labels, subject.frame)
        described = f"the reduced vectors that {name} made"
    metric = options.metric_after(data.vectors.shape)
    return Side(name, data, metric_name(metric), make_space(data.vectors, metric, described))
