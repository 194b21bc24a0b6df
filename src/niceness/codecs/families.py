"""From a spec to its codec. A new family needs a module and a line in `FAMILIES`."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.codecs.base import Codec, Line
from niceness.codecs.training import Training

# Each module has `lines(training)`, `fit(training, spec)` and its codec's class.
FAMILIES = {
    "native": ("native_fit", "NativeCodec"),
    "faiss": ("faiss_index", "FaissCodec"),
    "portable": ("portable", "PortableCodec"),
}
REMEMBERED = 12


def family_of(spec: str) -> str:
    prefix = spec.partition(":")[0].strip().lower()
    return prefix if prefix in FAMILIES else "portable"


def fit_codec(spec: str, training: Training) -> Codec:
    """The last few are remembered: some take minutes to train, and others are large."""
    recent: dict[str, Any] = training.recent_codecs
    recent[spec] = recent.pop(spec, None) or _module(family_of(spec)).fit(training, spec)
    if len(recent) > REMEMBERED:
        del recent[next(iter(recent))]
    return recent[spec]


def restore_codec(spec: str, metric: str, width: int, arrays: dict[str, np.ndarray]) -> Codec:
    family = family_of(spec)
    return getattr(_module(family), FAMILIES[family][1])(spec, metric, width, arrays)


def lines_of(codecs: Any, training: Training) -> list[Line]:
    """What `shrink`'s `codecs` argument stands for."""
    names = [codecs] if isinstance(codecs, str) else codecs
    if not (isinstance(names, Sequence) and names and all(isinstance(n, str) for n in names)):
        raise InputError(f"codecs must be a name, a spec or a list of them, not {codecs!r}")
    lines = []
    for name in names:
        word = name.strip().lower()
        if word == "pq":
            lines += _module("faiss").pq_lines(training)
        elif word == "all" or word in FAMILIES:
            for family in FAMILIES if word == "all" else [word]:
                lines += _module(family).lines(training)
        else:
            codec = fit_codec(name, training)
            lines.append(Line(codec.family, {codec.bytes_per_vector: name}))
    return lines


def _module(family: str) -> Any:
    return import_module(f"niceness.codecs.{FAMILIES[family][0]}")
