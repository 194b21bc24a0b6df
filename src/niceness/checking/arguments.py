"""Validating the arguments that only `check` has: the split, texts, predictions and threshold."""

import re
from dataclasses import dataclass

import numpy as np

from niceness.base.arguments import number_between
from niceness.base.errors import InputError, join_names
from niceness.base.types import Metric
from niceness.data.column import nullable_column
from niceness.data.groups import encode_partition
from niceness.data.labels import Labels, label_as_text, normalize_text
from niceness.data.names import column_names
from niceness.data.vectors import check_same_rows, check_vectors

TRAINING_NAME = re.compile("train.*|trn?")
MAX_TEXT_LENGTH, MAX_PARTS = 500, 100


@dataclass(frozen=True)
class SplitParts:
    """Row `i` is in the part `names[codes[i]]`. Code 0 is for the training rows."""

    codes: np.ndarray
    names: list[str]
    is_guess: bool  # no part was named as training, so the largest was taken

    @property
    def is_training(self) -> np.ndarray:
        return self.codes == 0

    @property
    def guess_note(self) -> str:
        return (
            f"No part is called train, so the largest, {self.names[0]!r}, is taken as the "
            "training rows."
        )


@dataclass(frozen=True)
class CheckRequest:
    """The validated arguments that only `check` has."""

    threshold: float | None  # the user's greatest distance between near duplicates
    may_standardize: bool
    is_quantity: bool = False  # as another embedding has shown the labels to be
    split: SplitParts | None = None
    pred_probs: np.ndarray | None = None  # the user's, with shape (n_rows, n_classes)


def check_split(source: object, n_rows: int) -> SplitParts:
    codes, names = encode_partition(source, n_rows, "split", "vectors", normalize_text)
    named = [i for i, name in enumerate(names) if TRAINING_NAME.fullmatch(normalize_text(name))]
    training = named or [int(np.bincount(codes).argmax())]
    if not (others := [code for code in range(len(names)) if code not in training]):
        raise InputError(
            f"split marks every row {join_names(map(repr, names))}, so there are not both training "
            "rows and others; mark some as test rows, or leave split out"
        )
    if len(others) > MAX_PARTS:
        raise InputError(
            f"split has {len(names):,} parts, and the limit is {MAX_PARTS}; if these are "
            "patients, batches or the like, pass them as groups"
        )
    renumbered = np.zeros(len(names), int)
    renumbered[others] = 1 + np.arange(len(others))
    names = [names[code] for code in (training[0], *others)]
    return SplitParts(renumbered[codes], names, is_guess=not named)


def check_texts(source: object, n_rows: int) -> np.ndarray:
    values = nullable_column(source, n_rows, "show", "vectors")
    texts = ["" if value is None else str(value)[:MAX_TEXT_LENGTH] for value in values]
    return np.array(texts, object)


def check_pred_probs(source: object, labels: Labels | None) -> np.ndarray:
    """Return a column for each class, matched by name if a table names all, or else by order."""
    if labels is None:
        raise InputError("pred_probs need labels")
    probs = check_vectors(source, "pred_probs")
    classes = [label_as_text(name) for name in labels.names.tolist()]
    check_same_rows(len(probs), "pred_probs", len(labels.codes), "vectors")
    if probs.shape[1] != len(classes):
        raise InputError(
            f"pred_probs has {probs.shape[1]:,} columns, but there are {len(classes):,} classes; "
            f"pass one for each of {join_names(classes, most=5)}, in that order"
        )
    if probs.min() < 0 or np.abs(probs.sum(axis=1) - 1).max() > 0.02:
        raise InputError("each row of pred_probs must add up to 1; pass probabilities, not logits")
    names = [label_as_text(name) for name in column_names(source) or ()]
    return probs[:, [names.index(n) for n in classes]] if set(names) == set(classes) else probs


def check_threshold(threshold: float | None, metric: Metric) -> float | None:
    """Return `twin_threshold` as a distance. Under cosine the user gives it as a similarity."""
    if threshold is None:
        return None
    if metric == "cosine":
        name = "twin_threshold, a cosine similarity,"
        similarity = number_between(threshold, name, 0.5, 1 + 1e-12)
        return float(np.sqrt(max(0, 2 - 2 * similarity)))
    return 0.0 if threshold == 0 else number_between(threshold, "twin_threshold", 0)
