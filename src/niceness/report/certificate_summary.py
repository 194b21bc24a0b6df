"""The summaries of a certificate and a tuning, and the sentences that plans and indexes share."""

import re
from collections.abc import Iterator, Sequence

from niceness.base.wording import counted, number, percent, settings_text
from niceness.certifying.candidate import Candidate
from niceness.certifying.certificate import Certificate
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.workload import (
    ANY_QUERY,
    COLLECTION,
    GIVEN_QUERIES,
    GRAPH_ROWS,
    MARKED_ROWS,
    OWN_ROWS,
    STORED_ROWS,
)
from niceness.report.summary import NextStep, Summary, Table, format_size, two_digits
from niceness.tuning.result import Tuning

MEANINGS = {
    "recall": "share of a query's {k} true nearest neighbours that the search finds",
    "accuracy_loss": "k-NN accuracy lost against an exact search; negative is a gain",
    "ndcg_loss": "nDCG (a relevance score from 0 to 1) lost against an exact search",
}
QUERY_KINDS = {
    GIVEN_QUERIES: "queries like those given",
    MARKED_ROWS: "queries like the rows marked as queries",
    STORED_ROWS: "queries that are stored rows",
}
SELECTION_TERMS = {
    "tuning queries": "A fifth of the queries or fewer, which choose what to test.",
    "test queries": "The other queries, which take no part in that choice and so can certify it.",
    "certified": "The confidence bound on the mean, and not just the mean, meets the target.",
}


def certificate_summary(certificate: Certificate) -> Summary:
    scores = dict(certificate)
    if (poor := certificate.poor_share) and poor.high < 1:
        scores["share of queries with recall under 0.5"] = poor
    rows = [[name, *map(number, (s.value, s.low, s.high))] for name, s in scores.items()]
    search, recall = _sentence_case(certificate.search or "the search"), certificate["recall"]
    metric = f" ({certificate.metric})" if certificate.metric else ""
    judged = [requirement_verdict(certificate)] if certificate.targets else []
    is_met = not judged or certificate.verdict() == "met"
    step = NextStep("Hold it to a target:", "certificate.verdict(recall=0.95)")
    return Summary(
        f"{search}: recall@{certificate.k} is {number(recall.value)}{metric}{scope(certificate)}",
        verdict=[*(judged if is_met else []), claim(certificate)],
        table=Table(["", "measured", "low", "high"], rows),
        legend=legend_of(certificate)
        | {"low, high": "confidence bounds on the mean of such queries"},
        findings=list(worst_query_sentences(certificate)),
        notes=list(certificate.notes),
        unmet=[] if is_met else judged,
        steps=[] if judged else [step],
        details=list(certificate.context),
        settings=settings_of(certificate),
    )


def requirement_verdict(certificate: Certificate) -> str:
    """Say whether the certificate meets its `targets`, and what to do if that is undecided."""
    limits, verdict = certificate.targets or {}, certificate.verdict()
    tests = (f"{n}{'>=' if TARGETS[n].direction > 0 else '<='}{v:g}" for n, v in limits.items())
    text = f"The requirement {' and '.join(tests)} is {verdict}"
    if verdict != "undecided":
        return f"{text}."
    text += ": the limit lies between the confidence bounds."
    if (needed := certificate.queries_needed()) is None:
        return f"{text} The measured value is too near it for any number of queries to decide."
    return (
        f"{text} A fresh run would need about {needed:,} queries; adding to these would void the "
        "bounds."
    )


def tuning_summary(tuning: Tuning) -> Summary:
    certificate = tuning.certificate
    return Summary(
        f"{_sentence_case(certificate.search or '')} is the cheapest setting certified"
        + (f" ({certificate.metric})" if certificate.metric else "")
        + scope(certificate),
        verdict=[claim(certificate), *why_not_cheaper(tuning.frontier, certificate)],
        table=settings_table(tuning.frontier),
        legend=legend_of(certificate),
        notes=list(certificate.notes),
        steps=_steps_in(tuning.instruction),
        details=[*worst_query_sentences(certificate), *certificate.context],
        terms=SELECTION_TERMS,
        settings=settings_of(certificate),
    )


