"""A database, and the queries that are put to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.blocks import Rows, Selection
from niceness.data.labels import check_column, check_labels
from niceness.engine.search import check_searchable


@dataclass(frozen=True)
class Workload:
    database: Rows
    queries: np.ndarray  # in random order
    metric: str
    covers: str
    labels: np.ndarray | None = None
    query_labels: np.ndarray | None = None

    def asking(self, lines: slice | np.ndarray) -> "Workload":
        labels = None if self.query_labels is None else self.query_labels[lines]
        return replace(self, queries=self.queries[lines], query_labels=labels)

    def among(self, rows: np.ndarray) -> "Workload":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, database=self.database[rows], labels=labels)


def check_workload(
    vectors: np.ndarray, queries: Any, labels: Any, query_labels: Any, metric: str, seed: int
) -> Workload:
    """`queries` are vectors, or a mask over the rows of `vectors`."""
    if labels is None and query_labels is not None:
        raise InputError("query_labels need labels for the database too")
    codes = None if labels is None else check_labels(labels, len(vectors), of="vectors")
    if (mask := _as_mask(queries, len(vectors))) is not None:
        if query_labels is not None:
            raise InputError("queries that are rows of vectors have labels; leave query_labels out")
        asking, kept = np.flatnonzero(mask), np.flatnonzero(~mask)
        both: tuple[Any, Any] = (codes.codes[kept], codes.codes[asking]) if codes else (None, None)
        found = Workload(
            Selection(vectors, kept), vectors[asking], metric, "the marked rows", *both
        )
    else:
        queries = check_searchable(queries, "queries", metric, vectors.shape[1])
        asked = _coded(query_labels, codes.names, len(queries)) if codes else None
        found = Workload(
            vectors, queries, metric, "the given queries", codes.codes if codes else None, asked
        )
    # The bounds need a random order, and files are often sorted.
    return found.asking(np.random.default_rng(seed).permutation(len(found.queries)))


def _as_mask(queries: Any, n_rows: int) -> np.ndarray | None:
    if isinstance(queries, list | tuple):
        is_mask = bool(queries) and isinstance(queries[0], bool | np.bool_)
    else:
        kind = str(getattr(queries, "dtype", getattr(queries, "type", "")))
        is_mask = "bool" in kind.lower() and len(getattr(queries, "shape", [1])) == 1
    if not is_mask:
        return None
    mask = check_column(queries, n_rows, "the queries mask", "vectors").astype(bool)
    if mask.all() or not mask.any():
        raise InputError(f"the queries mask marks {'every' if mask.any() else 'no'} row; mark some")
    return mask


def _coded(query_labels: Any, names: np.ndarray, n_queries: int) -> np.ndarray:
    """A label that the database lacks gets -1, which no vote can give."""
    if query_labels is None:
        raise InputError("labels and separate queries need query_labels (--query-labels) too")
    places = {name: place for place, name in enumerate(names.tolist())}
    values = check_column(query_labels, n_queries, "query_labels", "queries").tolist()
    codes = np.array([places.get(value, -1) for value in values], np.int32)
    if codes.max() < 0:
        raise InputError(
            f"no query label is among the database's, such as {values[0]!r} and "
            f"{next(iter(places))!r}; spell them alike"
        )
    return codes
