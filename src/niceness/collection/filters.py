"""`where`: parsing a filter, and finding the rows that it allows.

A filter is a tree whose leaves are conditions on one key. SQLite finds each condition's rows from
the table `fields`, with keys and values as bound parameters, and NumPy combines them.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from niceness.base.errors import InputError, join_names
from niceness.collection.arguments import check_text, field_value
from niceness.collection.rows import MAX_PARAMETERS, select_serials
from niceness.data.blocks import spans

MAX_DEPTH, MAX_CONDITIONS = 16, 1000
COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
OPERATORS = ("$eq", "$ne", *COMPARISONS, "$in", "$nin")
# SQLite orders numbers before text, and text before bytes. By whether it is of text, these keep a
# range within one type.
SAME_TYPE = {False: "value < ''", True: "value >= '' AND value < x''"}


class Condition(NamedTuple):
    """A row meets it if one of its values under `key` is listed, or lies in the range."""

    key: str
    values: tuple[int | float | str | bytes, ...]
    comparisons: tuple[str, ...] = ()  # for a range, SQL's operator for each value

    @property
    def is_of_text(self) -> bool:
        return isinstance(self.values[0], str)

    def serials(self, connection: sqlite3.Connection, after: int = 0) -> np.ndarray:
        """Return the serials above `after` that meet it, in any order, and perhaps repeated."""
        # Given `after`, the plus makes SQLite read the newest rows and not the index of values.
        source = f"fields WHERE serial > ? AND {'+' if after else ''}key = ? AND"
        found = [np.zeros(0, np.int64)]
        for span in spans(len(self.values), MAX_PARAMETERS):
            values = self.values[span]
            tests = [f"value IN ({','.join('?' * len(values))})"]
            if self.comparisons:
                tests = [
                    *(f"value {each} ?" for each in self.comparisons),
                    SAME_TYPE[self.is_of_text],
                ]
            query = f"{source} {' AND '.join(tests)}"
            found.append(select_serials(connection, query, (after, self.key, *values)))
        return np.concatenate(found)


class Combination(NamedTuple):
    operator: str  # "$and", "$or", or "$not" of one part
    parts: tuple["Filter", ...]


Filter: TypeAlias = Condition | Combination


def parse_filter(where: object) -> Filter | None:
    """Return the filter, or None for None or an empty dict, which allow every row."""
    if where is None or (isinstance(where, Mapping) and not where):
        return None
    parsed = _parse(where, 1)
    if sum(1 for _ in conditions_in(parsed)) > MAX_CONDITIONS:
        raise InputError(f"where has more than {MAX_CONDITIONS:,} conditions; list values with $in")
    return parsed


def conditions_in(tree: Filter) -> Iterator[Condition]:
    if isinstance(tree, Condition):
        yield tree
    else:
        for part in tree.parts:
            yield from conditions_in(part)


def evaluate(tree: Filter, mask_of: Callable[[Condition], np.ndarray]) -> np.ndarray:
    """Return which rows the filter allows, given which rows meet each condition."""
    if isinstance(tree, Condition):
        return mask_of(tree)
    masks = (evaluate(part, mask_of) for part in tree.parts)
    if tree.operator == "$not":
        return ~next(masks)
    return reduce(np.logical_and if tree.operator == "$and" else np.logical_or, masks)


def allowed_serials(connection: sqlite3.Connection, tree: Filter | None) -> np.ndarray:
    """Return the serials that the filter allows, ascending."""
    if tree is None:
        return np.sort(select_serials(connection, "rows"))
    met = {condition: condition.serials(connection) for condition in conditions_in(tree)}
    allows_others = evaluate(tree, lambda _: np.zeros(1, bool))[0]
    rows = [select_serials(connection, "rows")] if allows_others else list(met.values())
    serials = np.unique(np.concatenate(rows))
    return serials[evaluate(tree, lambda condition: np.isin(serials, met[condition]))]


def _parse(where: object, depth: int) -> Filter:
    if depth > MAX_DEPTH:
        raise InputError(f"where is nested more than {MAX_DEPTH} deep; flatten it")
    if not isinstance(where, Mapping) or not where:
        raise InputError(
            f'where and each of its parts must be a dict such as {{"year": {{"$gte": 2020}}}}, not '
            f"{where!r:.60}"
        )
    parts: list[Filter] = []
    for key, value in where.items():
        if key in ("$and", "$or"):
            if not isinstance(value, list | tuple) or not value:
                raise InputError(f"{key} takes a list of one or more filters, not {value!r:.60}")
            parts.append(Combination(key, tuple(_parse(part, depth + 1) for part in value)))
        elif not isinstance(key, str) or key.startswith("$"):
            raise InputError(
                f"where has {key!r:.40}, in place of a key of the metadata, $and or $or"
            )
        elif isinstance(value, Mapping) and value:
            parts += _parse_operators(check_text(key, "where"), value)
        else:
            parts.append(_parse_operator(check_text(key, "where"), "$eq", value))
    return parts[0] if len(parts) == 1 else Combination("$and", tuple(parts))


def _parse_operators(key: str, operators: Mapping[object, object]) -> list[Filter]:
    """Return their filters, with all the comparisons as one range, which one value must meet."""
    parts = [_parse_operator(key, *each) for each in operators.items()]
    ranges = [part for part in parts if isinstance(part, Condition) and part.comparisons]
    if len(ranges) < 2:
        return parts
    if len({part.is_of_text for part in ranges}) > 1:
        raise InputError(f"the range on {key!r} has both a number and text; give one kind")
    values, comparisons = zip(*((p.values[0], p.comparisons[0]) for p in ranges), strict=True)
    return [*(part for part in parts if part not in ranges), Condition(key, values, comparisons)]


def _parse_operator(key: str, operator: object, operand: object) -> Filter:
    name = f"the filter on {key!r}"
    if not isinstance(operator, str) or operator not in OPERATORS:
        raise InputError(
            f"{name} has the unknown operator {operator!r:.40}; choose from "
            f'{join_names(OPERATORS)}, or name a nested key as in "author.name"'
        )
    items = list(operand) if isinstance(operand, list | tuple | set | range | np.ndarray) else None
    if operator in ("$in", "$nin") and items is None:
        raise InputError(f"{operator} takes a list, but {name} has {operand!r:.60}")
    if operator not in ("$in", "$nin") and (items is not None or isinstance(operand, Mapping)):
        raise InputError(f"{name} has {operand!r:.60}; give one value, or list several with $in")
    values = tuple(field_value(item, name) for item in ([operand] if items is None else items))
    if operator in COMPARISONS:
        if isinstance(values[0], bytes):
            raise InputError(f"{operator} takes a number or text, but {name} has {operand!r}")
        return Condition(key, values, (COMPARISONS[operator],))
    listed = Condition(key, values)
    return Combination("$not", (listed,)) if operator in ("$ne", "$nin") else listed
