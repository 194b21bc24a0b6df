"""The table and the plain sentences for a plan and its certificate."""

from collections.abc import Iterator, Sequence

from niceness.base.wording import counted, number, percent
from niceness.certifying.certificate import Certificate
from niceness.certifying.targets.catalog import TARGETS
from niceness.report.summary import Summary, Table
from niceness.shrinking.frontier import Candidate
from niceness.shrinking.plan import Plan

BASELINE_NAMES = ("float32", "95% of variance")
USES = {
    "native": "Only niceness reads these codes; --codecs portable or faiss suits other stores.",
    "faiss": "plan.to_faiss() gives the trained index.",
    "portable": "plan.stored_values and plan.transform_queries give what a vector store takes.",
}


def plan_summary(plan: Plan) -> Summary:
    certificate, full = plan.certificate, 4 * plan.dimensions
    title = (
        f"{plan.spec}: {counted(plan.bytes_per_vector, 'byte')} per vector, "
        f"{full / plan.bytes_per_vector:.3g} times smaller than float32 ({plan.metric})"
    )
    rows = certificate.database_rows
    sizes = (
        f"The codes of {rows:,} rows take {megabytes(rows * plan.bytes_per_vector)}, and the model "
        f"{megabytes(plan.model_bytes)} more, against {megabytes(rows * full)} in float32. "
    )
    sentences = [*_claims(certificate), sizes + USES[plan.family]]
    notes = [*certificate.notes, *_on_pilot(plan.frontier, rows)]
    return Summary(title, frontier_table(plan.frontier, plan.spec), sentences, notes)


def certificate_summary(certificate: Certificate) -> Summary:
    lines = [[name, *map(number, (s.value, s.low, s.high))] for name, s in certificate.items()]
    table = Table(["", "measured", "low", "high"], lines)
    return Summary("Certificate", table, list(_claims(certificate)), list(certificate.notes))


def frontier_table(frontier: Sequence[Candidate], chosen: str | None) -> Table:
    """The certified codec, the pilot's best of each family, and the baselines."""
    shown = [("certified", c) for c in frontier if c.stage == "certification" and c.spec == chosen]
    pilots = [candidate for candidate in frontier if candidate.stage == "pilot"]
    for family in dict.fromkeys(candidate.family for candidate in pilots):
        tried = [candidate for candidate in pilots if candidate.family == family]
        if passed := [candidate for candidate in tried if candidate.passed]:
            shown.append((f"best {family}", min(passed, key=lambda c: c.bytes_per_vector)))
        else:
            shown.append((f"closest {family}", max(tried, key=lambda c: c.scores["recall"])))
    shown += zip(BASELINE_NAMES, (c for c in frontier if c.stage == "baseline"), strict=True)
    lines = [
        [
            role,
            c.spec,
            f"{c.bytes_per_vector:,}",
            megabytes(c.model_bytes),
            *map(number, c.scores.values()),
        ]
        for role, c in shown
    ]
    return Table(["", "spec", "bytes", "model", *frontier[0].scores], lines)


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.{0 if count >= 1e8 else 2}f} MB"


def _claims(certificate: Certificate) -> Iterator[str]:
    measured = [f"{n.replace('_', ' ')} {number(s.value)}" for n, s in certificate.items()]
    certain = [
        f"{target.claim.format(k=certificate.k)} {_rounded(limit, -target.direction)}"
        for name, target in TARGETS.items()
        if name in certificate and (limit := target.certain(certificate[name])) is not None
    ]
    rescoring = f", once the best {certificate.rescore} are rescored with the full vectors"
    yield (
        f"With {100 * certificate.confidence_level:g}% confidence, "
        f"{' and '.join(certain) or 'nothing is certain'}{rescoring * bool(certificate.rescore)}. "
        f"This covers full-precision queries like {certificate.covers}, against this database of "
        f"{counted(certificate.database_rows, 'row')}; certify again when either changes."
    )
    yield (
        f"Measured on {certificate.n_queries:,} queries: {', '.join(measured)}. The worst 5% of "
        f"them found {percent(certificate.worst_recall)} of their neighbours."
    )


def _rounded(limit: float, direction: int) -> str:
    """Never towards a stronger claim."""
    short = round(limit, 6)
    return f"{short + direction * 1e-6 * (direction * (limit - short) > 0):g}"


def _on_pilot(frontier: Sequence[Candidate], n_rows: int) -> Iterator[str]:
    pilot = frontier[0]
    near = f", against the {pilot.database_rows:,} rows nearest to them" * (
        pilot.database_rows < n_rows
    )
    yield (
        f"Only the table's first line is certified. The others come from {pilot.n_queries:,} "
        f"further queries{near}."
    )