def _steps_in(instruction: str) -> list[NextStep]:
    """Split an instruction at its backticks, so that each piece of code gets its own line."""
    *pieces, rest = f"To use it, {instruction}".split("`")
    pairs = zip(pieces[::2], pieces[1::2], strict=False)
    steps = [NextStep(text.strip(", "), code) for text, code in pairs]
    closing = f"{rest.strip(', ')}. " if rest else ""
    if re.search(r"[(\[]allowed\b", instruction):
        closing += "In that code, allowed must be an array of ids, and not a mask. "
    return [*steps, NextStep(f"{closing}Tune again when the rows or the queries change.")]


def chosen_of(frontier: Sequence[Candidate]) -> Candidate | None:
    passed = (c for c in reversed(frontier) if c.passed and c.stage == "certification")
    return next(passed, None)


def milliseconds(tried: Candidate) -> str:
    return two_digits(1000 * (tried.seconds_per_query or 0))


def settings_table(frontier: Sequence[Candidate], role_of_chosen: str = "chosen") -> Table:
    """Return the costliest setting that was tested, the chosen one, and any that failed."""
    tested, chosen = [c for c in frontier if c.stage == "certification"], chosen_of(frontier)
    rows = []
    for tried in tested:
        if tried is tested[0] or tried is chosen or tried is tested[-1]:
            role = "costlier" if tried.passed else "not certified"
            cells = [settings_text(tried.settings or {}), *map(number, tried.scores.values())]
            rows.append([role_of_chosen if tried is chosen else role, *cells, milliseconds(tried)])
    return Table(["", "setting", *tested[0].scores, "ms a query"], rows)


def why_not_cheaper(frontier: Sequence[Candidate], certificate: Certificate) -> Iterator[str]:
    """Explain a setting that failed its test although its measured means meet the targets."""
    limits = {n: TARGETS[n].certified_limit(score) for n, score in certificate.items()}
    targets = {name: limit for name, limit in limits.items() if limit is not None}
    for failed in [c for c in frontier if c.stage == "certification" and not c.passed][-1:]:
        scores = {name: failed.scores[name] for name in targets if name in failed.scores}
        if scores and all(TARGETS[n].direction * (v - targets[n]) >= 0 for n, v in scores.items()):
            measured = " and ".join(f"{name} {number(value)}" for name, value in scores.items())
            yield (
                f"The cheaper {failed.spec or settings_text(failed.settings or {})} measured "
                f"{measured}, but is not certified: on {failed.n_queries:,} queries, that is too "
                "close to the target to rule out luck."
            )


def rescoring_size(n_bytes: int) -> str:
    """Return the sentence on the size of the codes together with the full vectors."""
    total = format_size(n_bytes)
    return f"Rescoring reads those full vectors too, which may stay on disk: {total} in all."


def legend_of(certificate: Certificate) -> dict[str, str]:
    return {name: MEANINGS[name].format(k=certificate.k) for name in certificate}


def settings_of(certificate: Certificate) -> dict[str, object]:
    settings = {
        "rows": f"{certificate.database_rows:,}",
        "queries": certificate.n_queries and f"{certificate.n_queries:,}, {certificate.covers}",
        "metric": certificate.metric,
        "k": certificate.k,
        "filter": certificate.filter,
        "rescore": certificate.rescore,
        "confidence level": certificate.confidence_level,
        **{f"target {name}": limit for name, limit in (certificate.targets or {}).items()},
        **(certificate.settings or {}),
    }
    return {name: value for name, value in settings.items() if value}


def scope(certificate: Certificate) -> str:
    """Return the end of a title, which says so if no real query was seen."""
    if certificate.covers == STORED_ROWS:
        return ", for queries that are stored rows, and not for new vectors"
    return f", for queries like {OWN_ROWS}" if certificate.covers == OWN_ROWS else ""


