"""The table and the plain sentences for a plan and its certificate."""

from collections.abc import Iterator, Sequence

from niceness.base.wording import counted, number
from niceness.certifying.candidate import Candidate
from niceness.report.certificate_summary import LADDER_TERMS, claims, scope, terms_of
from niceness.report.summary import Summary, Table
from niceness.shrinking.plan import Plan

BASELINE_NAMES = ("float32", "95% of variance")
NEXT_STEPS = {
    "native": "Encode with niceness apply PLAN DATA -o codes.npy, and search with plan.search. "
    "To serve queries quickly, run niceness index; for a vector store, shrink with --store.",
    "faiss": "Call plan.to_faiss(plan.encode(vectors)) for the index, or plan.recipe() for a "
    "whole program.",
    "portable": "Encode with niceness apply PLAN DATA -o codes.npy, and search with plan.search. "
    "A store rounds queries and lacks some number types; to use one, shrink with --store.",
}
PLAN_TERMS = {
    "spec": "The codec: a way to turn each vector into few bytes, and to search those.",
    "model": "What the codec learned, which is stored once.",
    "native, faiss, portable": "Our own codec; Faiss'; and a projection with a plain number type.",
    "95% of variance": "The usual rule of thumb for PCA, for comparison.",
}


def plan_summary(plan: Plan) -> Summary:
    certificate, full = plan.certificate, 4 * plan.dimensions
    title, rows = (
        f"{plan.spec}: {counted(plan.bytes_per_vector, 'byte')} per vector",
        certificate.database_rows,
    )
    if not certificate.n_queries:
        line = ["exact", plan.spec, f"{plan.bytes_per_vector:,}", "1"]
        return Summary(
            f"{title}, stored exactly ({plan.metric})",
            Table(["", "spec", "bytes", "recall"], [line]),
            list(claims(certificate)),
            list(certificate.notes),
            "Encode with niceness apply PLAN DATA -o codes.npy, and search with plan.search.",
            terms_of(certificate) | {"spec": PLAN_TERMS["spec"]},
        )
    title += f", {full / plan.bytes_per_vector:.3g} times smaller than float32 ({plan.metric})"
    sizes = (
        f"The codes of {rows:,} rows take {size_text(rows * plan.bytes_per_vector)}, and the model "
        f"{size_text(plan.model_bytes)} more, against {size_text(rows * full)} in float32. "
    )
    notes = [*certificate.notes, *_on_pilot(plan.frontier, rows)]
    in_store = (
        f"For a program that puts it in {plan.store}, call plan.recipe() or niceness recipe PLAN. "
        "The certificate is for a scan of all rows there; certify any index that you add."
    )
    next_step = NEXT_STEPS.get(plan.family, NEXT_STEPS["native"])
    if certificate.rescore:
        next_step = "Call plan.search(plan.encode(vectors), queries, vectors=vectors)."
    return Summary(
        title + scope(certificate),
        frontier_table(plan.frontier, plan.spec, is_budget=certificate["recall"].high < 1),
        [*claims(certificate), sizes.strip()],
        notes,
        in_store if plan.store else next_step,
        terms_of(certificate) | PLAN_TERMS | LADDER_TERMS,
    )


def frontier_table(
    frontier: Sequence[Candidate], chosen: str | None, is_budget: bool = False
) -> Table:
    """The certified codec, the next that failed, other families' best, and the baselines."""
    shown = [("certified", c) for c in frontier if c.stage == "certification" and c.spec == chosen]
    own = {candidate.family for _, candidate in shown}
    last = frontier[-1]
    shown += [("not certified", last)] * bool(shown and not last.passed)
    pilots = {c.spec: c for c in frontier if c.stage == "pilot" and c.family not in own}.values()
    for family in dict.fromkeys(candidate.family for candidate in pilots):
        tried = [candidate for candidate in pilots if candidate.family == family]
        if is_budget:
            shown.append((f"best {family}", max(tried, key=lambda c: c.scores["recall"])))
        elif passed := [candidate for candidate in tried if candidate.passed]:
            shown.append((f"best {family}", min(passed, key=lambda c: c.bytes_per_vector)))
        else:
            shown.append((f"closest {family}", max(tried, key=lambda c: c.scores["recall"])))
    shown += zip(BASELINE_NAMES, (c for c in frontier if c.stage == "baseline"), strict=True)
    lines = [
        [
            role,
            c.spec,
            f"{c.bytes_per_vector:,}",
            size_text(c.model_bytes),
            *map(number, c.scores.values()),
        ]
        for role, c in shown
    ]
    return Table(["", "spec", "bytes", "model", *frontier[0].scores], lines)


def size_text(count: int) -> str:
    if count < 1e5:
        return f"{count / 1e3:.1f} kB"
    return f"{count / 1e6:,.{0 if count >= 1e8 else 2}f} MB"


def _on_pilot(frontier: Sequence[Candidate], n_rows: int) -> Iterator[str]:
    pilot = frontier[0]
    near = f", against the {pilot.database_rows:,} rows nearest to them" * (
        pilot.database_rows < n_rows
    )
    yield (
        f"Only the table's first line is certified. Other families and the baselines were "
        f"measured on a pilot of {pilot.n_queries:,} further queries{near}."
    )
    if fewer := {c.n_queries for c in frontier if c.n_queries < pilot.n_queries}:
        yield (
            f"To save time, Faiss' codecs were first tried at the size to beat, on {min(fewer)} "
            'of those queries. For their own best, shrink with codecs="faiss".'
        )
