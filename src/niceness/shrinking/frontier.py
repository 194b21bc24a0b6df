"""The codecs that were tried, and the refusal when none would do."""

from dataclasses import dataclass

from niceness.base.values import Frozen
from niceness.base.wording import counted
from niceness.certifying.goal import Goal, wanted_and_found


@dataclass(frozen=True, eq=False)
class Candidate(Frozen):
    """One codec's mean `scores` at a `stage`: "baseline", "pilot" or "certification".

    Only at the last does `passed` mean certified; at the pilot it is a forecast. The scores
    are measurements, with no interval.
    """

    family: str
    spec: str
    bytes_per_vector: int
    model_bytes: int
    scores: dict[str, float]
    stage: str
    n_queries: int
    database_rows: int
    passed: bool


def shortfall(goal: Goal, closest: Candidate) -> str:
    wanted, found = wanted_and_found(goal, closest.scores)
    return (
        f"no codec could be certified for {wanted}. The closest, {closest.spec} at "
        f"{counted(closest.bytes_per_vector, 'byte')}, measured {found} on "
        f"{closest.n_queries:,} queries. Relax the target, add queries, rescore, or try "
        "other codecs"
    )
