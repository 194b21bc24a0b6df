"""Encoding class labels of any type as integer codes. Some rows may be unlabelled."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from niceness.base.errors import InputError, join_names
from niceness.data.column import distinct_values, present_values

NO_LABEL = -1
# A heuristic: labels with fewer distinct numbers are always classes, never a quantity.
MIN_QUANTITY_VALUES = 10
# Such a label may mean "missing". It stays a class unless the user says so, but raises a warning.
MISSING_MARKERS = ("na", "n/a", "nan", "null", "none", "<na>", "?", "__hive_default_partition__")


class NoLabels(InputError):
    """No row has a label, which is the usual start of labelling."""


@dataclass(frozen=True)
class Labels:
    """Row `i` has the label `names[codes[i]]`, unless its code is `NO_LABEL`."""

    codes: np.ndarray
    names: np.ndarray
    warnings: tuple[str, ...] = ()

    @cached_property
    def rows(self) -> np.ndarray:
        """The numbers of the rows that have a label."""
        return np.flatnonzero(self.codes != NO_LABEL)

    @property
    def n_missing(self) -> int:
        return len(self.codes) - len(self.rows)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The names as floats, if they are numbers or the text of numbers with fractions."""
        if self.names.dtype.kind in "iuf":
            return self.names.astype(float)
        with suppress(ValueError):
            values = np.array([float(str(name).replace(",", ".")) for name in self.names.tolist()])
            return values if np.isfinite(values).all() and (values % 1).any() else None
        return None

    @property
    def may_be_quantity(self) -> bool:
        """Whether there are enough distinct numbers to be a regression target."""
        return len(self.names) >= MIN_QUANTITY_VALUES and self.numbers is not None

    @property
    def is_fractional(self) -> bool:
        """Whether they are numbers with fractions, and most rows have one of their own."""
        are_many = len(self.names) > max(2 * MIN_QUANTITY_VALUES, len(self.rows) / 2)
        return are_many and self.numbers is not None and bool((self.numbers % 1).any())


def check_labels(
    source: object,
    n_rows: int,
    name: str = "labels",
    of: str = "original",
    unlabelled: object = None,
    takes_quantities: bool = False,
) -> Labels:
    """Return the encoded labels, with warnings about any that look like mistakes.

    `unlabelled` lists values that mean no label, besides None, NaN and empty text. Floats that are
    evidently a measurement are refused, unless the caller `takes_quantities`.
    """
    values, is_present = present_values(source, n_rows, name, of)
    names, codes = distinct_values(values)
    markers = np.ravel(np.asarray([] if unlabelled is None else unlabelled, object)).tolist()
    marker_texts = set(map(label_as_text, markers))
    is_class = np.array([label_as_text(name) not in marker_texts for name in names.tolist()], bool)
    renumbered = np.where(is_class, is_class.cumsum() - 1, NO_LABEL)
    if not len(names := names[is_class]):
        raise NoLabels(f"{name} has no value in any row; pass labels, or leave them out")
    all_codes = np.full(n_rows, NO_LABEL, np.int32)
    all_codes[is_present] = renumbered[codes]
    warnings = list(_warn_of_lookalikes(names)) if names.dtype == object else []
    if uses_default_missing_markers(markers):
        warnings += _warn_of_missing_markers(names, name)
    labels = Labels(all_codes, names, tuple(warnings))
    if not takes_quantities and names.dtype.kind == "f" and labels.is_fractional:
        raise InputError(
            f"{name} has {len(names):,} different fractional values, like a measurement; "
            "bin them into classes, or judge them as a quantity with check"
        )
    return labels


def uses_default_missing_markers(unlabelled: Sequence[object] | None) -> bool:
    """Return whether text such as "NA" may mean no label. Listing empty text turns that off."""
    return "" not in (unlabelled or ())


def label_as_text(value: object) -> str:
    """Return a label as one would type it on the command line."""
    return str(value).strip().removesuffix(".0")


def normalize_text(text: str) -> str:
    """Return the text in NFKC form and lower case, without spaces or invisible characters."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in plain if not c.isspace() and unicodedata.category(c) != "Cf")


def _warn_of_lookalikes(names: np.ndarray) -> Iterator[str]:
    groups = defaultdict(list)
    for name in names.tolist():
        groups[normalize_text(name).rstrip(".,;")].append(ascii(name))
    if alike := [" and ".join(group) for group in groups.values() if len(group) > 1]:
        yield (
            "some labels differ only in case, spaces, final punctuation or Unicode form, and count "
            f"as different classes: {join_names(alike, most=5)}."
        )


def _warn_of_missing_markers(names: np.ndarray, name: str) -> Iterator[str]:
    texts = [label_as_text(value) for value in names.tolist()]
    # Beside 0 and more, -1 is scikit-learn's mark of no label. Beside 1 alone it is a class.
    is_marker = "0" in texts and len(texts) > 2 and "-2" not in texts
    if suspects := [t for t in texts if t.lower() in MISSING_MARKERS or (t == "-1" and is_marker)]:
        yield (
            f"{suspects[0]!r} in {name} counts as a class. If it means no label, pass it as "
            f"unlabelled (--unlabelled={suspects[0]})."
        )
