"""What is known of a search."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from niceness.base.display import Displayed
from niceness.base.errors import warn
from niceness.base.values import Estimate, Frozen
from niceness.certifying.doubts import doubts_about
from niceness.certifying.grader import Outcomes
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.truth import Truth

WORST_SHARE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Frozen, Displayed, Mapping[str, Estimate]):
    """Maps `recall` and, with labels, `accuracy_loss` to one-sided estimates.

    With `confidence_level`, the mean recall of queries like those it `covers` is at least `low`,
    and the loss at most `high`, against this database. `worst_recall` is the measured mean of the
    worst 5% of the queries, and is not certified.
    """

    _scores: dict[str, Estimate]
    confidence_level: float
    n_queries: int
    database_rows: int
    k: int
    rescore: int | None
    covers: str
    worst_recall: float
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Estimate:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)


def certificate_of(
    truth: Truth,
    outcomes: Outcomes,
    limits: dict[str, float],
    confidence_level: float,
    rescore: int | None = None,
) -> Certificate:
    """Its notes are also raised as warnings."""
    recalls = outcomes["recall"]
    certificate = Certificate(
        {
            name: TARGETS[name].estimate(values, limits.get(name))
            for name, values in outcomes.items()
        },
        confidence_level,
        len(recalls),
        truth.workload.database.shape[0],
        truth.k,
        rescore,
        truth.workload.covers,
        float(np.sort(recalls)[: math.ceil(WORST_SHARE * len(recalls))].mean()),
        (*truth.workload.notes, *doubts_about(truth)),
    )
    for note in certificate.notes:
        warn(note)
    return certificate
