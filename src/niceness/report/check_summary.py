"""The summary of one check, or of several embeddings of the same rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import counted, join_words, number, percent
from niceness.checking.catalog import CHECK_SCORES
from niceness.checking.fields import check_details
from niceness.checking.result import Check, CheckComparison
from niceness.report.summary import NextStep, Summary, Table, describe_graph, format_estimate

LISTED_PARTS = 5
# The verdict rests on these. Any other score is shown by default only if a finding is about it.
MAIN_SCORES = ("nn_error", "nn_error_ungrouped", "r2", "test_accuracy", "leaked")
SCORES_OF_FINDINGS = {
    "wrong_labels": "label_issues",
    "leaked": "test_accuracy_unleaked",
    "twins": "near_twins",
    "conflicting_twins": "conflicting_twins",
    "outliers": "outliers",
    "shift": "shift",
}


def check_summary(result: Check | CheckComparison) -> Summary:
    checks = [result] if isinstance(result, Check) else list(result.values())
    first, verdict = checks[0], [result.verdict]
    header = ["", *(check.name if len(checks) > 1 else "score" for check in checks)]
    rows = [
        [name, *(format_estimate(check.scores.get(name)) for check in checks)]
        for name in CHECK_SCORES
        if any(name in check.scores for check in checks)
    ]
    wanted = {*MAIN_SCORES, *(SCORES_OF_FINDINGS.get(finding.kind) for finding in first.findings)}
    main = [row for row in rows if row[0] in wanted] or rows
    if isinstance(result, CheckComparison):
        main.insert(1, ["  worse than the best by", *map(format_estimate, result.gaps.values())])
        verdict.append(f"With {first.name}: {first.verdict}")
    graphs = [check.graph for check in checks if check.graph]
    source = describe_graph(min(graphs, key=lambda g: g.recall.low)) if graphs else "all pairs"
    title = f"{counted(first.n_rows, 'row')}, {source}, {first.metric}, k = {first.k}"
    step = NextStep(
        "Work through the findings in order, and check again. This table marks their rows:",
        "result.to_frame()",
    )
    steps = [step] if first.findings and first.rows else []
    if isinstance(result, Check) and not np.all(result.rows.get("keep", True)):
        text = "This mask leaves out the duplicates, and so any leaks:"
        steps.append(NextStep(text, 'result.rows["keep"]'))
    return Summary(
        f"{title}, standardized" if first.standardized else title,
        verdict,
        Table(header, main),
        {name: CHECK_SCORES[name] for name, *_ in main if name in CHECK_SCORES},
        findings=[finding.text for finding in first.findings] + list(_on_unmarked_labels(first)),
        notes=list(dict.fromkeys(note for check in checks for note in check.notes))
        + list(_on_missed_rows(first)),
        unmet=[text for check in checks for text in check_details(check).unmet],
        steps=steps,
        details=list(_details(checks)),
        all_scores=Table(header, rows),
        terms=CHECK_SCORES,
        settings={
            "rows": f"{first.n_rows:,}",
            "neighbours": source,
            "metric": first.metric,
            "k": first.k,
            "standardized": first.standardized,
            "confidence level": first.confidence_level,
        },
    )


def _on_missed_rows(check: Check) -> Iterator[str]:
    if not check.graph:
        return
    near, leaked = check.scores["near_twins"], check.scores.get("leaked")
    missed = f"up to {percent(near.high - near.value)} of the rows may have a near duplicate"
    missed += " that the graph missed"
    if leaked and leaked.high > leaked.value:
        missed += (
            f", and up to {percent(leaked.high - leaked.value)} of the test rows a missed leak"
        )
    yield f"Every identical row was found, but {missed}. To compare all pairs, set exact (--exact)."


def _on_unmarked_labels(check: Check) -> Iterator[str]:
    issues = check.scores.get("label_issues")
    if issues and issues.high > 0 and all(f.kind != "wrong_labels" for f in check.findings):
        yield (
            f"No label is marked, but up to {percent(issues.high)} of them may be wrong. To look, "
            "review the rows with the highest label_score."
        )


def _details(checks: Sequence[Check]) -> Iterator[str]:
    first, threshold = checks[0], number(checks[0].twin_threshold)
    near = f"a distance of {threshold} or less"
    if first.metric == "cosine":
        near = f"a cosine of {threshold} or more"
    if check_details(first).has_one_threshold:
        yield f"Near duplicates have {near}."
    else:
        yield (
            "Each row has its own threshold for near duplicates, from the distances around it; a "
            f"typical one is {near}. twin_threshold (--twin-threshold) sets one for all rows."
        )
    yield from _on_thresholds(first)
    yield from _on_parts(first)
    level = f"are for further rows like these, with {100 * first.confidence_level:g}% confidence."
    if len(checks) > 1:
        yield f"Intervals of gaps {level} They are approximate."
    elif "test_accuracy" in first.scores:
        yield f"Intervals of accuracy {level}"
    if first.graph:
        yield (
            "The rows' values and the counts come from the graph. The scores' intervals allow for "
            f"its errors, which are measured by comparing {first.graph.n_anchors:,} random rows "
            "with all rows."
        )
    for reason in dict.fromkeys(first.undefined.values()):
        names = join_names(name for name, why in first.undefined.items() if why == reason)
        yield f"Undefined: {names} ({reason})."


def _on_thresholds(check: Check) -> Iterator[str]:
    if not (table := check.by_threshold):
        return
    cases = [
        f"{percent(share)} at {value:g}"
        for value, share in zip(table["threshold"], table["leaked"], strict=True)
    ]
    unit = "cosine" if check.metric == "cosine" else "distance"
    text = (
        f"For comparison, a fixed {unit} as twin_threshold would count "
        f"{'at least ' if check.graph else ''}these test rows as leaked: "
        f"{join_words(cases)}."
    )
    if "test_accuracy" in check.scores:
        scores = ["none" if math.isnan(a) else percent(a) for a in table["test_accuracy_unleaked"]]
        whole = percent(check.scores["test_accuracy"].value)
        text += f" Without them, the accuracy of {whole} would be {join_words(scores)}."
    yield text


def _on_parts(check: Check) -> Iterator[str]:
    if len((table := check.by_part).get("part", ())) < 2:
        return
    for place, name in enumerate(table["part"][:LISTED_PARTS]):
        text = (
            f"Of the {table['size'][place]:,} rows of {name!r}, {percent(table['leaked'][place])} "
            + ("were found to have leaked" if check.graph else "leaked")
        )
        accuracy = table["test_accuracy"][place] if "test_accuracy" in table else math.nan
        yield text + (
            "." if math.isnan(accuracy) else f", and the accuracy is {percent(accuracy)}."
        )
