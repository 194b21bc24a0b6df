"""The grammar of specs: steps such as `pca:50`, chained with `+`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from niceness.base.errors import InputError

# The forms that each reducer's step may take. Portable codecs use these too, and every other codec
# family adds its own. A form in capitals stands for a value; see `_parse_argument`.
USAGES = {
    "pca": "pca:N, pca:FRACTION, pca:auto",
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
    argument: Any = None  # an int, a float or text, as the step's form says

    def __str__(self) -> str:
        return self.name if self.argument is None else f"{self.name}:{self.argument}"


def parse_spec(spec: str, usages: Mapping[str, str] = USAGES) -> list[Step]:
    """Return the steps of a spec. Case and spaces matter only within a Faiss factory string.

    >>> parse_spec("PCA: 0.9 + int8")
    [Step(name='pca', argument=0.9), Step(name='int8', argument=None)]
    """
    if not isinstance(spec, str):
        raise InputError(f"a spec is text such as 'pca:50', not {type(spec).__name__}")
    # A plus before a digit belongs to a factory string, as in PQ8+16.
    texts = re.split(r"\+(?!\d)", spec.strip().removesuffix("+"))
    return [_parse_step(text.strip(), usages) for text in texts]


def _parse_step(text: str, usages: Mapping[str, str]) -> Step:
    name, _, argument = text.partition(":")
    if (usage := usages.get(name := _canonical(name))) is None:
        choices = ", ".join(usages.values())
        raise InputError(f"unknown spec {text!r}; choose from {choices}, chained with +")
    forms = [form.partition(":")[2] for form in usage.split(", ")]
    for form in forms:
        with suppress(ValueError):
            return Step(name, _parse_argument(form, argument))
    if forms == [""]:
        raise InputError(f"{name} takes no size, so {text!r} is not valid; write {usage}")
    rules = [_RULES[form] for form in forms if form in _RULES]
    raise InputError(f"cannot read the spec {text!r}; write {'; '.join([usage, *rules])}")


_RULES = {
    "N": "N is a whole number from 1",
    "NB": "N is a number of bytes",
    "FRACTION": "FRACTION lies between 0 and 1",
}


def _parse_argument(form: str, argument: str) -> float | str | None:
    """Return the argument's value, or raise `ValueError` if it does not have that form."""
    text = _canonical(argument)
    if form == "FACTORY" and text:
        return argument.strip()
    if form in ("N", "NB") and (count := int(text.removesuffix(form[1:].lower()))) >= 1:
        return count
    if form == "FRACTION" and 0 < float(text) < 1:
        return float(text)
    if text == form:
        return text or None
    raise ValueError(argument)


def _canonical(text: str) -> str:
    return "".join(text.lower().split())
