"""From a spec to its transformer. A new reducer needs a line here and one in `base/specs.py`."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from niceness.base.arguments import seed_from
from niceness.base.specs import Step
from niceness.base.threads import check_jobs
from niceness.base.types import Metric, RandomState
from niceness.codecs.families import parse_steps
from niceness.codecs.transforms import is_centered
from niceness.engine.spaces.metrics import PRODUCT_METRICS, check_metric
from niceness.reducers.auto_pca import AutoPca
from niceness.reducers.autoencoder import Autoencoder
from niceness.reducers.base import Reducer
from niceness.reducers.kmeans import KMeansDistances
from niceness.reducers.pca import Pca
from niceness.reducers.projections import RandomProjection, Truncation
from niceness.reducers.quantizers import Binary, Float16, Float32, ScalarQuantizer, SharedInt8
from niceness.reducers.recoding import Recoding

# An audit reads a reduction this narrow as a map to be plotted, by Euclidean distance.
MAP_SPECS = ([("pca", 1)], [("pca", 2)], [("pca", 3)])

# Each takes a step's argument and the metric. `_build` sets the parameters that many steps share.
BUILDERS: dict[str, Callable[[Any, Metric], Reducer]] = {
    "pca": lambda size, metric: (
        AutoPca(center=is_centered(metric))
        if size == "auto"
        else Pca(size, is_centered(metric), centered_variance=size < 1)
    ),
    "random": lambda size, _: RandomProjection(size),
    "truncate": lambda size, _: Truncation(size),
    "kmeans": lambda size, _: KMeansDistances(size),
    "autoencoder": lambda size, _: Autoencoder(size),
    "float16": lambda *_: Float16(),
    "float32": lambda *_: Float32(),
    "int8": lambda shared, metric: (
        SharedInt8(is_centered(metric)) if shared else ScalarQuantizer(8)
    ),
    "int4": lambda *_: ScalarQuantizer(4),
    "binary": lambda *_: Binary(),
}


def reducer(
    spec: str,
    *,
    metric: Metric = "euclidean",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> Reducer | Pipeline:
    """Return the unfitted scikit-learn transformer that a spec names; a `Pipeline` if it has a `+`.

    `transform` returns the values that a store would decode, so that distances can be measured on
    them. They are those that a plan of the same spec and metric stores: under `"cosine"` the rows
    are first scaled to length 1, and under that and `"dot"` PCA keeps the mean. The one exception
    is a map under `"cosine"`: `pca:1` to `pca:3` alone are the ordinary PCA that one would plot.
    `n_jobs` limits the threads of every step.

    >>> reducer("truncate:1+binary").fit_transform([[3.0, 9.0], [-1.0, 9.0]])
    array([[ 2.],
           [-2.]])
    """
    metric = check_metric(metric)
    shared = {"random_state": seed_from(random_state), "n_jobs": check_jobs(n_jobs)}
    first, *others = parsed = parse_steps(spec)
    if metric == "cosine" and parsed in MAP_SPECS:
        metric = "euclidean"  # or the map would spend one of its few axes on the mean
    steps = [_build(first, metric, shared | {"normalize": metric == "cosine"})]
    steps += [_build(step, metric, shared) for step in others]
    return make_pipeline(*steps) if others else steps[0]


def _build(step: Step, metric: Metric, shared: Mapping[str, object]) -> Reducer:
    """Return the step's reducer, with those of the `shared` parameters that it has."""
    if step.name in BUILDERS:
        built = BUILDERS[step.name](step.argument, metric)
    else:
        spec = f"{step}B" if isinstance(step.argument, int) else str(step)
        built = Recoding(spec, str(metric) if metric in PRODUCT_METRICS else "euclidean")
    return built.set_params(**{name: shared[name] for name in built.get_params() if name in shared})
