"""The summary of how batches mixed, in one embedding or several."""

from collections.abc import Iterator, Sequence

from niceness.base.errors import join_names
from niceness.base.wording import counted
from niceness.checking.batches.fields import BATCH_SCORES, batch_details
from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.report.summary import NextStep, Summary, Table, describe_graph, format_estimate

LISTED_FINDINGS = 3
# The verdict rests on the first three. The others are those of scib-metrics.
MAIN_SCORES = (
    "overall",
    "mixing",
    "conservation",
    "ilisi",
    "clisi",
    "kbet",
    "bras",
    "graph_connectivity",
)


def batch_checks_of(result: BatchCheck | BatchComparison) -> list[BatchCheck]:
    return [result] if isinstance(result, BatchCheck) else list(result.values())


def batch_summary(result: BatchCheck | BatchComparison) -> Summary:
    checks = batch_checks_of(result)
    first, verdict = checks[0], [result.verdict]
    header = ["", *(check.name if len(checks) > 1 else "score" for check in checks)]
    rows = [[n, *(format_estimate(check.scores.get(n)) for check in checks)] for n in first.scores]
    main = [row for row in rows if row[0] in MAIN_SCORES]
    legend = {name: BATCH_SCORES[name] for name in MAIN_SCORES[:3] if name in first.scores}
    legend["the rest"] = "scib-metrics' scores, each from 0 to 1, where higher is better"
    if isinstance(result, BatchComparison):
        verdict.append(f"With {first.name}: {first.verdict}")
        merged = [{n for f in c.findings if f.kind == "merged" for n in f.labels} for c in checks]
        if merged[0] and len(checks) > 1 and all(merged[0] <= labels for labels in merged):
            verdict[-1] += " The merged labels are merged in every embedding."
        if "overall" in first.scores:
            main.insert(0, ["rank", *map(str, result.ranks.values())])
    graphs = [check.graph for check in checks if check.graph]
    source = describe_graph(min(graphs, key=lambda g: g.recall.low)) if graphs else "all pairs"
    # In a comparison the verdict names the labels at fault, and the page has every finding.
    findings = [f.text for f in first.findings[:LISTED_FINDINGS]] if result is first else []
    if findings and (n_more := len(first.findings) - LISTED_FINDINGS) > 0:
        findings[-1] += f" (The page has {counted(n_more, 'more finding')}.)"
    size = f"{counted(first.n_rows, 'row')} in {len(first.batches):,} batches"
    code = "result.findings" if result is first else f"result[{first.name!r}].findings"
    step = NextStep("These name the labels and the rows at fault:", code)
    return Summary(
        f"{size}, {source}, {first.metric}, k = {first.k}",
        verdict,
        Table(header, main),
        legend,
        findings=findings,
        notes=list(dict.fromkeys(note for check in checks for note in check.notes)),
        unmet=[text for check in checks for text in batch_details(check).unmet],
        steps=[step] if first.findings else [],
        details=list(_details(checks, bool(graphs))),
        all_scores=Table(header, rows),
        terms=BATCH_SCORES,
        settings={
            "rows": f"{first.n_rows:,}",
            "batches": f"{len(first.batches):,}",
            "neighbours": source,
            "metric": first.metric,
            "k": first.k,
            "confidence level": first.confidence_level,
        },
    )


def _details(checks: Sequence[BatchCheck], has_graph: bool) -> Iterator[str]:
    for name in checks[0].scores:
        if name not in MAIN_SCORES[:3]:
            yield f"{name}: {BATCH_SCORES[name]}."
    yield "The labels are taken as true. Whatever they do not describe may have been lost unseen."
    if has_graph:
        yield (
            "The rows' values, the tables and graph_connectivity are those of the graph. The other "
            "scores' intervals allow for its errors, which random rows' exact neighbours measure."
        )
    undefined = checks[0].undefined
    for reason in dict.fromkeys(undefined.values()):
        names = join_names(name for name, why in undefined.items() if why == reason)
        yield f"Undefined: {names} ({reason})."
