"""The faults of an integration: labels that were merged, and batches that did not mix."""

from collections.abc import Iterable, Iterator

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import join_words, percent
from niceness.checking.batches.conservation import Conservation, share_if_merged
from niceness.checking.batches.measuring import Measured
from niceness.data.labels import Labels, label_as_text
from niceness.outputs.finding import Finding

MAX_NAMES = 4


def quoted(names: Iterable[object]) -> str:
    """Join labels or batches for a sentence."""
    texts = [repr(label_as_text(name)) for name in names]
    return join_words(texts) if len(texts) <= MAX_NAMES else join_names(texts, MAX_NAMES - 1)


def collect_findings(
    measured: Measured, labels: Labels | None, batches: np.ndarray, batch_names: np.ndarray
) -> tuple[Finding, ...]:
    """Return the findings, merged labels first, and of each kind those with the most rows."""
    kinds = [_unmixed(measured, labels, batches, batch_names)]
    if labels and (kept := measured.conservation):
        sizes = measured.within_labels.sizes.sum(axis=1)
        kinds[:0] = (
            _merged(kept, labels, sizes),
            _merged_in_batch(kept, labels, batches, batch_names),
        )
    return tuple(f for kind in kinds for f in sorted(kind, key=lambda f: -len(f.rows)))


def _merged(kept: Conservation, labels: Labels, sizes: np.ndarray) -> Iterator[Finding]:
    shares = kept.merged
    for small in np.flatnonzero(shares.any(axis=1)):
        larger = np.flatnonzero(shares[small])
        larger = larger[np.argsort(-shares[small, larger], kind="stable")]
        one, other = quoted(labels.names[[small]]), quoted(labels.names[larger])
        text = f"The label {one} is merged with {other}"
        if len(larger) == 1:
            expected = share_if_merged(sizes[small], sizes[larger[0]])
            text += (
                f": counting only these two labels, {percent(shares[small, larger[0]])} of the "
                f"neighbours of {one} are {other}. As one label, it would be "
                f"{percent(float(expected))}"
            )
        names = tuple(labels.names[[small, *larger]].tolist())
        yield Finding("merged", f"{text}.", np.flatnonzero(labels.codes == small), names)


def _merged_in_batch(
    kept: Conservation, labels: Labels, batches: np.ndarray, batch_names: np.ndarray
) -> Iterator[Finding]:
    for label, batch, other in kept.merged_in_batch:
        names = labels.names[[label, other]]
        text = (
            f"In batch {quoted(batch_names[[batch]])}, the label {quoted(names[:1])} is merged "
            f"with others, most of all {quoted(names[1:])}: only "
            f"{percent(kept.own_shares[label, batch])} of those rows' neighbours have their label."
        )
        rows = np.flatnonzero((labels.codes == label) & (batches == batch))
        yield Finding("merged_in_batch", text, rows, tuple(names.tolist()))


def _unmixed(
    measured: Measured, labels: Labels | None, batches: np.ndarray, batch_names: np.ndarray
) -> Iterator[Finding]:
    found, codes = measured.within_labels, labels.codes if labels else np.zeros(len(batches), int)
    for code in np.flatnonzero(found.is_unmixed.any(axis=1)):
        is_unmixed, names = found.is_unmixed[code], labels.names[[code]] if labels else np.empty(0)
        values = found.mixing[code, is_unmixed]
        named = quoted(batch_names[is_unmixed][np.argsort(values, kind="stable")])
        text = f"batches {named} are" if len(values) > 1 else f"batch {named} is"
        are_all = len(values) == np.count_nonzero(found.sizes[code])
        text += " not mixed" if are_all else " not mixed with the other batches"
        extremes = dict.fromkeys(f"{value:.2f}" for value in (values.min(), values.max()))
        text = f"{text} (mixing {' to '.join(extremes)})."
        text = f"In the label {quoted(names)}, {text}" if labels else text[0].upper() + text[1:]
        rows = np.flatnonzero((codes == code) & is_unmixed[batches])
        yield Finding("unmixed", text, rows, tuple(names.tolist()))
