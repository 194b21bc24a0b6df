"""The grammar of specs: steps such as `pca:50`, chained with `+`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from niceness.base.errors import InputError

# The steps that reducers and portable codecs share. Each other codec family brings its own.
USAGES = {
    "pca": "pca:N, pca:FRACTION",
    "random": "random:N",
    "truncate": "truncate:N",
    "kmeans": "kmeans:N",
    "autoencoder": "autoencoder:N",
    "float16": "float16",
    "float32": "float32",
    "int8": "int8, int8:shared",
    "int4": "int4",
    "binary": "binary",
}


class Step(NamedTuple):
    name: str
    argument: Any = None

    def __str__(self) -> str:
        return self.name if self.argument is None else f"{self.name}:{self.argument}"


def parse_spec(spec: Any, usages: Mapping[str, str] = USAGES) -> list[Step]:
    """Letter case and spaces make no difference, except within a Faiss factory string.

    >>> parse_spec("PCA: 0.9 + int8")
    [Step(name='pca', argument=0.9), Step(name='int8', argument=None)]
    """
    if not isinstance(spec, str):
        raise InputError(f"a spec is text such as 'pca:50', not {type(spec).__name__}")
    # A plus before a digit belongs to a factory string, as in PQ8+16.
    texts = re.split(r"\+(?!\d)", spec.strip().removesuffix("+"))
    return [_step(text.strip(), usages) for text in texts]


def _step(text: str, usages: Mapping[str, str]) -> Step:
    name, _, argument = text.partition(":")
    if (usage := usages.get(name := _squeezed(name))) is None:
        choices = ", ".join(usages.values())
        raise InputError(f"unknown spec {text!r}; choose from {choices}, chained with +")
    forms = [form.partition(":")[2] for form in usage.split(", ")]
    for form in forms:
        with suppress(ValueError):
            return Step(name, _read(form, argument))
    if forms == [""]:
        raise InputError(f"{name} takes no size, so {text!r} is no spec; write {usage}")
    rules = [_RULES[form] for form in forms if form in _RULES]
    raise InputError(f"cannot read the spec {text!r}; write {'; '.join([usage, *rules])}")


_RULES = {
    "N": "N is a whole number from 1",
    "NB": "N is a number of bytes",
    "FRACTION": "FRACTION lies between 0 and 1",
}


def _read(form: str, argument: str) -> Any:
    text = _squeezed(argument)
    if form == "FACTORY" and text:
        return argument.strip()
    if form in ("N", "NB") and (count := int(text.removesuffix(form[1:].lower()))) >= 1:
        return count
    if form == "FRACTION" and 0 < float(text) < 1:
        return float(text)
    if text == form:
        return text or None
    raise ValueError(argument)


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())
