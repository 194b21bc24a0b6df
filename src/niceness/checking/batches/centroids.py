"""What sums of rows give exactly: BRAS, and the variance between labels and between batches."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from niceness.checking.batches.counts import N_FOLDS
from niceness.data.blocks import spans
from niceness.data.groups import rows_by_code
from niceness.data.sparse import Matrix, is_sparse
from niceness.linalg.unit_rows import unit_rows

BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Variances:
    """Sums of squares over all rows, and then without each fold, with their degrees of freedom."""

    between_labels: np.ndarray
    between_batches: np.ndarray  # of one label
    within_batches: np.ndarray
    freedom: np.ndarray  # of the three, along the first axis

    def share(self, squares: np.ndarray) -> float:
        total = self.between_labels[0] + self.between_batches[0] + self.within_batches[0]
        return float(squares[0] / total) if total > 0 else 0.0

    def beside_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the batches' variance and the rest, each as a share of it plus the labels'.

        Chance moves centroids apart too. That part is taken off, so that noise changes neither
        the labels' variance nor the batches'.
        """
        by_chance = self.freedom[:2] * self.within_batches / self.freedom[2].clip(min=1)
        labels, batches = (np.array([self.between_labels, self.between_batches]) - by_chance).clip(
            0
        )
        first, second = (
            np.divide(part, part + labels, out=np.ones(len(part)), where=labels > 0)
            for part in (batches, self.within_batches)
        )
        return first, second


def variances(
    vectors: Matrix, labels: np.ndarray, batches: np.ndarray, folds: np.ndarray, is_cosine: bool
) -> Variances:
    """Return a nested analysis of variance. Under cosine it is of the rows at unit length."""
    firsts, strata = strata_of(labels, batches)
    origin = dense_rows(vectors, np.arange(1), is_cosine)

    def totals(rows: np.ndarray) -> tuple[np.ndarray, float]:
        sums, squares = np.zeros((len(firsts), vectors.shape[1])), 0.0
        for block in _blocks(vectors, rows):
            values = dense_rows(vectors, block, is_cosine) - origin
            sums += _indicator(strata[block], len(firsts)) @ values
            squares += np.vdot(values, values)
        return sums, squares

    all_sums, all_squares = totals(np.arange(len(labels)))
    by_label, columns = _indicator(labels[firsts], labels.max() + 1), []
    for fold in range(-1, N_FOLDS):
        sums, squares = totals(np.flatnonzero(folds == fold))
        sums, sizes = all_sums - sums, np.bincount(strata[folds != fold], minlength=len(firsts))
        levels = [(sums.sum(axis=0)[None], sizes.sum()[None]), (by_label @ sums, by_label @ sizes)]
        levels.append((sums, sizes))
        explained = [np.square(s).sum(axis=1) @ (1 / n.clip(min=1)) for s, n in levels]
        counts = [np.count_nonzero(n) for _, n in levels]
        columns.append(np.diff([[*explained, all_squares - squares], [*counts, sizes.sum()]]))
    squares_of, freedom = np.stack(columns, axis=-1).clip(min=0)
    return Variances(squares_of[0], squares_of[1], squares_of[2], freedom)


def bras(vectors: Matrix, labels: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return each row's batch-removal-adapted silhouette (Rautenstrauch and Ohler 2025), or NaN.

    It uses cosine distances, whose mean over a set of rows is a dot product with their sum.
    """
    values = np.full(len(labels), np.nan)
    for rows in rows_by_code(labels):
        _, own, sizes = np.unique(batches[rows], return_inverse=True, return_counts=True)
        if len(sizes) in (1, len(rows)):
            continue
        parts = _blocks(vectors, np.arange(len(rows)))
        sums = np.zeros((len(sizes), vectors.shape[1]))
        for part in parts:
            sums += _indicator(own[part], len(sizes)) @ dense_rows(vectors, rows[part], True)
        for part in parts:
            units, n_own = dense_rows(vectors, rows[part], True), sizes[own[part]]
            to_own = np.einsum("ij,ij->i", units, sums[own[part]])
            to_self = np.einsum("ij,ij->i", units, units)
            inside = 1 - (to_own - to_self) / (n_own - 1).clip(min=1)
            outside = 1 - (units @ sums.sum(axis=0) - to_own) / (len(rows) - n_own)
            larger = np.maximum(inside, outside)
            is_defined = (n_own > 1) & (larger > 1e-12)
            values[rows[part]] = 1 - is_defined * np.abs(outside - inside) / larger.clip(min=1e-12)
    return values.clip(0, 1)


def strata_of(labels: np.ndarray, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each batch of each label, and the number of each row's own."""
    codes = labels.astype(int) * (int(batches.max()) + 1) + batches
    return np.unique(codes, return_index=True, return_inverse=True)[1:]


def less_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each row less the mean of the rows that have its code."""
    sizes = np.bincount(codes)
    return values - (_indicator(codes, len(sizes)) @ values)[codes] / sizes[codes, None]


def _blocks(vectors: Matrix, rows: np.ndarray) -> list[np.ndarray]:
    return [rows[span] for span in spans(len(rows), max(1, BLOCK_VALUES // vectors.shape[1]))]


def dense_rows(vectors: Matrix, rows: np.ndarray, at_unit_length: bool) -> np.ndarray:
    block = vectors[rows]
    values = block.toarray() if is_sparse(block) else block
    return unit_rows(values) if at_unit_length else values.astype(float)


def _indicator(codes: np.ndarray, n_codes: int) -> csr_array:
    entries = np.ones(len(codes)), (codes, np.arange(len(codes)))
    return csr_array(entries, (n_codes, len(codes)))
