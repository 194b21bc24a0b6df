"""What `tune` found, and its saved form."""

from dataclasses import dataclass
from typing import Any

from niceness.base.display import Reported
from niceness.base.errors import InputError
from niceness.base.output import PathLike, write_text
from niceness.base.serialising.documents import document_json
from niceness.base.serialising.schema import deserialise, serialise
from niceness.base.values import Frozen
from niceness.certifying.candidate import Candidate
from niceness.certifying.certificate import Certificate
from niceness.certifying.saved import with_known_scores


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Frozen, Reported):
    """The result of `niceness.tune`.

    `effort` is the cheapest that its `certificate` covers, and `settings` gives it by the knob's
    name, with any second knob. `frontier` has a `Candidate` for every effort that was tried.
    """

    effort: Any
    settings: dict[str, Any]
    certificate: Certificate
    frontier: tuple[Candidate, ...]
    _instruction: str

    def save(self, path: PathLike) -> None:
        """Write it as JSON, for `niceness.load`."""
        write_text(path, tuning_json(self))


def tuning_json(tuning: Tuning) -> str:
    try:
        return document_json("tuning", serialise(tuning))
    except TypeError:
        raise InputError("to be saved, efforts must be numbers, text, lists or dicts") from None


def read_tuning(document: dict[str, Any]) -> Tuning:
    certificate = with_known_scores(document["certificate"])
    return deserialise(document | {"certificate": certificate}, Tuning)
