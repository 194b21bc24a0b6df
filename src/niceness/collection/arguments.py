"""Checks of a collection's arguments, which all end before a transaction begins."""

import json
import math
import numbers
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np

from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.base.types import SearchMetric
from niceness.collection.rows import Batch, Field, Id
from niceness.data.ids import as_collection
from niceness.data.names import column_names
from niceness.data.protocols import ArrowColumn, HasColumns
from niceness.data.tensors import tensors_to_numpy
from niceness.data.vectors import MAX_SEARCHED_VALUE, as_batch, as_matrix

MAX_METADATA_DEPTH = 32
# SQLite has no such types, and as numbers True and 1 would be equal.
CONSTANTS = {True: b"true", False: b"false", None: b"null"}


def check_metric(metric: object) -> str | None:
    if metric is None or (isinstance(metric, str) and metric in get_args(SearchMetric)):
        return metric
    from niceness.engine.spaces.metrics import ALIASES

    known = one_of(metric, "metric", (*get_args(SearchMetric), "l2", "angular"))
    return ALIASES.get(known, known)


def check_rows(source: object, name: str, metric: str) -> tuple[np.ndarray, bool]:
    """Return a matrix that can be searched, and whether it was given as one 1-D vector."""
    if type(source) is np.ndarray and source.ndim == 1 and source.dtype.kind == "f" and source.size:
        matrix, is_one = source[None], True
    else:
        source, is_one = as_batch(source)
        matrix = as_matrix(source, name)
    if matrix.dtype in (np.float32, np.float64):
        peaks = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        if peaks.max() <= MAX_SEARCHED_VALUE and (metric != "cosine" or peaks.all()):
            return matrix, is_one
    from niceness.engine.search import check_searchable  # which converts them, or names the fault

    return check_searchable(matrix, name, metric), is_one


def columns_of(vectors: object) -> tuple[str, ...] | None:
    """Return the names of a table's columns, or of the values in one of its rows."""
    return None if type(vectors) is np.ndarray else column_names(as_batch(vectors)[0])


def check_ids(source: object) -> list[Id]:
    return [_check_id(item, row) for row, item in enumerate(_as_list(source))]


def _check_id(item: object, row: int) -> Id:
    if isinstance(item, str) and item:
        return check_text(item, f"the id in row {row}")
    is_whole = isinstance(item, float) and item.is_integer() and abs(item) < 2**53
    if is_whole or (isinstance(item, numbers.Integral) and not isinstance(item, bool)):
        return int(item)  # type: ignore[call-overload]
    raise InputError(f"ids has {item!r:.40} in row {row}; an id is an integer or non-empty text")


def check_batch(
    ids: object, vectors: object, documents: object, metadata: object, metric: str
) -> Batch | None:
    """Return the rows to write, or None if there are none."""
    if any(isinstance(given, set | frozenset) and len(given) > 1 for given in (ids, documents)):
        raise InputError("a set has no order by which to match the vectors; pass a list")
    names = check_ids(ids)
    if not names and not _as_list(vectors):
        return None
    matrix = check_rows(vectors, "vectors", metric)[0]
    texts, records = (None if given is None else _as_list(given) for given in (documents, metadata))
    for name, values in (("ids", names), ("documents", texts), ("metadata", records)):
        if values is not None and len(values) != len(matrix):
            raise InputError(
                f"{name} has a length of {len(values):,}, but vectors has {len(matrix):,} rows; "
                "pass one value for each row"
            )
    repeated, count = Counter(map(str, names)).most_common(1)[0]
    if count > 1:
        raise InputError(f"ids repeats {repeated!r}; pass each row once")
    if texts is not None:
        texts = [_check_document(text, row) for row, text in enumerate(texts)]
    if records is None:
        return Batch(names, matrix, columns_of(vectors), texts, None, [])
    fields = [_fields_of(record, row) for row, record in enumerate(records)]
    as_json = [None if record is None else _ENCODER.encode(record) for record in records]
    return Batch(names, matrix, columns_of(vectors), texts, as_json, fields)


def _as_list(source: Any) -> list[Any]:
    """Return a column as Python's own objects. A lone value, even a dict, is a list of one."""
    if isinstance(source, Mapping):
        return [source]
    if isinstance(source, HasColumns):
        raise InputError(
            "a table was given where one value for each row is needed; pass one of its columns "
            'or, as metadata, table.to_dict("records")'
        )
    values = as_collection(tensors_to_numpy(source))
    if isinstance(values, ArrowColumn):
        return values.to_pylist()
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _check_document(text: object, row: int) -> str | None:
    if not isinstance(text, str | None):
        raise InputError(f"documents has {text!r:.40} in row {row}; a document is text or None")
    return text and check_text(text, f"the document in row {row}")


def check_text(text: str, name: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            character = ascii(text[error.start])
            raise InputError(f"{name} has {character}, which is not valid Unicode") from None
    return str.__str__(text)


def field_value(value: object, name: str) -> int | float | str | bytes:
    """Return a JSON scalar as the table `fields` holds it."""
    if isinstance(value, str):
        return check_text(value, name)
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, bool | None):
        return CONSTANTS[value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise InputError(f"{name} has an integer of more than 64 bits; pass it as text")
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    remedy = "None" if isinstance(value, float) else "text, a number, True, False or None"
    raise InputError(f"{name} has {value!r:.60}, which JSON cannot hold; use {remedy}")


def _fields_of(record: object, row: int) -> set[Field]:
    if not isinstance(record, Mapping | None):
        raise InputError(f"metadata has {record!r:.40} in row {row}; pass a dict or None")
    return set(_flatten(record or {}, "", f"the metadata in row {row}", 0))


def _flatten(value: object, key: str, name: str, depth: int) -> Iterator[Field]:
    """Yield every scalar under its keys, joined by dots. A list's items share their list's key."""
    if isinstance(value, str | int | float | None):
        yield key, field_value(value, name)
    elif depth > MAX_METADATA_DEPTH:
        raise InputError(f"{name} is nested more than {MAX_METADATA_DEPTH} deep")
    elif isinstance(value, Mapping):
        for own, item in value.items():
            if not isinstance(own, str):
                raise InputError(f"{name} has the key {own!r:.40}; keys must be text")
            own = check_text(own, name)
            yield from _flatten(item, f"{key}.{own}" if depth else own, name, depth + 1)
    elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        for item in value:
            yield from _flatten(item, key, name, depth + 1)
    else:
        yield key, field_value(value, name)


def _as_json_type(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else value.tolist()


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_json_type)
