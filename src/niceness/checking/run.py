"""The public function `check`, and the driver that it shares with the command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from niceness.auditing.parts import GraphSummary
from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.types import ColumnLike, DaskClient, MatrixLike, Metric, RandomState, Unlabelled
from niceness.base.wording import counted
from niceness.checking import arguments
from niceness.checking.arguments import CheckRequest
from niceness.checking.batches.result import BatchComparison
from niceness.checking.batches.run import run_batch_checks
from niceness.checking.catalog import CHECK_SCORES
from niceness.checking.cleaning.preference import preference_ranks
from niceness.checking.cleaning.rounds import Deduplicator, Round
from niceness.checking.embeddings import resolve_embeddings, shared_inputs
from niceness.checking.fields import is_quantity
from niceness.checking.findings import collect_findings
from niceness.checking.measured import Measured
from niceness.checking.measuring import measure
from niceness.checking.result import Check, CheckComparison
from niceness.checking.standardizing import can_standardize, standardize_if_better
from niceness.inputs.dataset import check_dataset
from niceness.inputs.notes import column_notes, emit_warnings, label_notes
from niceness.inputs.options import Options, check_options, check_switch
from niceness.inputs.raw import RawInputs
from niceness.outputs.fingerprint import fingerprint_of
from niceness.outputs.rows import Columns, provenance


def check(
    vectors: MatrixLike | Mapping[str, MatrixLike],
    labels: ColumnLike | None = None,
    *,
    split: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    batch: ColumnLike | None = None,
    metric: Metric = "euclidean",
    k: int = 10,
    twin_threshold: float | None = None,
    pred_probs: ArrayLike | None = None,
    ids: ColumnLike | None = None,
    show: ColumnLike | None = None,
    standardize: bool | Literal["auto"] = "auto",
    unlabelled: Unlabelled = None,
    use_rep: str | Sequence[str] | None = None,
    align: bool | None = None,
    exact: bool | None = None,
    graph: object = None,
    confidence_level: float = 0.95,
    client: "DaskClient | None" = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> Any:
    """Say whether labels can be learnt and a test score believed, and find what spoils them.

    It returns a `Check`, or for several embeddings a `CheckComparison`. `docs/check.md` is the
    guide, and the arguments not listed are as in `audit`. With `batch` it says instead whether the
    batches are mixed, and returns a `BatchCheck` or a `BatchComparison`; see `docs/batches.md`.

    Parameters
    ----------
    vectors : array-like, or dict of them
        Dense, sparse or on disk. A dict names several embeddings of the same rows, to be ranked.
    labels : array-like of shape (n_rows,), optional
        Classes, or a quantity. Without them, it looks for duplicates, leaks, outliers and shift.
    split : array-like of shape (n_rows,), optional
        Each row's part. Those marked "train", or else the largest part, are the training rows.
    groups : array-like of shape (n_rows,), optional
        Each row's patient, batch or speaker. Label errors then use neighbours from other groups.
    batch : array-like of shape (n_rows,), optional
        Each row's batch, to judge an integration. The labels, such as cell types, are classes.
    use_rep : str or list of str, optional
        An AnnData's layer or `obsm` key. A list names several embeddings, to be ranked.
    twin_threshold : float, optional
        The greatest distance between near duplicates or, under cosine, their least similarity. By
        default each row has its own, from the distances around it.
    pred_probs : array-like of shape (n_rows, n_classes), optional
        Your own model's probabilities, each made without that row, for the classes in sorted order.
    standardize : bool or "auto"
        Z-score the columns first. The default does so if their scales differ widely and the labels'
        error then clearly falls; never for an `obsm` key, a vector column or several embeddings.
    show : array-like of shape (n_rows,), optional
        A text for each row, for the page.
    exact : bool, optional
        True compares all pairs, in a time that grows with the square of the rows. False takes the
        neighbours from an approximate graph, whose error the scores' intervals then cover. The
        default is to compare all pairs of up to 100,000 rows or, with `batch`, of 20,000.
    graph : NeighborGraph, sparse matrix, integer array or str, optional
        Each row's neighbours, if you have them: at least `k`, and at least ten. A string is a key
        of an AnnData's `obsp`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> y[100] = 7
    >>> rows = check(X, y).rows
    >>> bool(rows["label_issue"][100]), int(rows["suggested_label"][100])
    (True, 4)
    """
    standardizes = check_switch(standardize, "standardize")
    options = check_options(
        metric=metric,
        k=k,
        standardize=standardizes,
        unlabelled=unlabelled,
        confidence_level=confidence_level,
        client=client,
        random_state=random_state,
        n_jobs=n_jobs,
        exact=exact,
    )
    columns = {"split": split, "groups": groups, "pred_probs": pred_probs, "show": show}
    raw = RawInputs(None, {}, labels, ids, columns=columns | {"batch": batch}, graph=graph)
    are_several = isinstance(vectors, Mapping) or not isinstance(use_rep, str | None)
    if are_several and labels is None and batch is None:
        raise InputError("to rank embeddings, pass labels and a dict of them with distinct names")
    embeddings, raw = resolve_embeddings(vectors, raw, use_rep, align)
    if batch is not None:
        found = run_batch_checks(embeddings, raw, twin_threshold, options)
        return BatchComparison(found) if are_several else found[0]
    checks = run_checks(embeddings, raw, twin_threshold, standardizes is None, options)
    return CheckComparison(checks) if are_several else checks[0]


def run_checks(
    embeddings: Mapping[str, object],
    raw: RawInputs,
    threshold: float | None,
    may_standardize: bool,
    options: Options,
) -> list[Check]:
    """Return a check of each embedding, with the labels and other columns of `raw`."""
    if options.metric == "dot":
        raise InputError("check needs distances, not dot products; use cosine or euclidean")
    raw = shared_inputs(embeddings, raw)
    # The user's graph is for the columns as they were given.
    may_standardize = may_standardize and raw.graph is None
    request = CheckRequest(arguments.check_threshold(threshold, options.metric), may_standardize)

    def run(name: str, request: CheckRequest) -> Check:
        return _check_one(name, replace(raw, original=embeddings[name]), request, options)

    with call_context(options.n_jobs, executor=options.runner.executor):
        checks = [run(name, request) for name in embeddings]
        # A poor embedding cannot show that the labels are a quantity, so it is told.
        if any(map(is_quantity, checks)):
            request = replace(request, is_quantity=True)
            checks = [each if is_quantity(each) else run(each.name, request) for each in checks]
    emit_warnings(note for each in checks for note in each.notes)
    return checks


def _check_one(name: str, raw: RawInputs, request: CheckRequest, options: Options) -> Check:
    dataset = check_dataset(
        raw, options, n_reductions=0, name=name, takes_quantities=True, can_sample=False
    )
    rows, distance = dataset.id_columns(), request.threshold
    if (split := raw.columns.get("split")) is not None:
        request = replace(request, split=arguments.check_split(split, dataset.n_rows))
    if (probs := raw.columns.get("pred_probs")) is not None:
        request = replace(request, pred_probs=arguments.check_pred_probs(probs, dataset.labels))
    if (texts := raw.columns.get("show")) is not None:
        rows["text"] = arguments.check_texts(texts, dataset.n_rows)
    if request.split:
        rows["part"] = np.array(request.split.names, object)[request.split.codes]
    deduplicator, as_given = Deduplicator(raw, dataset, request, options), dataset.original
    given = raw.original if options.standardize else as_given.vectors
    notes: list[str] = []
    if request.may_standardize and can_standardize(dataset):
        dataset, notes = standardize_if_better(dataset, options)
    elif not dataset.is_embedding:
        notes = list(column_notes(as_given.vectors, options))
    data = dataset.original if distance is None else as_given
    measured = measure(dataset, data, request, options)
    _add_keep(measured, deduplicator)
    notes += _notes(measured)
    median = float(data.space.distances(np.median(measured.duplicates.thresholds)))
    return Check(
        name=name,
        n_rows=dataset.n_rows,
        metric=dataset.original.metric,
        k=options.k,
        confidence_level=options.confidence_level,
        twin_threshold=_as_user_threshold(median if distance is None else distance, options),
        scores={n: measured.scores[n] for n in CHECK_SCORES if n in measured.scores},
        undefined=measured.undefined,
        findings=collect_findings(measured),
        rows=rows | measured.rows,
        by_label=_by_label(measured),
        pl_conditional=measured.pl_conditional,
        pl_unary=measured.pl_unary,
        standardized=options.standardize or dataset.original is not as_given,
        by_part=measured.by_part,
        by_threshold=measured.by_threshold,
        graph=_graph_summary(measured),
        _has_one_threshold=distance is not None,
        _n_independent=measured.n_independent,
        _fingerprint=fingerprint_of(given, dataset.labels),
        **provenance(raw, rows["row"], notes),
    )


def _add_keep(measured: Measured, deduplicator: Deduplicator) -> None:
    graph, duplicates, labels = measured.graph, measured.duplicates, measured.dataset.label_codes
    ranks = preference_ranks(duplicates.groups, graph.indices, labels, measured.request.split)
    first = Round(replace(measured.dataset, original=measured.data), graph, duplicates)
    keepers = deduplicator.keepers(first, measured.firsts, ranks)
    measured.rows |= {"keep": keepers < 0, "duplicate_of": keepers}


def _graph_summary(measured: Measured) -> GraphSummary | None:
    if not (anchors := measured.graph.anchors):
        return None
    return GraphSummary(anchors.recall, measured.dataset.given_graph is not None, len(anchors.rows))


def _as_user_threshold(distance: float, options: Options) -> float:
    """Return a distance as `twin_threshold` takes it, which under cosine is a similarity."""
    return round(1 - distance**2 / 2, 15) if options.metric == "cosine" else distance


def _by_label(measured: Measured) -> Columns:
    if not (labels := measured.dataset.labels) or measured.is_quantity:
        return {}
    rows, codes = measured.rows, labels.codes[labels.rows]
    table = {"label": labels.names, "size": np.bincount(codes)}
    table["nn_error"] = np.bincount(codes, rows["nn_error"][labels.rows]) / table["size"]
    masks = {"label_issues": rows["label_issue"], "near_twins": rows["duplicate_group"] >= 0}
    masks["outliers"] = rows["outlier"]
    if "leaked" in rows:
        masks["leaked"] = rows["leaked"]
    counts = {name: np.bincount(codes, mask[labels.rows]) for name, mask in masks.items()}
    return table | {name: count.astype(int) for name, count in counts.items()}


def _notes(measured: Measured) -> Iterator[str]:
    if (split := measured.request.split) and split.is_guess:
        yield split.guess_note
    if groups := measured.duplicates.ambiguous:
        radius = measured.data.space.distances(np.array(max(group.radius for group in groups)))
        threshold = _as_user_threshold(2 * float(radius), measured.options)
        yield (
            f"{sum(len(group.rows) for group in groups):,} rows lie in {len(groups):,} tight "
            "groups, which were taken for clusters. If they are copies, such as augmented versions "
            f"of one row, pass twin_threshold={threshold:.6g}."
        )
    if labels := measured.dataset.labels:
        yield from label_notes(labels, measured.is_quantity)
        n_singletons = int((np.bincount(labels.codes[labels.rows]) == 1).sum())
        if n_singletons and not measured.is_quantity:
            yield (
                f"{counted(n_singletons, 'label')} with only one row cannot be judged: such a row "
                "always counts as an error, and is never flagged as wrong."
            )
