"""What `check` found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from niceness.auditing.frames import row_frame
from niceness.auditing.result_parts import Finding
from niceness.base.display import Reported
from niceness.base.output import PathLike, write_text
from niceness.base.values import Curve, Estimate, Frozen
from niceness.checking.findings import verdict_on
from niceness.checking.ranking import paired_gaps, ranking_verdict
from niceness.checking.saved import checks_json, read_check


@dataclass(frozen=True, eq=False, repr=False)
class Check(Frozen, Reported):
    """The result of `niceness.check`. `docs/check.md` defines its scores and columns.

    `findings` are in the order to fix them. `rows` and `by_label` are dicts of columns.
    `twin_threshold` is the distance, or under cosine the similarity, that makes near twins.
    `undefined` gives the reason for a score that `scores` lacks although its inputs were given.
    """

    name: str
    source: str | None
    n_rows: int
    metric: str
    k: int
    confidence_level: float
    twin_threshold: float
    scores: dict[str, Estimate]
    undefined: dict[str, str]
    findings: tuple[Finding, ...]
    rows: dict[str, np.ndarray]
    by_label: dict[str, np.ndarray]
    pl_conditional: Curve | None
    pl_unary: Curve | None
    notes: tuple[str, ...]
    _index: np.ndarray | None = None
    _index_names: tuple[Any, ...] = (None,)
    _unmet: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """Whether the labels can be learnt, and whether a test score can be believed."""
        return verdict_on(self)

    def to_frame(self) -> Any:
        """`rows` as a pandas DataFrame, with the input's index if it had one."""
        return row_frame(self)

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, checks_json(self, with_rows=True))


class CheckComparison(Mapping[str, Check], Reported):
    """The checks of several embeddings of the same rows, by name, least `nn_error` first."""

    def __init__(self, checks: list[Check]) -> None:
        self._checks = {c.name: c for c in sorted(checks, key=lambda c: c.scores["nn_error"].value)}

    def __getitem__(self, name: str) -> Check:
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    @property
    def gaps(self) -> dict[str, Estimate]:
        """Each one's `nn_error` less the first's, with paired intervals that hold together.

        They are for the population behind the rows, and approximate, as rows that are each other's
        neighbours are not quite independent.
        """
        return paired_gaps(list(self.values()))

    @property
    def verdict(self) -> str:
        """Which embedding suits the labels."""
        return ranking_verdict(list(self.values()))

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, checks_json(self, with_rows=True))


def read_checks(document: dict[str, Any]) -> Check | CheckComparison:
    checks = [Check(**read_check(entry)) for entry in document["checks"]]
    return checks[0] if document["kind"] == "check" else CheckComparison(checks)
