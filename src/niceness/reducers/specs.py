"""From a spec to its transformer. A new reducer needs one line in `FAMILIES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import make_pipeline

from niceness.base.arguments import seed_from
from niceness.base.errors import InputError
from niceness.codecs.native_fit import size_of
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.reducers.autoencoder import Autoencoder
from niceness.reducers.base import Reducer
from niceness.reducers.kmeans import KMeansDistances
from niceness.reducers.pca import Pca
from niceness.reducers.projections import RandomProjection, Truncation
from niceness.reducers.quantizers import Binary, Float16, Float32, ScalarQuantizer, SharedInt8
from niceness.reducers.recoding import Recoding


@dataclass(frozen=True)
class Request:
    """One step of a spec: the text after its colon, and the settings it runs under."""

    argument: str
    metric: str
    seed: int

    def count(self) -> int:
        if (count := int(self.argument)) < 1:
            raise ValueError(count)
        return count

    def count_or_share(self) -> int | float:
        if self.argument.isdecimal():
            return self.count()
        if not 0 < (share := float(self.argument)) < 1:
            raise ValueError(share)
        return share


@dataclass(frozen=True)
class Family:
    usage: str
    build: Callable[[Request], Reducer]


def _int8(request: Request) -> Reducer:
    if request.argument.lower() == "shared":
        return SharedInt8(center=request.metric not in ("cosine", "dot"))
    if request.argument:
        raise ValueError(request.argument)
    return ScalarQuantizer(8)


def _codec(spec: str, request: Request) -> Reducer:
    metric = request.metric if request.metric in PRODUCT_METRICS else "euclidean"
    return Recoding(spec, metric, request.seed)


FAMILIES = {
    "pca": Family("pca:N, pca:FRACTION", lambda r: Pca(r.count_or_share(), r.metric != "dot")),
    "random": Family("random:N", lambda r: RandomProjection(r.count(), r.seed)),
    "truncate": Family("truncate:N", lambda r: Truncation(r.count())),
    "kmeans": Family("kmeans:N", lambda r: KMeansDistances(r.count(), r.seed)),
    "autoencoder": Family("autoencoder:N", lambda r: Autoencoder(r.count(), random_state=r.seed)),
    "float16": Family("float16", lambda r: Float16()),
    "float32": Family("float32", lambda r: Float32()),
    "int8": Family("int8, int8:shared", _int8),
    "int4": Family("int4", lambda r: ScalarQuantizer(4)),
    "binary": Family("binary", lambda r: Binary()),
    "native": Family("native:NB", lambda r: _codec(f"native:{size_of(r.argument)}B", r)),
    "faiss": Family("faiss:FACTORY", lambda r: _codec(f"faiss:{r.argument}", r)),
}


RANGES = {":N": "N is a whole number from 1", "FRACTION": "FRACTION lies between 0 and 1"}


def reducer(spec: str, *, metric: Any = "euclidean", random_state: Any = 0) -> Any:
    """The unfitted scikit-learn transformer that a spec names; a `Pipeline` if it has a `+`.

    `transform` returns the values that a store would decode, so that distances can be measured on
    them. Under `metric="dot"`, PCA keeps the mean.

    >>> reducer("truncate:1+binary").fit_transform([[3.0, 9.0], [-1.0, 9.0]])
    array([[ 2.],
           [-2.]])
    """
    if not isinstance(spec, str):
        raise InputError(f"a spec is text such as 'pca:50', not {type(spec).__name__}")
    metric, seed = check_metric(metric), seed_from(random_state)
    steps = [_step(text.strip(), metric, seed) for text in spec.split("+")]
    return steps[0] if len(steps) == 1 else make_pipeline(*steps)


def _step(text: str, metric: str, seed: int) -> Reducer:
    name, colon, argument = (part.strip() for part in text.partition(":"))
    family = FAMILIES.get(name.lower())
    if family is None:
        choices = ", ".join(family.usage for family in FAMILIES.values())
        raise InputError(f"unknown spec {text!r}; choose from {choices}, chained with +")
    if ":" not in family.usage:
        if colon:
            raise InputError(f"{name} takes no size, so {text!r} is no spec; write {family.usage}")
        return family.build(Request("", metric, seed))
    try:
        return family.build(Request(argument, metric, seed))
    except InputError:
        raise
    except ValueError:
        ranges = [rule for word, rule in RANGES.items() if word in family.usage]
        raise InputError(
            f"cannot read the spec {text!r}; write {'; '.join([family.usage, *ranges])}"
        ) from None
