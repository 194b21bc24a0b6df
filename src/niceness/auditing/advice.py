"""Notes on inputs whose scores are easy to misread."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from niceness.auditing.inputs import Side, Subject
from niceness.auditing.measuring import Measurement, fitted_scale
from niceness.auditing.options import Options
from niceness.base.errors import listing
from niceness.data.columns import column_deviations
from niceness.data.labels import Labels
from niceness.data.sparse import is_sparse
from niceness.engine.metrics import PRODUCT_METRICS

FAR_SCALE = 1.5
# Standardizing is suggested when this share of the columns holds this share of the variance.
FEW_COLUMNS, NEARLY_ALL = 0.125, 0.95


def advice(subject: Subject, found: Measurement, options: Options) -> Iterator[str]:
    if found.side:
        yield from _on_scale(subject.side, found.side, found.scale)
    vectors = subject.side.data.vectors
    if not options.standardize and options.metric in PRODUCT_METRICS and not is_sparse(vectors):
        yield from _on_columns(vectors)
    if subject.labels:
        yield from _on_labels(subject.labels)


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


def _on_columns(vectors: np.ndarray) -> Iterator[str]:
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


def _on_labels(labels: Labels) -> Iterator[str]:
    if len(labels.names) == 1:
        yield "Every row has the same label, so the label scores say nothing."
    elif len(labels.names) == len(labels.codes):
        yield "No two rows share a label, so the label scores say nothing. Are these ids?"
    spellings = defaultdict(list)
    for name in labels.names.tolist() if labels.names.dtype.kind == "U" else ():
        spellings["".join(name.casefold().split())].append(repr(name))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        yield (
            f"Warning: some labels differ only in case or spaces, and count as different classes: "
            f"{listing(alike, most=5)}."
        )
