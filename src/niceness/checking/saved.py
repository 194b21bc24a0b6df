"""The JSON document that holds one or several checks. `docs/formats.md` describes it."""

from collections.abc import Mapping
from typing import Any

from niceness.base.serialising.documents import document_json
from niceness.base.serialising.kinds import kind_of
from niceness.base.serialising.schema import serialise
from niceness.base.values import Scores
from niceness.outputs.entries import write_entry


def checks_json(result: Any, with_rows: bool) -> str:
    """Return one check or a comparison, with the verdict and the best scores at the top too."""
    are_several = isinstance(result, Mapping)
    entries = [write_entry(c, with_rows) for c in (result.values() if are_several else [result])]
    contents = {"verdict": result.verdict, "scores": entries[0]["scores"], "checks": entries}
    kind = next(filter(None, map(kind_of, type(result).__mro__)))
    if kind == "checks":
        contents["gaps"] = serialise(result.gaps, Scores)
    if kind == "batch_checks":
        contents["ranks"] = result.ranks
    return document_json(kind, contents)
