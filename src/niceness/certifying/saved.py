"""A certificate as JSON, alone or as a part of a document."""

from typing import Any

from niceness.base.checksums import with_checksum
from niceness.base.strict_json import attributes, dumps, entries, read_scores, write_scores
from niceness.certifying.targets.catalog import TARGETS

FORMAT = 1

_TERM_KEYS = (
    "confidence_level", "n_queries", "database_rows", "k", "rescore", "covers", "worst_recall",
)  # fmt: skip
_LATER_KEYS = ("search", "metric", "filter")


def certificate_json(certificate: Any, **more: Any) -> str:
    document = {
        "format": FORMAT,
        "kind": "certificate",
        "certificate": write_certificate(certificate),
    }
    return dumps(with_checksum(document | more))


def write_certificate(certificate: Any) -> dict[str, Any]:
    poor, worst = certificate.poor_share, certificate.worst_queries
    return {
        "scores": write_scores(certificate),
        **attributes(certificate, (*_TERM_KEYS, *_LATER_KEYS, "notes")),
        **({} if certificate.settings is None else {"settings": certificate.settings}),
        "poor_share": poor and write_scores({"": poor})[""],
        "worst_queries": None if worst is None else list(worst.items()),
        "context": certificate._context,
        "deviations": certificate._deviations and list(certificate._deviations.items()),
        "recall_counts": certificate._recall_counts,
    }


def certificate_arguments(entry: dict[str, Any]) -> dict[str, Any]:
    scores = entry.get("scores", entry)  # a plan's stand beside the other keys
    poor, worst, deviations = map(entry.get, ("poor_share", "worst_queries", "deviations"))
    return entries(entry, _TERM_KEYS) | {
        "_scores": read_scores({name: scores[name] for name in TARGETS if name in scores}),
        "notes": tuple(entry["notes"]),
        **{key: entry.get(key) for key in (*_LATER_KEYS, "settings")},
        "poor_share": poor and read_scores({"": poor})[""],
        "worst_queries": None if worst is None else dict(worst),
        "_context": tuple(entry.get("context", ())),
        "_deviations": deviations and dict(deviations),
        "_recall_counts": tuple(entry.get("recall_counts", ())),
    }
