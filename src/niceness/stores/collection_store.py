"""A `Collection` as a store. Its filter is passed as JSON, where other stores take SQL."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.searcher import Searcher
from niceness.collection.collection import Collection, Where
from niceness.collection.filters import parse_filter
from niceness.collection.searcher import SnapshotSearcher, open_snapshot
from niceness.stores.store import Store


class CollectionStore(Store):
    """It reads the file on a connection of its own, and so disturbs no open `Collection`."""

    name = SnapshotSearcher.name

    def __init__(self, path: Path, recall: float) -> None:
        self.path, self.recall = path, recall

    @contextmanager
    def open(self, metric: str | None, where: str | None) -> Iterator[Searcher]:
        tree = parse_filter(parse_where(where))
        with open_snapshot(self.path, metric, self.recall, tree) as searcher:
            yield searcher

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"


def open_collection_store(url: str) -> CollectionStore:
    with Collection(url, read_only=True) as collection:
        return CollectionStore(collection.path, collection.recall)


def parse_where(text: str | None) -> Where | None:
    """Return the filter that this JSON spells."""
    try:
        where = {} if text is None else json.loads(text)
    except (ValueError, RecursionError):
        where = None
    if not isinstance(where, dict):
        raise InputError(
            f"a collection's filter is a dict or, after --where, JSON such as "
            f"""'{{"year": {{"$gte": 2020}}}}', not {text!r:.60}"""
        )
    return where or None


def where_as_json(where: Where) -> str | None:
    """Return a filter as text, or None if it allows every row."""
    if parse_filter(where) is None:
        return None
    return json.dumps(where, ensure_ascii=False, default=_as_json_type)


def _as_json_type(value: Any) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)
