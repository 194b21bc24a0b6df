"""The document of a certificate."""

from typing import Any

from niceness.base.serialising.documents import document_json
from niceness.base.serialising.schema import serialise
from niceness.certifying.targets.catalog import TARGETS


def certificate_json(certificate: Any, **more: Any) -> str:
    return document_json("certificate", {"certificate": serialise(certificate), **more})


def with_known_scores(entry: dict[str, Any]) -> dict[str, Any]:
    """Return a certificate's entry with the `scores` of this release's targets, in their order."""
    scores = entry.get("scores", entry)  # the first plans have them beside the other keys only
    return entry | {"scores": {name: scores[name] for name in TARGETS if name in scores}}
