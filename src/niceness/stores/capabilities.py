"""Which codecs each store can hold and search, and the program that puts a plan there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from niceness.base.errors import InputError, join_names
from niceness.codecs.base import Codec, CodecSeries
from niceness.codecs.families import codec_series, fit_codec, parse_steps
from niceness.codecs.portable_fit import projections_and_precision
from niceness.codecs.training import TrainingSet


class Capabilities(NamedTuple):
    """The codec family that a store can hold, and the most dimensions of each number type."""

    family: str
    max_dimensions: dict[str, int]  # empty if it holds any codec of the family


CAPABILITIES = {
    "pgvector": Capabilities("portable", {"binary": 64_000, "float16": 4000, "float32": 2000}),
    "lancedb": Capabilities("portable", dict.fromkeys(("binary", "float16", "float32"), 2**16)),
    "qdrant": Capabilities("portable", dict.fromkeys(("int8:shared", "float16", "float32"), 2**16)),
    "faiss": Capabilities("faiss", {}),
}


def codec_series_for_store(
    store: str, codecs: str | Sequence[str], training: TrainingSet
) -> list[CodecSeries]:
    """Return the series that `codecs` names, less the specs that the store cannot hold."""
    family, max_dimensions = CAPABILITIES[store]
    is_all = isinstance(codecs, str) and codecs.strip().lower() == "all"
    held = []
    for series in codec_series(family if is_all else codecs, training):
        if series.family == family:
            specs = {n: spec for n, spec in series.specs.items() if _holds(store, spec, training)}
            held.append(CodecSeries(family, specs))
    if not any(series.specs for series in held):
        kinds = join_names(max_dimensions) or "its own codecs"
        raise InputError(
            f"{store} cannot hold {codecs!r} under {training.metric}; it holds {kinds}"
        )
    return [series for series in held if series.specs]


def _holds(store: str, spec: str, training: TrainingSet) -> bool:
    if not (max_dimensions := CAPABILITIES[store].max_dimensions):
        return True
    projections, precision = projections_and_precision(parse_steps(spec))
    if precision == "int8:shared" and training.metric == "dot":
        return False  # shifting signed bytes to unsigned ones keeps distances, but not products
    width = projections[-1].argument if projections else training.width
    if width == "auto":
        return _holds(store, fit_codec(spec, training).spec, training)
    return width <= max_dimensions.get(precision, 0)


def recipe_for(plan: Any, codec: Codec, store: str, path: str) -> str:
    """Return the program that loads the plan's codes into the store, from its template."""
    pages = Environment(
        loader=PackageLoader("niceness.stores", "recipes"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return pages.get_template(f"{store}.py.jinja").render(
        plan=plan,
        path=repr(path),
        k=plan.certificate.k,
        rescore=plan.certificate.rescore,
        precision=getattr(codec, "precision", None),
        ranking=getattr(codec, "ranking", plan.metric),
        width=len(getattr(codec, "zero", ())),
    )
