"""The public functions `rows_to_label` and `propagate_labels`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.call_context import call_context
from niceness.base.errors import WARNING, InputError
from niceness.base.types import ColumnLike, MatrixLike, Metric, RandomState, Unlabelled
from niceness.base.wording import counted, join_words
from niceness.data.labels import MISSING_MARKERS, Labels, NoLabels, label_as_text
from niceness.inputs.dataset import Dataset, check_dataset
from niceness.inputs.notes import emit_warnings
from niceness.inputs.options import Options, check_options, check_switch
from niceness.inputs.raw import RawInputs, resolve_inputs
from niceness.labelling.geometry import N_NEIGHBORS, Geometry
from niceness.labelling.pooling import predict
from niceness.labelling.result import PropagatedLabels
from niceness.labelling.selection import choose_rows
from niceness.labelling.units import has_mixed_units
from niceness.outputs.finding import Finding
from niceness.outputs.rows import provenance

MAX_BATCH = 10_000


def rows_to_label(
    vectors: MatrixLike,
    labels: ColumnLike | None = None,
    n: int = 100,
    *,
    metric: Metric = "euclidean",
    standardize: bool | Literal["auto"] = "auto",
    unlabelled: Unlabelled = None,
    use_rep: str | None = None,
    align: bool | None = None,
    graph: object = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Return the numbers of the `n` rows that a person should label next, or of all that are left.

    They are chosen to teach `propagate_labels` the most, so they are no random sample, and say
    nothing of how common a class is. `docs/label.md` is the guide, and the arguments not listed are
    as in `check`.

    Parameters
    ----------
    labels : array-like of shape (n_rows,), optional
        The classes so far, with None, NaN or empty text for a row that has none yet.
    standardize : bool or "auto"
        Z-score the columns first. The default does so if they seem to be in different units.
    graph : NeighborGraph, sparse matrix, integer array or str, optional
        At least ten neighbours of each row. Pass one to save building it in every round.
    """
    if (count := whole_number(n, "n")) > MAX_BATCH:
        raise InputError(f"n may be {MAX_BATCH:,} at most; label those, and ask again")
    standardizes = check_switch(standardize, "standardize")
    options = check_options(
        metric=metric,
        k=1,
        standardize=standardizes,
        unlabelled=unlabelled,
        random_state=random_state,
        n_jobs=n_jobs,
        exact=None,
    )
    raw = resolve_inputs(RawInputs(vectors, {}, labels, graph=graph), use_rep, align)
    return next_rows(raw, count, standardizes is None, options)


