"""What an audit found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from niceness.data.errors import InputError, listing
from niceness.data.output import PathLike
from niceness.results.display import Displayed
from niceness.results.values import Curve, Estimate, Frozen


@dataclass(frozen=True, eq=False)
class SpaceAudit(Frozen):
    """One side of an audit. Its scores and curves need labels, and its curves a distance."""

    metric: str
    dimensions: int
    bytes_per_vector: int
    scores: dict[str, Estimate]
    pl_conditional: Curve | None
    pl_unary: Curve | None


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Frozen, Displayed):
    """The result of `niceness.audit`.

    `undefined` gives the reason for each score that `scores` lacks, `rows` has an array per
    measure with an entry per row, and `notes` holds advice on this particular input.
    """

    name: str
    n_rows: int
    k: int
    scale: float
    standardized: bool
    scores: dict[str, Estimate]
    undefined: dict[str, str]
    original: SpaceAudit
    reduced: SpaceAudit | None
    transfer_bound: Curve | None
    rows: dict[str, np.ndarray]
    notes: tuple[str, ...]
    _shrunk: dict[float, Curve]
    _stretched: dict[float, Curve]

    @property
    def factors(self) -> tuple[float, ...]:
        return tuple(self._shrunk)

    def shrunk(self, factor: float = 2) -> Curve:
        """The thesis' f1: the share of all pairs that shrank by `factor` and now lie this close."""
        return at_factor(self._shrunk, factor, self.undefined.get("shrunk"))

    def stretched(self, factor: float = 2) -> Curve:
        """The thesis' f2: the share of all pairs that lay this close and grew by `factor`."""
        return at_factor(self._stretched, factor, self.undefined.get("stretched"))

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        from niceness.results.audit_json import save_audits

        save_audits([self], path)


def at_factor(curves: Mapping[float, Curve], factor: float, reason: str | None) -> Curve:
    if not curves:
        raise InputError(f"no distances were compared: {reason or 'there was no reduction'}")
    if factor not in curves:
        measured = listing(f"{known:g}" for known in curves)
        raise InputError(
            f"factor {factor!r} was not measured; add it to factors, or use {measured}"
        )
    return curves[factor]


class Comparison(Mapping[str, Audit], Displayed):
    """The result of `niceness.compare`: each reduction's name leads to its audit."""

    def __init__(self, audits: list[Audit]) -> None:
        self._audits = {audit.name: audit for audit in audits}

    def __getitem__(self, name: str) -> Audit:
        return self._audits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._audits)

    def __len__(self) -> int:
        return len(self._audits)

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        from niceness.results.audit_json import save_audits

        save_audits(list(self.values()), path, as_comparison=True)
