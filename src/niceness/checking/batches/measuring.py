"""Running the measurements of batches and of labels, on rows that are in random order."""

from dataclasses import dataclass, field

import numpy as np

from niceness.base.values import Estimate, exact_estimate
from niceness.checking.batches import centroids
from niceness.checking.batches.conservation import Conservation, connectivity, conservation
from niceness.checking.batches.counts import MIN_ROWS
from niceness.checking.batches.fields import WEIGHTS
from niceness.checking.batches.graph_error import N_DRAWS, within
from niceness.checking.batches.lisi import lisi, rescaled
from niceness.checking.batches.neighbors import LabelRows, nearest_rows, search_drawn
from niceness.checking.batches.within_labels import WithinLabels
from niceness.checking.measuring import exact_if_small
from niceness.data.groups import rows_by_code
from niceness.graphs.knn import Knn
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options
from niceness.outputs.rows import Columns, fill_missing
from niceness.stats.proportions import median_interval


@dataclass
class Measured:
    """The values of one embedding. Without labels, all rows are taken to have the same one."""

    within_labels: WithinLabels
    recall: Estimate | None  # of the graph, if the neighbours are not exact
    scores: dict[str, Estimate]
    rows: Columns
    by_label: Columns = field(default_factory=dict)
    conservation: Conservation | None = None
    variances: centroids.Variances | None = None
    jackknife: np.ndarray | None = None  # of the overall score


def measure(dataset: Dataset, batches: np.ndarray, folds: np.ndarray, options: Options) -> Measured:
    """Measure iLISI among all rows, and everything else among those that have a label."""
    dataset = exact_if_small(dataset)
    if not (labels := dataset.labels) or not labels.n_missing:
        return _measure_labelled(dataset, batches, folds, options)
    labelled = exact_if_small(dataset.labelled_subset(options.k))
    own = batches[labels.rows], folds[labels.rows]
    measured = _measure_labelled(labelled, *own, options, with_ilisi=False)
    measured.rows = {n: fill_missing(v, labels.codes >= 0) for n, v in measured.rows.items()}
    knn = nearest_rows(dataset, options)
    _add_lisi(measured, dataset, knn, {"ilisi": batches}, options)
    measured.recall = measured.recall or (None if knn.is_exact else knn.recall)
    return measured


def _measure_labelled(
    dataset: Dataset,
    batches: np.ndarray,
    folds: np.ndarray,
    options: Options,
    with_ilisi: bool = True,
) -> Measured:
    labels = dataset.labels.codes if dataset.labels else np.zeros(dataset.n_rows, np.int32)
    knn = nearest_rows(dataset, options)
    sizes = np.zeros((labels.max() + 1, batches.max() + 1), int)
    np.add.at(sizes, (labels, batches), 1)
    mixed = WithinLabels(sizes, not dataset.uses_graph, options)
    label_rows = (LabelRows(dataset, rows, options) for rows in rows_by_code(labels))
    mixed.measure(label_rows, knn, batches, folds)
    recall = knn.recall if dataset.uses_graph else None
    measured = Measured(mixed, recall, mixed.scores(), dict(mixed.rows), dict(mixed.by_label))
    partitions = {"ilisi": batches} if with_ilisi else {}
    if len(sizes) > 1:
        partitions["clisi"] = labels
    _add_lisi(measured, dataset, knn, partitions, options)

    vectors, scores = dataset.original.vectors, measured.scores
    _add_bras(measured, centroids.bras(vectors, labels, batches), labels)
    variances = centroids.variances(vectors, labels, batches, folds, options.metric == "cosine")
    measured.variances = variances
    scores["batch_variance"] = exact_estimate(variances.share(variances.between_batches))
    if dataset.labels:
        scores["label_variance"] = exact_estimate(variances.share(variances.between_labels))
        measured.by_label["graph_connectivity"] = connected = connectivity(knn.members, labels)
        scores["graph_connectivity"] = exact_estimate(connected.mean())
    if len(sizes) > 1 and sizes.sum(axis=1).max() >= MIN_ROWS:
        kept = conservation(dataset.space, knn, labels, batches, folds, options)
        measured.conservation = kept
        scores["conservation"], measured.rows["conservation"] = kept.score, kept.by_row
        measured.by_label["conservation"] = kept.by_label
        if "mixing" in scores:
            _add_overall(measured, kept)
    return measured


def _add_lisi(
    measured: Measured, dataset: Dataset, knn: Knn, partitions: Columns, options: Options
) -> None:
    """Add each row's index, and their median. Its interval is that of the exact anchors' median."""
    if not partitions:
        return
    codes = np.array(list(partitions.values()), np.int32)
    indices, exact = lisi((knn.members, knn.keys), codes), None
    if not knn.is_exact:
        anchors = np.arange(min(N_DRAWS, dataset.n_rows))
        exact = lisi(search_drawn(dataset.space, anchors, knn.members.shape[1], options), codes)
    for at, name in enumerate(partitions):
        value = np.median(indices[at])
        limits = (value, value)
        if exact is not None:
            limits = median_interval(exact[at], 1 - options.confidence_level)
        scaled = rescaled(np.array([value, *limits]), codes[at].max() + 1)
        measured.scores[name] = within(*(scaled if name == "ilisi" else 1 - scaled[[0, 2, 1]]))
        measured.rows[name] = indices[at]


def _add_bras(measured: Measured, values: np.ndarray, labels: np.ndarray) -> None:
    measured.rows["bras"] = values
    measured.by_label["bras"] = means = np.bincount(labels, values) / np.bincount(labels)
    if np.isfinite(means).any():
        measured.scores["bras"] = exact_estimate(float(np.nanmean(means)))


def _add_overall(measured: Measured, kept: Conservation) -> None:
    weights, sides = np.array(list(WEIGHTS.values())), [measured.scores[name] for name in WEIGHTS]
    measured.scores["overall"] = within(*weights @ [(s.value, s.low, s.high) for s in sides])
    measured.jackknife = weights @ [measured.within_labels.jackknife, kept.jackknife]
