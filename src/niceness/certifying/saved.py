"""A certificate as a part of a JSON document."""

from typing import Any

from niceness.base.strict_json import attributes, entries, read_scores, write_scores
from niceness.certifying.certificate import Certificate
from niceness.certifying.targets.catalog import TARGETS

_TERM_KEYS = (
    "confidence_level", "n_queries", "database_rows", "k", "rescore", "covers", "worst_recall",
)  # fmt: skip


def write_certificate(certificate: Certificate) -> dict[str, Any]:
    return write_scores(certificate) | attributes(certificate, (*_TERM_KEYS, "notes"))


def read_certificate(entry: dict[str, Any]) -> Certificate:
    scores = read_scores({name: entry[name] for name in TARGETS if name in entry})
    return Certificate(scores, **entries(entry, _TERM_KEYS), notes=tuple(entry["notes"]))