def claim(certificate: Certificate) -> str:
    """Return what the certificate guarantees, and for which queries and rows."""
    if certificate.covers == ANY_QUERY:
        return "The search is exact: it finds the true nearest rows of any query."
    if certificate.covers == GRAPH_ROWS:
        return _graph_claim(certificate)
    bounds = [
        f"{target.claim.format(k=certificate.k)} {_rounded(limit, -target.direction)}"
        for name, target in TARGETS.items()
        if name in certificate and (limit := target.certified_limit(certificate[name])) is not None
    ]
    text = f"{' and '.join(bounds)} on average" if bounds else "nothing is certain"
    if certificate.rescore:
        text += f", once the best {certificate.rescore} are rescored with the full vectors"
    queries = QUERY_KINDS.get(certificate.covers, f"queries like {certificate.covers}")
    rows = counted(certificate.database_rows, "row")
    database = f"this database of {rows}"
    if certificate.filter:
        database = f"the {rows} that the filter ({certificate.filter}) leaves"
    remedy = "Certify again when the queries or the rows change."
    if certificate.covers in (OWN_ROWS, STORED_ROWS):
        remedy = "Real queries may do worse; pass some as queries (--queries) to cover them."
    if certificate.search == COLLECTION and certificate.targets and certificate["recall"].high == 1:
        remedy = "The collection tests itself again as its rows change."
        if certificate.covers == OWN_ROWS:
            remedy = "Real queries may do worse; to cover them, call its optimize(queries=...)."
    return (
        f"With {100 * certificate.confidence_level:g}% confidence, {text}, for {queries}. This "
        f"holds against {database}. {remedy}"
    )


def _graph_claim(certificate: Certificate) -> str:
    neighbours = f"{certificate.k:,} true nearest neighbours"
    if certificate.k == 1:
        neighbours = "true nearest neighbour"
    ties = "A row that is as near as a true neighbour counts as one."
    if not certificate.n_queries:
        return f"The search was exact, so every row lists its {neighbours}. {ties}"
    least = _rounded(certificate["recall"].low, -1)
    return (
        f"With {100 * certificate.confidence_level:g}% confidence, the mean recall over all "
        f"{certificate.database_rows:,} rows is at least {least}. A row's recall is the share of "
        f"its {neighbours} that it lists, and single rows may have less. {ties}"
    )


def worst_queries(certificate: Certificate) -> list[tuple[str, float]]:
    worst = certificate.worst_queries or {}
    noun = "row" if certificate.covers in (OWN_ROWS, STORED_ROWS) else "query"
    names = certificate.worst_query_names or [f"{noun} {at}" for at in worst]
    return list(zip(names, worst.values(), strict=True))


def worst_query_sentences(certificate: Certificate) -> Iterator[str]:
    if certificate.n_queries and certificate.worst_recall < 1:
        noun = "sampled rows" if certificate.covers == GRAPH_ROWS else "queries"
        text = (
            f"The worst 5% of the {certificate.n_queries:,} {noun} found "
            f"{percent(certificate.worst_recall)} of their neighbours, on average."
        )
        worst = [f"{name} ({recall:.2g})" for name, recall in worst_queries(certificate)[:3]]
        yield f"{text} The lowest recalls are those of {', '.join(worst)}." if worst else text


def _sentence_case(name: str) -> str:
    """Capitalise a leading "the". Other projects' names keep their own letters."""
    return re.sub("^the ", "The ", name)


def _rounded(limit: float, direction: int) -> str:
    """Round a bound to a few decimals in `direction`, so never towards a stronger claim."""
    is_short = abs(limit * 1e6 - round(limit * 1e6)) <= 1e-6
    rounded = round(limit, 6 if is_short else 4)
    if direction * (limit - rounded) > 1e-12:
        rounded += direction * 1e-4
    return f"{rounded:g}"
