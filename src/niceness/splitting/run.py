"""Splitting rows by the near duplicates that `check` finds, the user's groups and the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from niceness.base.errors import WARNING, InputError
from niceness.base.serialising.documents import document_json
from niceness.base.wording import percent
from niceness.checking.duplicates.near import first_with_same_code, linked_components
from niceness.checking.fields import is_quantity
from niceness.checking.run import run_checks
from niceness.data.groups import encode_partition
from niceness.data.labels import Labels, check_labels
from niceness.data.vectors import as_dense_or_sparse
from niceness.inputs.options import Options
from niceness.inputs.raw import RawInputs
from niceness.splitting.assignment import assign_parts

N_QUANTILES = 10  # by which a quantity is stratified
MAX_SIZE_ERROR = 0.25  # the share by which a part's size may be off before a warning says so


@dataclass(frozen=True)
class Split:
    names: np.ndarray
    parts: np.ndarray  # each row's place in `names`
    has_given_groups: bool
    groups: np.ndarray  # a code for each set of rows that stays together
    labels: Labels | None  # None too if they are a quantity
    is_approximate: bool  # since near duplicates came from a neighbour graph
    notes: tuple[str, ...]


def split_rows(
    raw: RawInputs,
    named_shares: Mapping[str, float] | Mapping[int, float],
    threshold: float | None,
    may_standardize: bool,
    options: Options,
) -> Split:
    """Return parts of about these shares of the rows. `raw.columns` may have `groups`."""
    names, shares = list(named_shares), np.array(list(named_shares.values()))
    n_rows = as_dense_or_sparse(raw.original, "vectors").shape[0]
    if n_rows < len(shares):
        raise InputError(f"{len(shares)} parts need at least as many rows, not {n_rows}")
    given = raw.columns.get("groups")
    codes = None if given is None else encode_partition(given, n_rows, "groups", "vectors", str)[0]
    options = replace(options, k=min(options.k, n_rows - 1))
    raw = replace(raw, columns={})
    check = run_checks({"vectors": raw.original}, raw, threshold, may_standardize, options)[0]
    groups = check.rows["split_group"]
    if codes is not None:
        firsts = np.append(first_with_same_code(groups), first_with_same_code(codes))
        groups = linked_components(np.tile(np.arange(n_rows), 2), firsts, n_rows)
    groups = np.unique(groups, return_inverse=True)[1]
    labels, strata = None, np.zeros(n_rows, int)
    if raw.labels is not None:
        labels = check_labels(raw.labels, n_rows, "labels", "vectors", options.unlabelled, True)
        strata = _strata(labels, is_quantity(check))
    parts = assign_parts(groups, strata, shares, options.seed)
    notes = (*raw.notes, *_check_sizes(parts, groups, shares, codes is not None))
    return Split(
        np.array(names, object if isinstance(names[0], str) else int),
        parts,
        codes is not None,
        groups,
        None if is_quantity(check) else labels,
        bool(check.graph),
        notes,
    )


def split_json(split: Split) -> str:
    sizes = dict(zip(map(str, split.names), np.bincount(split.parts).tolist(), strict=True))
    return document_json("split", {"sizes": sizes, "notes": split.notes})


def _strata(labels: Labels, are_numbers: bool) -> np.ndarray:
    """Return each row's class or quantile. Rows with no label are a stratum too."""
    codes = labels.codes
    if are_numbers and labels.numbers is not None:
        values = labels.numbers[codes]
        edges = np.quantile(values[labels.rows], np.arange(1, N_QUANTILES) / N_QUANTILES)
        codes = np.where(codes >= 0, edges.searchsorted(values), codes)
    return np.unique(codes, return_inverse=True)[1]


def _check_sizes(
    parts: np.ndarray, groups: np.ndarray, shares: np.ndarray, has_groups: bool
) -> list[str]:
    """Raise if a part is empty, and return a warning if large groups have made the parts uneven."""
    sizes, wanted = np.bincount(parts, minlength=len(shares)), shares * len(parts)
    cause = (
        f"the rows form {groups.max() + 1:,} sets that must stay together, the largest with "
        f"{percent(np.bincount(groups).max() / len(parts))} of them"
    )
    if has_groups:
        cause += " (groups that share a near duplicate count as one)"
    if not sizes.all():
        raise InputError(
            f"a part would be empty, since {cause}; ask for fewer or larger parts, or remove the "
            "duplicates first"
        )
    if (np.abs(sizes - wanted) <= MAX_SIZE_ERROR * wanted + 1).all():
        return []
    return [f"{WARNING}the parts' sizes are far from those asked for, since {cause}."]
