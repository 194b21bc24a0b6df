"""Notes on inputs whose scores are easy to misread."""

import re
from collections.abc import Iterator

import numpy as np

from niceness.auditing.inputs import Side, Subject
from niceness.auditing.measuring import Measurement, fitted_scale
from niceness.auditing.options import MOST_MAP_DIMENSIONS, Options
from niceness.base.errors import WARNING
from niceness.base.wording import counted
from niceness.data.columns import column_deviations
from niceness.data.labels import Labels
from niceness.data.sparse import is_sparse
from niceness.engine.metrics import PACKED_HAMMING, PRODUCT_METRICS, holds_bytes
from niceness.measures.catalog import OF_PAIRS

FAR_SCALE = 1.5
ANGLE_METRICS = ("cosine", "dot", "correlation")
BIT_METRICS = ("hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# Standardizing is suggested when this share of the columns holds this share of the variance.
FEW_COLUMNS, NEARLY_ALL = 0.125, 0.95


def advice(subject: Subject, found: Measurement, options: Options) -> Iterator[str]:
    if found.side:
        if options.wants(*OF_PAIRS):
            yield from _on_scale(subject.side, found.side, found.scale)
        widths = (side.data.vectors.shape[1] for side in (subject.side, found.side))
        if not (options.metric == "dot" and found.side.data.transformer):  # made for products
            yield from on_map_metric(next(widths), next(widths), found.side.name, options)
        yield from _on_lists(found.side)
    for side in filter(None, (subject.side, found.side)):
        yield from _on_bytes(side)
    yield from on_columns(subject.side.data.vectors, options)
    if subject.labels:
        yield from on_labels(subject.labels)


def _on_scale(original: Side, reduced: Side, scale: float) -> Iterator[str]:
    if original.space.spread.longest and not reduced.space.spread.longest:
        yield (
            f"{reduced.name} collapsed every row to one point, so its neighbour scores are those "
            "of chance."
        )
    fitted = fitted_scale(original.space, reduced.space)
    if fitted and not 1 / FAR_SCALE < scale / fitted < FAR_SCALE:
        yield (
            f"Distances in {reduced.name} are typically {scale / fitted:.3g} times the original's. "
            "If its unit is arbitrary, as with t-SNE and UMAP, set scale to 'fit' (--scale fit) "
            "before reading the distance scores."
        )


def on_columns(vectors: np.ndarray, options: Options) -> Iterator[str]:
    if options.standardize or options.metric not in PRODUCT_METRICS or is_sparse(vectors):
        return
    # A fixed share of the rows shows a lopsided variance as well as all of them.
    deviations = column_deviations(vectors[:: max(1, len(vectors) // 2500)])
    deviations = np.sort(deviations[deviations > 0])[::-1]
    if len(deviations) < 3:
        return
    variances = (deviations / deviations[0]) ** 2
    needed = int(np.searchsorted(variances.cumsum(), NEARLY_ALL * variances.sum())) + 1
    if needed <= max(1, FEW_COLUMNS * len(variances)):
        yield (
            f"Nearly all the variance lies in {needed} of the {vectors.shape[1]} columns, so the "
            "rest hardly affect distances. If the columns have different units, set standardize "
            "(--standardize)."
        )


def on_labels(labels: Labels) -> Iterator[str]:
    if labels.n_missing:
        yield (
            f"The label scores leave out {counted(labels.n_missing, 'row')} with no label, and "
            f"compare the other {len(labels.rows):,} among themselves."
        )
    if len(labels.names) == 1:
        yield "Every row has the same label, so the label scores say nothing."
    elif len(labels.names) == len(labels.rows):
        yield "No two rows share a label, so the label scores say nothing. Are these ids?"
    yield from (WARNING + text for text in labels.warnings)


def _on_bytes(side: Side) -> Iterator[str]:
    vectors = side.data.vectors
    if side.metric in BIT_METRICS:
        some = vectors[:: max(1, len(vectors) // 1000)]
        if holds_bytes(some) and some.min() + 127.0 < some.max():
            yield (
                f"{WARNING}{side.metric} compares the whole bytes of {side.name}. If they are "
                f"packed bits, use the metric {PACKED_HAMMING}, or unpack them."
            )


def on_map_metric(width: int, reduced_width: int, name: str, options: Options) -> Iterator[str]:
    is_map = reduced_width <= MOST_MAP_DIMENSIONS < width
    if is_map and options.reduced_metric is None and options.metric in ANGLE_METRICS:
        yield (
            f"{WARNING}{options.metric} was applied to the {counted(reduced_width, 'dimension')} "
            f"of {name} too, where it sees only directions from the origin. A map is read by "
            "plain distance: set reduced_metric to 'euclidean' (--reduced-metric euclidean)."
        )


def _on_lists(side: Side) -> Iterator[str]:
    if re.search("IVF|IMI", spec := side.data.codec_spec) and "nprobe=all" not in spec:
        yield (
            f"{WARNING}{side.name} is audited by its codes alone. Its search probes only some "
            "lists, and finds less; shrink (--codecs) measures that."
        )
