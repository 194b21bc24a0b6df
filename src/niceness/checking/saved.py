"""The document of checks. `docs/formats.md` describes it."""

from collections.abc import Mapping
from typing import Any

from niceness.auditing.saved import write_entry
from niceness.base.serialising.documents import document_json
from niceness.base.serialising.schema import serialise
from niceness.base.values import Scores


def checks_json(result: Any, with_rows: bool) -> str:
    """The first check's scores and verdict stand at the top too, where a script will look."""
    are_several = isinstance(result, Mapping)
    entries = [write_entry(c, with_rows) for c in (result.values() if are_several else [result])]
    contents = {"verdict": result.verdict, "scores": entries[0]["scores"], "checks": entries}
    if are_several:
        contents["gaps"] = serialise(result.gaps, Scores)
    return document_json("checks" if are_several else "check", contents)
