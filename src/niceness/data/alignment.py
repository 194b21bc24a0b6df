"""Matching the rows of pandas objects by their index."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from niceness.base.errors import InputError
from niceness.data.blocks import bounded_sample
from niceness.data.names import has_default_index, row_names
from niceness.data.sparse import is_sparse
from niceness.data.vectors import any_matrix, is_anndata

COMPARED_ROWS, SIGNIFICANCE = 500, 1e-3


class Aligner:
    """Puts objects in the row order of `reference`, which `title` names.

    `align` is True to go by index, False to go by position, and None to go by index wherever both
    have one that names the same rows. `notes` says what was done.
    """

    def __init__(self, reference: Any, title: str, align: bool | None) -> None:
        self.reference, self.title, self.align = reference, title, align
        self.notes: list[str] = []
        self._positional: list[Any] = []  # indexes that turned out to be mere positions

    def __call__(self, other: Any, name: str) -> Any:
        ours, theirs = row_names(self.reference), row_names(other)
        if self.align is False or ours is None or theirs is None or ours.equals(theirs):
            return other
        if not self.align and not self._names_same_rows(other):
            return other
        if not (ours.is_unique and theirs.is_unique):
            raise InputError(
                f"the index of {self.title} or {name} repeats a name, so they cannot be aligned; "
                "make it unique, or pass align=False to go by position"
            )
        if ((order := theirs.get_indexer(ours)) < 0).any():
            raise InputError(
                f"{name} lacks {(order < 0).sum():,} of the row names of {self.title}, such as "
                f"{ours[order.argmin()]!r}; give both the same rows, or pass align=False"
            )
        ordered = other[order] if is_anndata(other) else other.iloc[order]
        if not self.align and self._is_positional(other, ordered):
            self.notes.append(
                f"The rows of {name} are matched with those of {self.title} by position, which "
                "fits the data clearly better than their indexes do."
            )
            return other
        self.notes.append(f"The rows of {name} are matched with those of {self.title} by index.")
        return ordered

    def _names_same_rows(self, other: Any) -> bool:
        ours, theirs = row_names(self.reference), row_names(other)
        is_shared, has_numbers = ours.isin(theirs), ours.dtype.kind in "iu"
        if len(ours) != len(theirs):
            return bool(is_shared.all()) and not has_default_index(self.reference)
        # Part of an index of numbers may overlap with another by chance.
        has_numbers = has_numbers or has_default_index(self.reference) or has_default_index(other)
        moved = np.asarray(ours, object)[is_shared] != np.asarray(theirs, object)[is_shared]
        return bool(is_shared.mean() >= (1 if has_numbers else 0.5) and moved.any())

    def _is_positional(self, other: Any, ordered: Any) -> bool:
        """Return whether an index that counts from 0 holds positions, and not names.

        A frame that is made afresh from shuffled rows has such an index. The wrong reading pairs
        rows at random, so the data shows which is right.
        """
        theirs = row_names(other)
        if any(theirs.equals(known) for known in self._positional):
            return True
        is_ambiguous = has_default_index(self.reference) or has_default_index(other)
        if not is_ambiguous or len(theirs) != len(row_names(ordered)):
            return False
        rows = bounded_sample(np.arange(len(theirs)), COMPARED_ROWS, seed=0)
        nearest = _dissimilarities(self.reference, rows).argmin(axis=1)
        by_position, by_index = (
            _dissimilarities(reading, rows)[np.arange(len(rows)), nearest]
            for reading in (other, ordered)
        )
        wins, trials = int((by_position < by_index).sum()), int((by_position != by_index).sum())
        if trials and binomtest(wins, trials, alternative="greater").pvalue < SIGNIFICANCE:
            self._positional.append(theirs)
            return True
        return False


def aligned(other: Any, name: str, reference: Any, of: str, align: bool | None) -> Any:
    return Aligner(reference, of, align)(other, name)


def _dissimilarities(source: Any, rows: np.ndarray) -> np.ndarray:
    """Between these rows: distances of vectors, or whether single values differ."""
    from sklearn.metrics import pairwise_distances
    from sklearn.preprocessing import scale

    some = source[rows] if is_anndata(source) else source.iloc[rows]
    try:
        vectors = any_matrix(some, "it")
        found = pairwise_distances(scale(vectors.astype(float), with_mean=not is_sparse(vectors)))
    except ValueError:  # one column, or no numbers
        codes = some.reset_index(drop=True).squeeze().astype(str).to_numpy().reshape(len(rows), -1)
        found = (codes[:, None, 0] != codes[:, 0]).astype(float)
    np.fill_diagonal(found, np.inf)
    return found
