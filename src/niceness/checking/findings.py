"""What to fix first, and the verdict. `docs/check.md` states these rules."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from niceness.auditing.result_parts import Finding
from niceness.base.values import Estimate
from niceness.base.wording import counted, joined, percent

# The most error, as a share of what guessing makes, at which labels are learnt well, or in part.
LEARNT = (0.25, 0.75)
# Smaller shares of the rows, or of shift, make no fault of a test score.
SERIOUS = 0.01
LEAST_SHIFT = 0.02


def findings_of(check: Any, groups: np.ndarray | None) -> tuple[Finding, ...]:
    """Those that spoil a score come first, and then those that spoil learning."""
    return (*_on_testing(check, groups), *_on_rows(check))


def _finding(check: Any, kind: str, text: str, marks: np.ndarray, by: str | None = None) -> Finding:
    rows = np.flatnonzero(marks)
    rows = rows if by is None else rows[np.argsort(-check.rows[by][rows], kind="stable")]
    names, counts = np.unique(
        check.rows["label"][rows] if "label" in check.rows else [], return_counts=True
    )
    commonest = names[np.argsort(-counts, kind="stable")].tolist()
    return Finding(kind, text, rows, tuple(name for name in commonest if name == name != ""))


def _on_testing(check: Any, groups: np.ndarray | None) -> Iterator[Finding]:
    rows, scores = check.rows, check.scores
    if groups is not None and "nn_error_ungrouped" in scores:
        across, plain = (scores[name].value for name in ("nn_error", "nn_error_ungrouped"))
        if across > max(1.25 * plain, plain + SERIOUS):
            text = (
                f"The error is {percent(across)} when neighbours must come from another group, and "
                f"only {percent(plain)} otherwise. Test on whole groups that training never saw."
            )
            yield _finding(check, "grouped", text, rows["nn_error"] > 0.5)
    if "leaked" not in rows:
        return
    is_other = ~rows["training"]
    if groups is not None and (is_shared := is_other & np.isin(groups, groups[~is_other])).any():
        text = (
            f"{counted(is_shared.sum(), 'test row')} share a group with training rows. Split by "
            "group."
        )
        yield _finding(check, "shared_groups", text, is_shared)
    if "test_accuracy" in scores:
        is_labelled = np.isfinite(rows["nn_error"])
        is_new = is_other & is_labelled & ~np.isin(rows["label"], rows["label"][~is_other])
        if is_new.any():
            text = (
                f"No training row has the label of {counted(is_new.sum(), 'test row')}. Split "
                "within each label."
            )
            yield _finding(check, "unseen_labels", text, is_new)
    if count := rows["leaked"].sum():
        text = (
            f"{count:,} of the {counted(is_other.sum(), 'test row')} "
            f"{'has' if count == 1 else 'have'} "
            "a twin or near twin among the training rows. Remove them from one side."
        )
        yield _finding(check, "leaked", text, rows["leaked"], "twin_score")
    if scores["shift_p_value"] <= 1 - check.confidence_level and scores["shift"] >= LEAST_SHIFT:
        text = (
            "The test rows do not lie quite where the training rows do (shift "
            f"{scores['shift']:.2f}, "
            f"p = {scores['shift_p_value']:.3f}). Unless that is meant, draw the split at random."
        )
        yield _finding(check, "shift", text, is_other & is_other[rows["nearest_row"]])


def _on_rows(check: Any) -> Iterator[Finding]:
    rows, groups = check.rows, check.rows["duplicate_group"]
    if (marks := rows.get("duplicate_conflict", groups < -1)).any():
        count = counted(len(np.unique(groups[marks])), "group")
        text = f"The labels disagree in {count} of twins or near twins. Give each group one label."
        yield _finding(check, "conflicting_twins", text, marks)
    if (marks := rows.get("label_issue", groups < -1)).any():
        text = (
            f"About {counted(marks.sum(), 'label')} may be wrong. Review them by label_score, "
            "highest first."
        )
        yield _finding(check, "wrong_labels", text, marks, "label_score")
    if (marks := groups >= 0).any():
        text = (
            f"{marks.sum():,} rows form {counted(groups.max() + 1, 'group')} of twins or near "
            "twins. "
            "Keep one row of each, or keep each group on one side of a split."
        )
        yield _finding(check, "twins", text, marks, "twin_score")
    if (marks := rows["outlier"]).any():
        text = (
            f"{counted(marks.sum(), 'row')} {'lies' if marks.sum() == 1 else 'lie'} far from all "
            "others. Look for broken records."
        )
        yield _finding(check, "outliers", text, marks, "outlier_score")


def verdict_on(check: Any) -> str:
    sentences = [*_on_learning(check), *_on_the_score(check)]
    if sentences:
        return " ".join(sentences)
    twins, outliers = (check.scores[name].value for name in ("near_twins", "outliers"))
    return (
        f"{percent(twins)} of the rows have a twin or near twin, and {percent(outliers)} are "
        "outliers."
    )


def _on_learning(check: Any) -> Iterator[str]:
    if not check.by_label:
        return
    sizes, error = check.by_label["size"], check.scores["nn_error"].value
    if len(sizes) == 1:
        yield "Every row has the same label, so there is nothing to learn."
        return
    guessing = 1 - sizes @ (sizes - 1) / (sizes.sum() * (sizes.sum() - 1))
    ways = ("can be learnt", "can be learnt in part", "can hardly be learnt")
    where = " in another group" * ("nn_error_ungrouped" in check.scores)
    yield (
        f"The labels {ways[np.searchsorted(LEARNT, error / guessing)]} from these vectors: a row's "
        f"nearest row{where} has another label {percent(error)} of the time, against "
        f"{percent(guessing)} for a guess."
    )


def _on_the_score(check: Any) -> Iterator[str]:
    scores, kinds = check.scores, {finding.kind for finding in check.findings}
    if "leaked" not in scores:
        if "grouped" in kinds:
            yield (
                "A random split would flatter them, with an error of "
                f"{percent(scores['nn_error_ungrouped'].value)}."
            )
        return
    doubts = [
        *[f"{percent(scores['leaked'].value)} of the test rows leaked"]
        * (scores["leaked"] >= SERIOUS),
        *["test rows share groups with training rows"] * ("shared_groups" in kinds),
        *["the training rows lack some labels"] * ("unseen_labels" in kinds),
        *["the test rows lie elsewhere than the training rows"] * ("shift" in kinds),
    ]
    yield (
        f"Read a test score with care: {joined(doubts)}."
        if doubts
        else (
            f"A test score can be believed: {percent(scores['leaked'].value)} of the test rows "
            "leaked, and they show no marked shift."
        )
    )
    if whole := scores.get("test_accuracy"):
        clean = scores.get("test_accuracy_unleaked") if scores["leaked"] > 0 else None
        without = f", and {_with_limits(clean)} without the leaks" if clean else ""
        yield f"The nearest training row is right for {_with_limits(whole)} of them{without}."


def _with_limits(score: Estimate) -> str:
    return f"{percent(score.value)} ({percent(score.low)} to {percent(score.high)})"