def propagate_labels(
    vectors: MatrixLike,
    labels: ColumnLike,
    *,
    metric: Metric = "euclidean",
    ids: ColumnLike | None = None,
    standardize: bool | Literal["auto"] = "auto",
    unlabelled: Unlabelled = None,
    use_rep: str | None = None,
    align: bool | None = None,
    graph: object = None,
    confidence_level: float = 0.95,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> PropagatedLabels:
    """Give every row that has no label a predicted one, with a confidence. Given labels are kept.

    The arguments are as in `rows_to_label`. The labels must hold at least two classes.

    >>> spread = propagate_labels([[0], [1], [2], [7], [8], [9]], ["a", *[None] * 4, "b"])
    >>> spread.labels.tolist(), spread.propagated.tolist()
    (['a', 'a', 'a', 'b', 'b', 'b'], [False, True, True, True, True, False])
    """
    standardizes = check_switch(standardize, "standardize")
    options = check_options(
        metric=metric,
        k=1,
        standardize=standardizes,
        unlabelled=unlabelled,
        confidence_level=confidence_level,
        random_state=random_state,
        n_jobs=n_jobs,
        exact=None,
    )
    raw = resolve_inputs(RawInputs(vectors, {}, labels, ids, graph=graph), use_rep, align)
    return propagate(raw, standardizes is None, options)


def next_rows(raw: RawInputs, count: int, may_standardize: bool, options: Options) -> np.ndarray:
    with call_context(options.n_jobs):
        dataset = _prepare(raw, may_standardize, options)[0]
        labels = dataset.labels
        free = np.flatnonzero(labels.codes < 0) if labels else np.arange(dataset.n_rows)
        if len(free) <= count:
            return free
        return choose_rows(dataset, count, options)


def propagate(raw: RawInputs, may_standardize: bool, options: Options) -> PropagatedLabels:
    with call_context(options.n_jobs):
        dataset, notes = _prepare(raw, may_standardize, options)
        if (labels := dataset.labels) is None or len(labels.names) < 2:
            raise InputError(
                f"{'only one class has' if labels else 'no row has'} a label yet, and two "
                "classes are needed; label more rows, which rows_to_label (--next) chooses"
            )
        codes, is_new = labels.codes.copy(), labels.codes < 0
        confidence, is_isolated = np.ones(len(codes)), np.zeros(len(codes), bool)
        if labels.n_missing:
            found = predict(Geometry(dataset, options), labels, options.seed)
            codes[is_new], confidence[is_new] = found.codes[is_new], found.confidence[is_new]
            is_isolated = found.is_isolated & is_new
    rows = dataset.id_columns()
    rows |= {"assigned_label": labels.names[codes], "confidence": confidence, "propagated": is_new}
    return PropagatedLabels(
        n_rows=dataset.n_rows,
        metric=dataset.original.metric,
        k=min(N_NEIGHBORS, dataset.n_rows - 1),
        confidence_level=options.confidence_level,
        rows=rows,
        findings=tuple(_findings(labels, is_isolated)),
        _seed=options.seed,
        **provenance(raw, rows["row"], notes),
    )


def _prepare(raw: RawInputs, may_standardize: bool, options: Options) -> tuple[Dataset, list[str]]:
    """Return the data set, whose `labels` are None if no row has one, and notes on it."""
    if options.metric == "dot":
        raise InputError("labelling needs distances, not dot products; use cosine or euclidean")
    try:
        dataset = check_dataset(raw, options, 0, "vectors", can_sample=False)
    except NoLabels:
        return _prepare(replace(raw, labels=None), may_standardize, options)
    if options.unlabelled is None and (markers := missing_markers(dataset.labels)):
        dataset, notes = _prepare(raw, may_standardize, replace(options, unlabelled=markers))
        return dataset, [f"Rows marked {join_words(markers, 'or')} count as unlabelled.", *notes]
    notes = [WARNING + text for text in dataset.labels.warnings] if dataset.labels else []
    emit_warnings(notes)
    if may_standardize and raw.graph is None and has_mixed_units(dataset):
        dataset = check_dataset(raw, replace(options, standardize=True), name="vectors")
        notes.append(
            "The columns were standardised, because their scales differ widely. To keep them as "
            "they are, pass standardize=False (--no-standardize)."
        )
    return dataset, notes


def missing_markers(labels: Labels | None) -> list[str]:
    """Return the values, such as scikit-learn's -1, that mean no label if nothing else does."""
    if labels is None or labels.n_missing:
        return []
    texts = [label_as_text(name) for name in labels.names.tolist()]
    markers = [text for text in texts if text.lower() in ("-1", *MISSING_MARKERS)]
    return [] if sorted(texts) == ["-1", "1"] or "-2" in texts else markers


def _findings(labels: Labels, is_isolated: np.ndarray) -> Iterator[Finding]:
    if len(rows := np.flatnonzero(is_isolated)):
        text = (
            f"For {counted(len(rows), 'row')}, no labelled row is near in the neighbour graph. "
            "They may be of a class that has no label yet, so label some of them."
        )
        yield Finding("isolated", text, rows, ())
    sizes = np.bincount(labels.codes[labels.rows])[labels.codes[labels.rows]]
    if labels.n_missing and len(rows := labels.rows[sizes == 1]):
        text = (
            f"Only one row is labelled in {len(rows):,} of the {len(labels.names):,} classes. "
            "Other classes may have no label yet, and no row can be given those."
        )
        yield Finding("rare_classes", text, rows, tuple(labels.names[labels.codes[rows]].tolist()))
