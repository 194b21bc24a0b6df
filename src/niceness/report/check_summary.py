"""The table and the plain sentences for one check or several."""

from collections.abc import Sequence

from niceness.base.wording import counted, number
from niceness.checking.catalog import CHECK_SCORES
from niceness.checking.result import Check, CheckComparison
from niceness.report.summary import Summary, Table, estimate


def check_summary(result: Check | CheckComparison) -> Summary:
    checks = [result] if isinstance(result, Check) else list(result.values())
    first, answers = checks[0], [result.verdict]
    lines = [
        [name, *(estimate(check.scores.get(name)) for check in checks)]
        for name in CHECK_SCORES
        if any(name in check.scores for check in checks)
    ]
    notes = [note for check in checks for note in check.notes]
    notes += [f"{name} is undefined: {why}." for name, why in first.undefined.items()]
    if isinstance(result, CheckComparison):
        lines.insert(1, ["  above the best", *map(estimate, result.gaps.values())])
        answers.append(f"With {first.name}: {first.verdict}")
    header = ["", *(check.name if len(checks) > 1 else "score" for check in checks)]
    return Summary(
        f"{counted(first.n_rows, 'row')}, {first.metric}, k = {first.k}",
        Table(header, lines),
        _sentences(checks),
        list(dict.fromkeys(notes)),
        "Work through the findings in order, and check again. The rows are in .rows, or --rows."
        if first.findings
        else (
            "No row stands out. To lower the error, compare embeddings, or see by learning_curve "
            "whether more labels would help."
        ),
        answers=answers,
        findings=[finding.text for finding in first.findings],
    )


def _sentences(checks: Sequence[Check]) -> list[str]:
    first, threshold = checks[0], number(checks[0].twin_threshold)
    near = (
        f"a cosine of {threshold} or more"
        if first.metric == "cosine"
        else f"a distance of {threshold} or less"
    )
    sentences = [f"Near twins have {near}; twin_threshold (--twin-threshold) changes that."]
    if "test_accuracy" in first.scores or len(checks) > 1:
        sentences.append(
            f"Intervals are for further rows like these, with {100 * first.confidence_level:g}% "
            "confidence." + " Those of the gaps are approximate." * (len(checks) > 1)
        )
    return sentences
