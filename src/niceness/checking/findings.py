"""The faults that a check reports, in the order to fix them. `docs/check.md` states the rules."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from niceness.base.wording import counted, percent
from niceness.checking.arguments import SplitParts
from niceness.checking.duplicates.near import in_mixed_group
from niceness.checking.measured import Measured
from niceness.outputs.finding import Finding

# A smaller fraction of the rows, or a smaller shift, does not spoil a test score.
MIN_SERIOUS_FRACTION, MIN_SHIFT = 0.01, 0.02
# How much higher the 1-NN error must be on test rows, for their labels to be doubted.
MIN_EXTRA_TEST_ERROR = 0.2


def collect_findings(measured: Measured) -> tuple[Finding, ...]:
    """Return the faults that spoil a test score, and then those that spoil learning."""
    of_split = _split_findings(measured, split) if (split := measured.request.split) else ()
    return (*_group_findings(measured), *of_split, *_row_findings(measured))


def _finding(measured: Measured, kind: str, text: str, mask: np.ndarray, by: str = "") -> Finding:
    """Return a finding on the masked rows, with the highest value in the column `by` first."""
    rows = np.flatnonzero(mask)
    if by:
        rows = rows[np.argsort(-measured.rows[by][rows], kind="stable")]
    has_classes = "label" in measured.rows and not measured.is_quantity
    names = measured.rows["label"][rows].tolist() if has_classes else []
    # A missing label is empty text, or NaN, which does not equal itself.
    counts = Counter(sorted(name for name in names if name != "" and name == name))
    return Finding(kind, text, rows, tuple(name for name, _ in counts.most_common()))


def _as_found(measured: Measured, present: str) -> str:
    """Return a verb such as "has", or "was found to have" if a graph may have missed some rows."""
    if not measured.graph.anchors:
        return present
    infinitive = "have" if present == "has" else present.removesuffix("s")
    return f"{'was' if present.endswith('s') else 'were'} found to {infinitive}"


def _group_findings(measured: Measured) -> Iterator[Finding]:
    if "nn_error_ungrouped" in measured.scores:
        across, plain = (measured.scores[name].value for name in ("nn_error", "nn_error_ungrouped"))
        if across > max(1.25 * plain, plain + MIN_SERIOUS_FRACTION):
            about = "about " if measured.graph.anchors else ""
            text = (
                f"The nearest-neighbour error is {about}{percent(across)} when neighbours must "
                f"come from another group, and only {percent(plain)} otherwise. So a fair "
                "test needs whole groups that training never saw."
            )
            yield _finding(measured, "grouped", text, measured.rows["nn_error"] > 0.5)


def _split_findings(measured: Measured, split: SplitParts) -> Iterator[Finding]:
    is_test, groups = ~split.is_training, measured.dataset.groups
    is_shifted = measured.scores["shift_p_value"] <= 1 - measured.options.confidence_level
    are_groups_held_out = groups is not None
    if groups is not None and (mask := is_test & in_mixed_group(groups, split.codes)).any():
        are_groups_held_out = False
        text = (
            f"{counted(mask.sum(), 'test row')} share a group with another part of the split. "
            "Split by group."
        )
        yield _finding(measured, "shared_groups", text, mask)
    if "test_accuracy" in measured.scores and (labels := measured.dataset.label_codes) is not None:
        if (mask := is_test & (labels >= 0) & ~np.isin(labels, labels[~is_test])).any():
            text = (
                f"The training rows lack the label of {counted(mask.sum(), 'test row')}. Stratify "
                "the split by label."
            )
            yield _finding(measured, "unseen_labels", text, mask)
        elif not is_shifted:
            yield from _test_label_findings(measured, is_test)
    yield from _leak_findings(measured, split)
    if is_shifted and measured.scores["shift"] >= MIN_SHIFT:
        first, second = sorted(measured.shifted_parts, reverse=True)
        remedy = "Unless that is intended, draw a new random split, grouped by split_group."
        if are_groups_held_out:
            remedy = "That is usual when whole groups are held out; keep the split."
        text = (
            f"The rows of {split.names[first]!r} are not distributed like those of "
            f"{split.names[second]!r} (shift {measured.scores['shift']:.2f}, "
            f"p = {measured.scores['shift_p_value']:.3f}). {remedy}"
        )
        yield _finding(measured, "shift", text, split.codes == first, "outlier_score")


def _test_label_findings(measured: Measured, is_test: np.ndarray) -> Iterator[Finding]:
    """Test rows that are distributed like the training rows should be no harder to predict."""
    accuracy, errors = measured.scores["test_accuracy"], measured.rows["nn_error"][~is_test]
    usual = max(float(np.nanmean(errors)), float(measured.scores.get("nn_error_without_twins", 0)))
    if 1 - accuracy.high > usual + MIN_EXTRA_TEST_ERROR:
        text = (
            f"The nearest training row has another label for {percent(1 - accuracy.value)} of the "
            f"test rows, against an error of {percent(usual)} among the training rows. Check that "
            "the test labels are numbered and ordered like the others."
        )
        yield _finding(measured, "test_labels", text, is_test, "label_score")


def _leak_findings(measured: Measured, split: SplitParts) -> Iterator[Finding]:
    if count := measured.rows["leaked"].sum():
        have = _as_found(measured, "has" if count == 1 else "have")
        text = (
            f"{count:,} of the {counted((~split.is_training).sum(), 'test row')} "
            f"{have} a duplicate or near duplicate among the training rows. The column keep "
            "drops those training rows; or split by the column split_group."
        )
        yield _finding(measured, "leaked", text, measured.rows["leaked"], "twin_score")
    if (mask := measured.shared_by_test_parts) is not None and mask.any():
        names = " and ".join(repr(split.names[code]) for code in np.unique(split.codes[mask]))
        text = (
            f"{mask.sum():,} rows of {names} {_as_found(measured, 'have')} a duplicate or near "
            "duplicate in another of these parts, so a model that is chosen on one scores too well "
            "on the other. Split by the column split_group."
        )
        yield _finding(measured, "shared_twins", text, mask, "twin_score")


def _row_findings(measured: Measured) -> Iterator[Finding]:
    rows, groups, labels = measured.rows, measured.rows["duplicate_group"], measured.dataset.labels
    if labels and (mask := rows["duplicate_conflict"]).any():
        text = (
            f"The labels {_as_found(measured, 'disagree')} in "
            f"{counted(len(np.unique(groups[mask])), 'group')} of duplicates or near duplicates. "
            "Where the rows mean the same, give them one label."
        )
        yield _finding(measured, "conflicting_twins", text, mask)
    if labels and (count := rows["label_issue"].sum()):
        fraction, n_labelled = measured.scores["label_issues"], len(labels.rows)
        low, high = round(fraction.low * n_labelled), round(fraction.high * n_labelled)
        text = f"{counted(count, 'label')} {'is' if count == 1 else 'are'} worth reviewing."
        if low < high:
            text += f" In all, between {low:,} and {high:,} are likely to be wrong."
        text += " Start with the highest label_score."
        yield _finding(measured, "wrong_labels", text, rows["label_issue"], "label_score")
    if (mask := groups >= 0).any():
        text = (
            f"{mask.sum():,} rows {_as_found(measured, 'form')} "
            f"{counted(groups.max() + 1, 'group')} of duplicates or near duplicates. Keep the "
            "rows that the column keep marks, or split by the column split_group."
        )
        yield _finding(measured, "twins", text, mask, "twin_score")
    if count := rows["outlier"].sum():
        verb = _as_found(measured, "lies" if count == 1 else "lie")
        text = f"{counted(count, 'row')} {verb} far from all others. Look for broken records."
        yield _finding(measured, "outliers", text, rows["outlier"], "outlier_score")
