"""The check of batches: from the user's inputs to a `BatchCheck`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from niceness.auditing.parts import GraphSummary
from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.wording import counted
from niceness.checking.batches.centroids import strata_of
from niceness.checking.batches.copies import N_SAMPLED_ROWS, draw_sample
from niceness.checking.batches.counts import MIN_ROWS, N_FOLDS
from niceness.checking.batches.degrading import Evidence, demotions
from niceness.checking.batches.fields import BATCH_SCORES, SCORES_NEEDING_LABELS
from niceness.checking.batches.findings import collect_findings
from niceness.checking.batches.graph_error import N_DRAWS
from niceness.checking.batches.lisi import N_NEIGHBORS
from niceness.checking.batches.measuring import Measured, measure
from niceness.checking.batches.result import BatchCheck
from niceness.checking.embeddings import shared_inputs
from niceness.data.groups import encode_partition
from niceness.data.labels import Labels
from niceness.data.vectors import as_dense_or_sparse
from niceness.graphs.identical_rows import tie_priorities
from niceness.inputs.dataset import Dataset, check_dataset
from niceness.inputs.notes import column_notes, emit_warnings, label_notes
from niceness.inputs.options import Options
from niceness.inputs.raw import RawInputs
from niceness.outputs.rows import Columns, fill_missing, provenance

# The tables of neighbours grow with the square of the batches, and of the labels.
MAX_CLASSES = 1000
# Beyond this many rows, a graph finds lists as long as LISI's several times faster than all pairs.
MAX_EXACT_ROWS = 20_000
# Identical rows are taken for repeats only if they are at most this share of their label's batch.
MAX_REPEATED_SHARE = 0.25
# The arguments of `check` that only its other tests use.
OTHER_COLUMNS = ("split", "groups", "pred_probs", "show")


def run_batch_checks(
    embeddings: Mapping[str, object], raw: RawInputs, threshold: float | None, options: Options
) -> list[BatchCheck]:
    """Return a check of each embedding, with the labels and batches of `raw`."""
    given = [name for name in OTHER_COLUMNS if raw.columns.get(name) is not None]
    if given := given + ["twin_threshold"] * (threshold is not None):
        raise InputError(
            f"with batch, check judges only how the batches mixed, and has no use for {given[0]}; "
            "leave one of them out. For duplicates and wrong labels, pass the batch as groups"
        )
    if options.metric not in ("euclidean", "cosine"):
        raise InputError("batches are judged under the euclidean or the cosine metric; use either")
    raw = shared_inputs(embeddings, raw)
    if (
        options.exact is None
        and as_dense_or_sparse(raw.original, "vectors").shape[0] > MAX_EXACT_ROWS
    ):
        options = replace(options, exact=False)
    with call_context(options.n_jobs, executor=options.runner.executor):
        found = [_check_one(n, replace(raw, original=v), options) for n, v in embeddings.items()]
        below = demotions([each for _, each in found if each], options.confidence_level)
    checks = [replace(check, _below=below.get(check.name, {})) for check, _ in found]
    emit_warnings(note for check in checks for note in check.notes)
    return checks


def _check_one(name: str, raw: RawInputs, options: Options) -> tuple[BatchCheck, Evidence | None]:
    dataset = check_dataset(raw, options, n_reductions=0, name=name, can_sample=False)
    batches, batch_names = _encode_batches(raw.columns["batch"], dataset, name)
    rows, labels = dataset.id_columns(), dataset.labels
    notes = [] if dataset.is_embedding else list(column_notes(dataset.original.vectors, options))
    if labels:
        rows["label"] = labels.names[labels.codes[labels.rows]]
        if labels.n_missing:
            rows["label"] = fill_missing(rows["label"], labels.codes >= 0)
        notes += label_notes(labels, False)
    rows["batch"] = batch_names[batches]

    # Files are often sorted by batch, and a search prefers the first of tied rows.
    order = tie_priorities(dataset.n_rows, options.seed)
    firsts = dataset.original.first_identical()
    stand_ins = _without_repeats(firsts, dataset, batches, options.k)
    positions = np.flatnonzero(stand_ins[order] == order)
    kept, folds = order[positions], (positions % N_FOLDS).astype(np.int32)
    graph = None if dataset.given_graph is None else dataset.given_graph[kept][:, kept]
    shuffled = replace(dataset.subset(kept), given_graph=graph)
    measured = measure(shuffled, batches[kept], folds, options)
    places, recall = np.empty(dataset.n_rows, int), measured.recall
    places[kept] = np.arange(len(kept))
    rows |= {column: values[places[stand_ins]] for column, values in measured.rows.items()}
    if n_repeats := dataset.n_rows - len(kept):
        notes.append(
            f"In {name}, {counted(n_repeats, 'row')} only repeated another of the same batch and "
            "label. Each set of repeats counts as one row."
        )
    if dataset.n_rows <= N_NEIGHBORS:
        notes.append(
            f"With only {counted(dataset.n_rows, 'row')}, ilisi and clisi use all of them as "
            "neighbours, and say little."
        )
    check = BatchCheck(
        name=name,
        n_rows=dataset.n_rows,
        batches=tuple(batch_names),
        metric=dataset.original.metric,
        k=options.k,
        confidence_level=options.confidence_level,
        scores={n: measured.scores[n] for n in BATCH_SCORES if n in measured.scores},
        undefined=_undefined(measured, labels),
        findings=collect_findings(measured, labels, batches, batch_names),
        rows=rows,
        by_label=_by_label(measured, labels),
        by_batch=_by_batch(measured, labels, batch_names),
        graph=GraphSummary(recall, graph is not None, N_DRAWS) if recall else None,
        _jackknife=measured.jackknife,
        **provenance(raw, rows["row"], notes),
    )
    if not (labels and measured.conservation and measured.variances and "overall" in check.scores):
        return check, None
    drawn = order[labels.codes[order] >= 0][:N_SAMPLED_ROWS]
    vectors, is_cosine = dataset.original.vectors[drawn], options.metric == "cosine"
    sample = draw_sample(vectors, labels.codes[drawn], batches[drawn], is_cosine)
    sides = measured.within_labels.jackknife, measured.conservation.jackknife
    return check, Evidence(name, *sides, measured.variances, len(np.unique(firsts)), sample)


def _without_repeats(
    firsts: np.ndarray, dataset: Dataset, batches: np.ndarray, k: int
) -> np.ndarray:
    """Return the row that stands in for each: the first of its repeats, or else itself.

    Repeats would be each other's neighbours, and make their batch look apart. Identical rows are
    no repeats if they span batches or labels, or are a large part of one: those are the data.
    """
    rows, labels = np.arange(len(firsts)), dataset.label_codes
    strata = strata_of(np.zeros_like(batches) if labels is None else labels + 1, batches)[1]
    spans_several = np.bincount(firsts, strata != strata[firsts])[firsts] > 0
    limits = np.maximum(2, MAX_REPEATED_SHARE * np.bincount(strata)[strata])
    stand_ins = np.where(spans_several | (np.bincount(firsts)[firsts] > limits), rows, firsts)
    is_counted = (stand_ins == rows) & (True if labels is None else labels >= 0)
    return stand_ins if is_counted.sum() > k else rows


def _encode_batches(source: object, dataset: Dataset, of: str) -> tuple[np.ndarray, np.ndarray]:
    codes, names = encode_partition(source, dataset.n_rows, "batch", of, str)
    if len(names) == 1:
        raise InputError("every row is in the same batch, so there is nothing to mix")
    counts = {"batch": len(names), "labels": len(dataset.labels.names) if dataset.labels else 0}
    for name, count in counts.items():
        if count > MAX_CLASSES:
            raise InputError(
                f"{name} has {count:,} different values, and the limit for judging batches is "
                f"{MAX_CLASSES:,}; is it the right column?"
            )
    return codes, np.array(names, object)


def _undefined(measured: Measured, labels: Labels | None) -> dict[str, str]:
    mixing = f"no label has {MIN_ROWS} rows in each of two batches"
    if not labels:
        mixing = f"no two batches have {MIN_ROWS} rows each"
    of_labels = f"it needs two labels, and one with {MIN_ROWS} rows"
    reasons = dict.fromkeys(("mixing", "kbet", "bras"), mixing)
    reasons["overall"] = of_labels if "mixing" in measured.scores else mixing
    return {
        name: reasons.get(name, of_labels)
        for name in BATCH_SCORES
        if name not in measured.scores and (labels or name not in SCORES_NEEDING_LABELS)
    }


def _by_label(measured: Measured, labels: Labels | None) -> Columns:
    if not labels:
        return {}
    sizes = measured.within_labels.sizes
    table = {"label": labels.names, "size": sizes.sum(axis=1), "n_batches": (sizes > 0).sum(axis=1)}
    return table | {n: measured.by_label[n] for n in BATCH_SCORES if n in measured.by_label}


def _by_batch(measured: Measured, labels: Labels | None, batch_names: np.ndarray) -> Columns:
    found = measured.within_labels
    cells = np.nonzero(found.sizes)
    table = {"label": labels.names[cells[0]]} if labels else {}
    return table | {
        "batch": batch_names[cells[1]],
        "size": found.sizes[cells],
        "mixing": found.mixing[cells],
        "unmixed": found.is_unmixed[cells],
    }
