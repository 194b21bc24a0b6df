"""Fitting a portable codec: its projections are composed into one, and then a number type."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from niceness.base.arguments import refuse_more_than
from niceness.base.errors import InputError
from niceness.base.specs import Step
from niceness.codecs.base import CodecSeries
from niceness.codecs.portable import BITS, ROUNDS_QUERIES, SHARED_INT8, PortableCodec
from niceness.codecs.training import TrainingSet
from niceness.codecs.transforms import RANGE_BITS, is_centered, random_axes
from niceness.components.run import choose_components, components_to_keep
from niceness.data.column_stats import column_means
from niceness.linalg.grids import FLOAT16_OVERFLOW, shared_grid
from niceness.linalg.pca import components_for, principal_axes

PROJECTIONS = ("pca", "truncate", "random")
# The number types that are tried by default. No store holds the others, so they must be named.
STORED_PRECISIONS = (SHARED_INT8, "binary", "float16", "float32")


def series(training: TrainingSet) -> list[CodecSeries]:
    found, width, max_pca = [], training.width, min(training.rows.shape)
    if training.rounds_queries:
        # The Hamming distance weighs all bits alike, so a rotation must first even them out.
        found.append({n // 8: f"pca:{n}+random:{n}+binary" for n in range(8, max_pca + 1, 8)})
    for precision in STORED_PRECISIONS:
        # No projection is longer than twice the longest row; half the range is left for new rows.
        if precision != "float16" or 4 * training.max_norm < FLOAT16_OVERFLOW:
            found.append(_specs_by_size("pca", max_pca, precision, width))
            found.append(_specs_by_size("truncate", width, precision, width))
    return [CodecSeries("portable", specs) for specs in (*found, {4 * width: "float32"}) if specs]


def _specs_by_size(name: str, limit: int, precision: str, width: int) -> dict[int, str]:
    """Return the specs of that projection and number type that are smaller than plain float32."""
    bits = BITS[precision]
    counts = (count for count in range(1, limit + 1) if count * bits < 32 * width)
    return {-(-n * bits // 8): _spec([Step(name, n)], precision, width) for n in counts}


def fit(training: TrainingSet, steps: list[Step]) -> PortableCodec:
    steps, precision = projections_and_precision(steps)
    projection = reduce(_Projection.then, steps, _Projection(training, [], None, training.width))
    arrays = {"mean": training.mean, "unit": np.array(training.unit)}
    if projection.axes is not None:
        arrays |= {"origin": projection.origin(), "axes": projection.axes.astype(np.float32)}
    if projection.squared_norm != 1:
        arrays["axis_squared_norm"] = np.array(projection.squared_norm)
    if training.rounds_queries:
        arrays[ROUNDS_QUERIES] = np.array(True)
    zero, step_size = np.zeros(projection.count), 1.0
    if precision == SHARED_INT8:
        # A store ranks bytes by distance, whatever the metric.
        may_shift = is_centered(training.metric) or training.rounds_queries
        zero, step_size = shared_grid(projection.values(), may_shift)
    elif precision == "binary":
        step_size = float(np.abs(projection.values()).mean()) or 1.0
    elif precision in RANGE_BITS:
        values, n_steps = projection.values(), 2 ** RANGE_BITS[precision] - 1
        arrays |= {"lows": values.min(axis=0), "spacings": np.ptp(values, axis=0) / n_steps}
    arrays |= {"zero": zero, "step": np.array(step_size)}
    spec = _spec(projection.steps, precision, training.width)
    return PortableCodec(spec, training.metric, training.width, arrays)


@dataclass(frozen=True)
class _Projection:
    """The steps so far, as a map onto orthogonal `axes` or else onto the first `count` columns."""

    training: TrainingSet
    steps: list[Step]
    axes: np.ndarray | None
    count: int
    squared_norm: float = 1  # of each axis

    def origin(self) -> np.ndarray:
        """Return the point that maps to zero, and that decoded rows are measured from."""
        mean = self.training.mean
        if self.axes is None or not is_centered(self.training.metric):
            return np.zeros_like(mean)
        if any(step.name == "pca" for step in self.steps):
            return mean
        # Only the part of the mean that the axes cannot see: it moves no coordinate.
        return mean - mean @ self.axes.T @ self.axes / self.squared_norm

    def values(self) -> np.ndarray:
        """Return the coordinates of the training rows."""
        if self.axes is None:
            return self.training.rows[:, : self.count]
        if [step.name for step in self.steps] == ["pca"]:
            return self.training.cached(_all_components)[:, : self.count]
        return (self.training.rows - self.origin()) @ self.axes.T

    def then(self, step: Step) -> "_Projection":
        """Fit one more step to the output of these, and return their composition."""
        count, axes, squared_norm = step.argument, None, self.squared_norm
        if step.name == "pca":
            if count == "auto":
                count = self._chosen_count()
            elif count < 1:
                count = components_for(count, self._pca(center=True)[0])
            axes = self._pca(is_centered(self.training.metric))[1]
        limit = self.count if axes is None else len(axes)
        refuse_more_than(limit, count, step.name, self.training.rows[:, : self.count])
        if step.name == "random":
            axes = random_axes(count, self.count, np.random.RandomState(self.training.seed))
            squared_norm *= self.count / count
        steps = [*self.steps, Step(step.name, count)]
        return _Projection(self.training, steps, self._compose(axes, count), count, squared_norm)

    def _chosen_count(self) -> int:
        choice = choose_components(self.values(), random_state=self.training.seed)
        return components_to_keep(choice, is_centered(self.training.metric))

    def _pca(self, center: bool) -> tuple[np.ndarray, np.ndarray]:
        if not self.steps:
            return self.training.pca(center)[1:]
        values = self.values()
        return principal_axes(values, column_means(values) if center else np.zeros(self.count))

    def _compose(self, axes: np.ndarray | None, count: int) -> np.ndarray | None:
        if axes is None:
            return None if self.axes is None else self.axes[:count]
        if self.axes is None:
            return np.pad(axes[:count], ((0, 0), (0, self.training.width - self.count)))
        return axes[:count] @ self.axes


def _all_components(training: TrainingSet) -> np.ndarray:
    origin, _, directions = training.pca(is_centered(training.metric))
    return (training.rows - origin) @ directions.T


def projections_and_precision(steps: list[Step]) -> tuple[list[Step], str]:
    """Split a spec into its projections and its number type, or refuse what no plan can hold."""
    projections, precision = steps, "float32"
    if str(steps[-1]) in BITS:
        projections, precision = steps[:-1], str(steps[-1])
    for step in projections:
        if step.name not in PROJECTIONS:
            why = "can only come last" if step.name in BITS else "cannot be decoded to vectors"
            raise InputError(
                f"in a plan, {step} {why}; use pca, truncate or random, then one number type"
            )
    return projections, precision


def _spec(projections: list[Step], precision: str, width: int) -> str:
    """Return the canonical spec, which leaves out steps that do nothing."""
    names = [str(step) for step in projections if step != ("truncate", width)]
    return "+".join(names if names and precision == "float32" else [*names, precision])
