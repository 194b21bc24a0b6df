"""From checked inputs to the values and scores of a check."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from niceness.auditing.assembly import audits_of
from niceness.auditing.inputs import Subject
from niceness.auditing.options import Options
from niceness.auditing.partly_labelled import labelled_part, with_gaps
from niceness.base.values import Curve, Estimate, exactly
from niceness.checking import splits, twins
from niceness.checking.inputs import Split
from niceness.checking.outliers import outlier_scores
from niceness.checking.surveying import Surveyed, survey
from niceness.checking.wrong_labels import suspicions_of
from niceness.engine.closest import closest
from niceness.engine.space import tie_end
from niceness.measures.labels import grouped_label_rows

# Up to the first many rows, the PL curves are exact. Beyond, they have the second of anchors.
MOST_EXACT_ROWS, ANCHORS = 5000, 1000
LABEL_SCORES = ("nn_error", "nn_error_ungrouped", "knn_error", "neighborhood_hit")


@dataclass
class Measured:
    rows: dict[str, np.ndarray] = field(default_factory=dict)
    scores: dict[str, Estimate] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    twin_distance: float = 0
    curves: tuple[Curve | None, Curve | None] = (None, None)


def measure(
    subject: Subject,
    split: Split | None,
    chances: np.ndarray | None,
    distance: float | None,
    options: Options,
) -> Measured:
    space, labels, found = subject.side.space, subject.labels, Measured()
    finder = twins.twin_finder(subject.side, distance, options.runner, options.seed)
    training = splits.training_finder(space, split.is_training) if split else None
    # Unlabelled rows take no part in judging labels, which then needs a pass of its own.
    labelled = labelled_part(subject, options) if labels and labels.n_missing else subject
    whole = subject if labelled is subject else replace(subject, labels=None)
    surveyed = survey(whole, options, [finder, training] if training else [finder])
    if labels:
        own = surveyed if labelled is subject else survey(labelled, options, [])
        _add_labels(
            found,
            subject,
            labelled,
            own,
            None if chances is None else chances[labels.rows],
            options,
        )

    members, keys = surveyed.rows["members"], surveyed.rows["keys"]
    groups, (remoteness, is_outlier) = (
        twins.twin_groups(surveyed.totals[finder]),
        outlier_scores(keys),
    )
    found.twin_distance = float(space.distances(np.array(finder.key)))
    found.rows |= {
        "nearest_row": members[:, 0].astype(int),
        "twin_score": twins.twin_scores(keys),
        "duplicate_group": groups,
    }
    shares = {"twins": keys[:, 0] == 0, "near_twins": groups >= 0, "outliers": is_outlier}
    if labels:
        shares["conflicting_twins"] = found.rows["duplicate_conflict"] = twins.disagreements(
            groups, labels.codes
        )
    found.rows |= {"outlier_score": remoteness, "outlier": is_outlier}
    found.scores |= {name: exactly(marks.mean()) for name, marks in shares.items()}
    if split and training:
        others = np.flatnonzero(~split.is_training)
        nearest = closest(options.runner, training, surveyed.totals[training][others], others)
        _add_split(
            found,
            subject,
            split,
            nearest["member"],
            nearest["key"] <= tie_end(np.array(finder.key)),
            options,
        )
        found.scores |= splits.shift_scores(members, split.is_training, options.seed)
    return found


def _add_labels(
    found: Measured,
    subject: Subject,
    labelled: Subject,
    surveyed: Surveyed,
    chances: Any,
    options: Options,
) -> None:
    assert subject.labels and labelled.labels and surveyed.voters is not None
    space, codes, names = labelled.side.space, labelled.labels.codes, labelled.labels.names
    values, lines = surveyed.rows, np.arange(len(codes))
    if labelled.groups is not None:
        grouped = grouped_label_rows(
            options.runner, space, lines, codes, labelled.groups, options.k
        )
        values = grouped | {"nn_error_ungrouped": values["nn_error"]}
    found.scores |= {name: exactly(values[name].mean()) for name in LABEL_SCORES if name in values}

    suspicion, rivals, is_issue = np.zeros(len(codes)), codes, np.zeros(len(codes), bool)
    if len(names) > 1:
        suspicion, rivals, is_issue = suspicions_of(
            space, codes, surveyed.voters, chances, options.seed
        )
    suggested = np.where(is_issue, rivals, codes)
    backers = codes[surveyed.voters] == suggested[:, None]
    backer = subject.labels.rows[surveyed.voters[lines, backers.argmax(axis=1)]]
    found.scores["label_issues"] = exactly(is_issue.mean())

    is_labelled = subject.labels.codes >= 0
    columns = {
        "label": names[codes],
        "label_score": suspicion,
        "label_issue": is_issue,
        "suggested_label": names[suggested],
    }
    columns |= {
        "suggesting_row": np.where(backers.any(axis=1), backer, -1),
        "nn_error": values["nn_error"],
    }
    for name, column in columns.items():
        if name in ("label_issue", "suggesting_row"):
            found.rows[name] = np.full(len(is_labelled), -(column.dtype != bool), column.dtype)
            found.rows[name][is_labelled] = column
        else:
            found.rows[name] = column if labelled is subject else with_gaps(column, is_labelled)

    count = MOST_EXACT_ROWS if len(codes) <= MOST_EXACT_ROWS else ANCHORS
    estimator = labelled.estimator.at_most(count, options.confidence_level, options.seed)
    curves = audits_of(replace(labelled, estimator=estimator, groups=None), [], options)[0].original
    found.curves = (curves.pl_conditional, curves.pl_unary)


def _add_split(
    found: Measured,
    subject: Subject,
    split: Split,
    members: np.ndarray,
    is_near: np.ndarray,
    options: Options,
) -> None:
    is_other, nearest, leaked = (
        ~split.is_training,
        np.full(subject.n_rows, -1),
        np.zeros(subject.n_rows, bool),
    )
    nearest[is_other], leaked[is_other] = members, is_near
    found.rows |= {"training": split.is_training, "leaked": leaked, "nearest_train_row": nearest}
    found.scores["leaked"] = exactly(is_near.mean())
    if (labels := subject.label_codes) is None:
        return
    predicted = splits.predicted_labels(
        options.runner, subject.side.space, labels, split.is_training, nearest
    )
    is_judged = (labels >= 0) & (predicted >= 0)
    for name, rows in (
        ("test_accuracy", is_judged),
        ("test_accuracy_unleaked", is_judged & ~leaked),
    ):
        if rows.any():
            found.scores[name] = splits.accuracy(
                (predicted == labels)[rows], options.confidence_level
            )
        else:
            reason = "the training rows or the others have no labels"
            found.undefined[name] = "all the other rows leaked" if is_judged.any() else reason
