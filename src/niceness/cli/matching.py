"""Matching the rows of two files by the names that both give them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from niceness.base.errors import InputError
from niceness.data.column import check_column
from niceness.data.ids import counts_up, row_order
from niceness.formats.source import Source


class Match(NamedTuple):
    order: np.ndarray | None  # None if the rows already correspond
    name: str  # of the other file's column


def match_by_names(
    ours: Source, n_rows: int, other: Source, ignored: Collection[str | None]
) -> Match | None:
    """By any columns of distinct text that hold the same names, whatever they are called."""
    titles, matches = (ours.path.name, other.path.name), []
    theirs = list(_name_columns(other, None, ignored))
    for _, wanted in _name_columns(ours, n_rows, ()) if theirs else ():
        for name, found in theirs:
            is_shared = np.isin(wanted, found)
            if 2 * is_shared.sum() >= max(len(wanted), len(found)):
                # A few names may be spelled otherwise, if the rest stand where they should.
                is_in_place = len(wanted) == len(found) and (wanted == found)[is_shared].all()
                matches.append(
                    Match(None if is_in_place else row_order(wanted, found, titles, False), name)
                )
    return agreed(matches, titles)


def agreed(matches: Sequence[Match], titles: tuple[str, str]) -> Match | None:
    for match in matches[1:]:
        if not np.array_equal(np.asarray(match.order), np.asarray(matches[0].order)):
            raise InputError(
                f"{matches[0].name!r} and {match.name!r} match the rows of {titles[1]} to those of "
                f"{titles[0]} in different ways; name the right one with --id"
            )
    return matches[0] if matches else None


def _name_columns(
    source: Source, n_rows: int | None, ignored: Collection[str | None]
) -> Iterator[tuple[str, np.ndarray]]:
    contents = source.contents
    for name in dict.fromkeys(filter(None, [contents.id_name, *contents.texts])):
        if name in ignored or name in contents.matrices:
            continue
        with suppress(InputError):  # a column with gaps, or of another length, names no rows
            values = source.column(name)
            names = check_column(values, n_rows or len(values), name, name).astype(str)
            if (name in contents.texts or not counts_up(names)) and len(set(names)) == len(names):
                plain = np.char.lower(np.char.strip(names))
                yield name, plain if len(set(plain)) == len(plain) else names
