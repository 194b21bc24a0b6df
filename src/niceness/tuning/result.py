"""What `tune` found, and its saved form."""

from dataclasses import dataclass
from typing import Any

from niceness.base.display import Reported
from niceness.base.errors import InputError
from niceness.base.output import PathLike, write_text
from niceness.base.strict_json import attributes
from niceness.base.values import Frozen
from niceness.certifying.candidate import Candidate, read_frontier, write_frontier
from niceness.certifying.certificate import Certificate, read_certificate
from niceness.certifying.saved import certificate_json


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
        return certificate_json(
            tuning.certificate,
            kind="tuning",
            **attributes(tuning, ("effort", "settings")),
            frontier=write_frontier(tuning.frontier),
            instruction=tuning._instruction,
        )
    except TypeError:
        raise InputError("to be saved, efforts must be numbers, text, lists or dicts") from None


def read_tuning(document: dict[str, Any]) -> Tuning:
    return Tuning(
        document["effort"],
        document["settings"],
        read_certificate(document["certificate"]),
        read_frontier(document["frontier"]),
        document["instruction"],
    )
