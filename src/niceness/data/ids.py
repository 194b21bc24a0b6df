"""Matching the rows of two files by their ids."""

import numpy as np

from niceness.base.errors import InputError


def row_order(
    wanted: np.ndarray, found: np.ndarray, titles: tuple[str, str], is_guess: bool
) -> np.ndarray | None:
    """Where each wanted id stands among those found; None if the rows already correspond.

    `is_guess` says that the ids may be no more than a data frame's index.
    """
    wanted, found = wanted.astype(str), found.astype(str)
    if np.array_equal(wanted, found):
        return None
    is_shuffle = np.array_equal(np.sort(wanted), np.sort(found))
    if is_guess and (counts_up(wanted) or counts_up(found)):
        if not is_shuffle:
            return None
        raise InputError(
            f"{titles[0]} and {titles[1]} number their rows in different orders; name that column "
            "with --id to match by it, or remove it from one file to match by position"
        )
    for ids, others, title, other in ((wanted, found, *titles), (found, wanted, *titles[::-1])):
        distinct, counts = np.unique(ids, return_counts=True)
        if counts.max() > 1:
            raise InputError(
                f"{title} repeats the id {str(distinct[counts.argmax()])!r}, so its rows cannot be "
                f"matched with those of {other}; make the ids unique"
            )
        if (lacking := np.setdiff1d(distinct, others)).size:
            raise InputError(
                f"{other} lacks {len(lacking):,} of the ids in {title}, such as "
                f"{str(lacking[0])!r}; give both files the same rows"
            )
    return np.argsort(found)[np.argsort(np.argsort(wanted))]


def counts_up(ids: np.ndarray) -> bool:
    return ids[0] in ("0", "1") and np.array_equal(
        ids, (int(ids[0]) + np.arange(len(ids))).astype(str)
    )
