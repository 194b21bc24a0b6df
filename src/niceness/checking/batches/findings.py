"""The faults of an integration: labels that were merged, and batches that did not mix."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from niceness.base.errors import join_names
from niceness.base.wording import join_words, percent
from niceness.checking.batches.conservation import share_if_merged
from niceness.checking.batches.counts import MIN_ROWS
from niceness.checking.batches.measuring import Measured
from niceness.data.groups import rows_by_code
from niceness.data.labels import Labels, label_as_text
from niceness.outputs.finding import Finding

MAX_NAMES = 5


def quoted(names: Iterable[object]) -> str:
    """Join labels or batches for a sentence."""
    texts = [repr(label_as_text(name)) for name in names]
    return join_words(texts) if len(texts) <= MAX_NAMES else join_names(texts, MAX_NAMES - 1)


def collect_findings(
    measured: Measured, labels: Labels | None, batches: np.ndarray, batch_names: np.ndarray
) -> tuple[Finding, ...]:
    """Return the findings, merged labels first, and of each kind those with the most rows."""
    merged = _merged(measured, labels) if labels else ()
    kinds = (merged, _unmixed(measured, labels, batches, batch_names))
    return tuple(f for kind in kinds for f in sorted(kind, key=lambda f: -len(f.rows)))


def _merged(measured: Measured, labels: Labels) -> Iterator[Finding]:
    if measured.conservation is None:
        return
    shares, sizes = measured.conservation.merged, measured.within_labels.sizes.sum(axis=1)
    for codes in rows_by_code(connected_components(shares, directed=False)[1]):
        if len(codes) == 1:
            continue
        text = f"The labels {quoted(labels.names[codes])} are each merged with another of them."
        if len(codes) == 2:
            small, large = codes if shares[codes[0], codes[1]] else codes[::-1]
            one, other = quoted(labels.names[[small]]), quoted(labels.names[[large]])
            text = (
                f"The labels {one} and {other} are merged: around the rows of {one}, "
                f"{percent(shares[small, large])} of the neighbours with either label have "
                f"{other}. As one label, it would be "
                f"{percent(float(share_if_merged(sizes[small], sizes[large])))}."
            )
        rows = np.flatnonzero(np.isin(labels.codes, codes))
        yield Finding("merged", text, rows, tuple(labels.names[codes].tolist()))


def _unmixed(
    measured: Measured, labels: Labels | None, batches: np.ndarray, batch_names: np.ndarray
) -> Iterator[Finding]:
    found, codes = measured.within_labels, labels.codes if labels else np.zeros(len(batches), int)
    for code in np.flatnonzero(found.is_unmixed.any(axis=1)):
        is_unmixed, names = found.is_unmixed[code], labels.names[[code]] if labels else np.empty(0)
        values = found.mixing[code, is_unmixed]
        named = quoted(batch_names[is_unmixed][np.argsort(values, kind="stable")])
        text = f"batches {named} are" if len(values) > 1 else f"batch {named} is"
        are_all = len(values) == np.count_nonzero(found.sizes[code] >= MIN_ROWS)
        text += " not mixed" if are_all else " not mixed with the other batches"
        extremes = dict.fromkeys(f"{value:.2f}" for value in (values.min(), values.max()))
        text = f"{text} (mixing {' to '.join(extremes)})."
        text = f"In the label {quoted(names)}, {text}" if labels else text[0].upper() + text[1:]
        rows = np.flatnonzero((codes == code) & is_unmixed[batches])
        yield Finding("unmixed", text, rows, tuple(names.tolist()))
