"""What `check` is given beside its vectors."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from niceness.base.arguments import number_between
from niceness.base.errors import InputError, listing
from niceness.data.column import filled_column
from niceness.data.groups import part_codes
from niceness.data.labels import Labels, folded, spelling
from niceness.data.names import column_names
from niceness.data.vectors import check_same_rows, check_vectors

TRAINING_NAME = re.compile("train.*|trn?")
LONGEST_TEXT = 500


@dataclass(frozen=True)
class Split:
    is_training: np.ndarray
    name: str  # of the training part
    is_guess: bool


def check_split(source: Any, n_rows: int) -> Split:
    codes, names = part_codes(source, n_rows, "split", "vectors")
    if len(names) == 1:
        raise InputError(
            f"split marks every row {names[0]!r}, so there are not both training rows and others; "
            "mark some otherwise, or leave split out"
        )
    named = [code for code, name in enumerate(names) if TRAINING_NAME.fullmatch(folded(name))]
    training = named or [int(np.bincount(codes).argmax())]
    return Split(np.isin(codes, training), names[training[0]], not named)


def check_texts(source: Any, n_rows: int) -> np.ndarray:
    values = filled_column(source, n_rows, "show", "vectors")
    return np.array(["" if value is None else str(value)[:LONGEST_TEXT] for value in values])


def check_chances(source: Any, labels: Labels | None) -> np.ndarray:
    """A column for each class: by name if a table names them all, or else in sorted order."""
    if labels is None:
        raise InputError("pred_probs need labels")
    chances, classes = (
        check_vectors(source, "pred_probs"),
        [spelling(n) for n in labels.names.tolist()],
    )
    check_same_rows(len(chances), "pred_probs", len(labels.codes), "vectors")
    if chances.shape[1] != len(classes):
        raise InputError(
            f"pred_probs has {chances.shape[1]:,} columns, but there are {len(classes):,} classes; "
            f"pass one for each of {listing(classes, most=5)}, in that order"
        )
    if chances.min() < 0 or np.abs(chances.sum(axis=1) - 1).max() > 0.02:
        raise InputError("each row of pred_probs must be chances that add up to 1, not logits")
    names = [spelling(name) for name in column_names(source) or ()]
    return chances[:, [names.index(n) for n in classes]] if set(names) == set(classes) else chances


def check_threshold(threshold: Any, metric: Any) -> float | None:
    """As a distance. Under cosine it is given as a similarity."""
    if threshold is None:
        return None
    if metric == "cosine":
        similarity = number_between(
            threshold, "twin_threshold, a cosine similarity,", 0.5, 1 + 1e-12
        )
        return float(np.sqrt(max(0, 2 - 2 * similarity)))
    return 0.0 if threshold == 0 else number_between(threshold, "twin_threshold", 0)
