"""What the page of a check shows: above all, the rows themselves."""

import numpy as np

from niceness.checking.fields import check_details, is_quantity
from niceness.checking.result import Check, CheckComparison
from niceness.outputs.decisions import REVIEWED_FINDINGS, SAMPLE_SIZE, download_name, draw_sample
from niceness.outputs.entries import Entry
from niceness.outputs.finding import Finding
from niceness.report.figures.gallery import charts_of
from niceness.report.map_data import group_names
from niceness.report.pictures import picture
from niceness.report.review_data import RowList, review_data, sample_data
from niceness.report.sections import Listing, Section
from niceness.report.summary import Table

LISTED_LABELS, UNFOLDED_LABELS = 300, 30
# For each kind of finding whose rows are listed: a title, and how to read the list.
ROW_LISTS = {
    "leaked": ("Leaked", "Test rows that have a duplicate or near duplicate in training."),
    "shared_twins": (
        "Shared by test parts",
        "Test rows that have a duplicate or near duplicate in another test part.",
    ),
    "conflicting_twins": (
        "Conflicting duplicates",
        "Whole groups of duplicates whose labels disagree. The suggestion is the group's commonest "
        "label or, in a tie, the least doubted one.",
    ),
    "wrong_labels": (
        "Doubted labels",
        "The score is a model's probability that the label is wrong. The highest come first.",
    ),
    "twins": ("Duplicates", "Whole groups of duplicates or near duplicates."),
    "outliers": ("Outliers", "The higher the score, the further a row is from its neighbours."),
}
# The column that names a row to show beside each, and its title. Other lists are of whole groups.
PARTNERS = {
    "leaked": ("nearest_train_row", "Its duplicate in training"),
    "shared_twins": ("nearest_row", "Its nearest row"),
    "wrong_labels": ("suggesting_row", "A neighbour that suggests it"),
    "outliers": ("nearest_row", "Its nearest row"),
}
SCORE_COLUMNS = {"wrong_labels": "label_score", "outliers": "outlier_score"}
SAMPLE_READING = (
    "Check every one of these random rows, to bound how many labels are wrong in all. No "
    "suggestion is shown, so that none can sway you. A row that you drop counts as wrong."
)


def check_parts(result: Check | CheckComparison) -> dict[str, object]:
    checks = [result] if isinstance(result, Check) else list(result.values())
    first, sections = checks[0], []
    if first.by_label:
        pictures = [picture(chart, first) for chart in charts_of(first).values()]
        sections.append(Section("How close rows agree", pictures, [_by_label(first)]))
    review = _review(checks) if first.rows else None
    return {
        "source": first.source,
        "findings": [(f, review and f.kind in REVIEWED_FINDINGS) for f in first.findings],
        "review": review,
        "sections": sections,
    }


def _review(checks: list[Check]) -> Entry | None:
    """Return the first check's lists, and a random sample if its labels are classes."""
    check, sample = checks[0], None
    fingerprints = [found for each in checks if (found := check_details(each).fingerprint)]
    labels = group_names(check.rows["label"]) if "label" in check.rows else None
    lists = [_list(check, f, labels) for f in check.findings if f.kind in REVIEWED_FINDINGS]
    if fingerprints and labels is not None and not is_quantity(check):
        labelled, level = np.flatnonzero(labels != ""), check.confidence_level
        drawn = draw_sample(labelled, SAMPLE_SIZE, level, fingerprints[0].labels)
        sample, rows = sample_data(drawn, labels), list(drawn.rows)
        lists.append(
            RowList(kind="sample", title="Random sample", reading=SAMPLE_READING, rows=rows)
        )
    if not lists:
        return None
    names = group_names(check.by_label["label"]).tolist() if check.by_label else []
    classes = None if is_quantity(check) else names
    file_name = download_name(check.source)
    return review_data("check", fingerprints, check.rows, lists, classes, file_name, {}, sample)


def _list(check: Check, finding: Finding, labels: np.ndarray | None) -> RowList:
    columns, kind, rows = check.rows, finding.kind, finding.rows
    found = RowList(kind=kind, title=ROW_LISTS[kind][0], reading=ROW_LISTS[kind][1], rows=[])
    if kind in PARTNERS:
        column, found["partner_title"] = PARTNERS[kind]
        found["partner"] = columns[column][rows].tolist()
    else:
        groups = columns["duplicate_group"]
        rows = np.flatnonzero(np.isin(groups, groups[rows]))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        found["group"] = groups[rows].tolist()
    if kind not in SCORE_COLUMNS and "keep" in columns:
        found["cleaning"] = np.where(columns["keep"][rows], "keeps", "drops").tolist()
    if kind in SCORE_COLUMNS:
        scores = np.nan_to_num(columns[SCORE_COLUMNS[kind]][rows].astype(float))
        found["score"], found["score_title"] = [float(f"{s:.3g}") for s in scores], "Score"
    if labels is not None:
        found["suggestion"] = _suggestions(check, rows, labels, kind not in PARTNERS)
    found["rows"] = rows.tolist()
    return found


def _suggestions(check: Check, rows: np.ndarray, labels: np.ndarray, by_group: bool) -> list[str]:
    """Return the model's label for each row, or one label for all of a group that disagrees."""
    values = check.rows["suggested_label"][rows]
    suggested = group_names(values).tolist()
    if is_quantity(check):  # a prediction's further digits mean nothing
        pairs = zip(values.tolist(), check.rows["label_issue"][rows], labels[rows], strict=True)
        suggested = [
            f"{float(value):.6g}" if is_doubted else own for value, is_doubted, own in pairs
        ]
    if not by_group:
        return suggested
    groups, scores = check.rows["duplicate_group"], check.rows["label_score"]
    votes: dict[int, dict[str, list[float]]] = {}
    for row in rows[check.rows["duplicate_conflict"][rows] & (labels[rows] != "")]:
        votes.setdefault(groups[row], {}).setdefault(labels[row], []).append(scores[row])
    best = {
        group: min((-len(doubts), sum(doubts), label) for label, doubts in tally.items())[2]
        for group, tally in votes.items()
    }
    return [best.get(group, own) for group, own in zip(groups[rows], suggested, strict=True)]


def _by_label(check: Check) -> Listing:
    table, names = check.by_label, group_names(check.by_label["label"])
    order = np.argsort(-table["nn_error"], kind="stable")[:LISTED_LABELS]
    counts = [name for name in table if name not in ("label", "nn_error")]
    cells = [
        [
            names[at][:200],
            f"{table['nn_error'][at]:.1%}",
            *(f"{table[name][at]:,}" for name in counts),
        ]
        for at in order
    ]
    header = ["label", "error", *(name.replace("_", " ") for name in counts)]
    reading = (
        "The error is how often a row's nearest row has another label; the hardest come first."
    )
    return Listing(
        "By label", reading, Table(header, cells), is_folded=len(order) > UNFOLDED_LABELS
    )
