"""A collection as `certify` sees it: one snapshot, searched as a warmed-up server would."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.searcher import Searcher, SearchRequest, Settings
from niceness.certifying.workload import COLLECTION
from niceness.collection.building import read_all_rows
from niceness.collection.database import open_database
from niceness.collection.filters import Filter
from niceness.collection.index import MAX_CERTIFIED_K, Calibration
from niceness.collection.retesting import MAX_UNTESTED, MIN_FILTERED_ROWS, Calibrations
from niceness.collection.rows import Id
from niceness.collection.search import Kernels, search_snapshot
from niceness.collection.snapshot import Snapshot, Snapshots
from niceness.collection.upkeep import MIN_INDEXED_ROWS, REBUILD_WHEN_IDLE


@contextmanager
def open_snapshot(
    path: Path, metric: str | None, recall: float, where: Filter | None
) -> Iterator["SnapshotSearcher"]:
    """Yield the search of the rows as they are now, in one transaction that sees no later write."""
    snapshots = Snapshots(path)
    pool = open_database(path, metric, None, is_read_only=True)[0]
    with closing(pool), pool.connection() as connection:
        snapshot, calibrations = snapshots.begin(connection), Calibrations(recall)
        calibration = calibrations.current(snapshot, where, MAX_UNTESTED / 2)
        calibration = calibration or calibrations.retest(connection, snapshot, where)
        yield SnapshotSearcher(
            connection, snapshot, calibrations.recall(snapshot.state), where, calibration
        )


class SnapshotSearcher(Searcher):
    name = COLLECTION

    def __init__(
        self,
        connection: sqlite3.Connection,
        snapshot: Snapshot,
        recall: float,
        where: Filter | None,
        calibration: Calibration | None,
    ) -> None:
        self.connection, self.snapshot, self.recall = connection, snapshot, recall
        self.where, self.calibration = where, calibration
        self.allowed = snapshot.allowed(connection, where)
        self.metric, self.dimensions = snapshot.state.metric, snapshot.state.dimensions
        self.columns = json.loads(snapshot.state.columns or "null")

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.allowed.any():
            has_rows = self.snapshot.state.n_rows
            raise InputError(
                "no row of the collection passes the filter; check its keys and values"
                if has_rows
                else "the collection is empty; upsert some rows first"
            )
        rows = read_all_rows(self.connection, self.snapshot.state)
        found = self.connection.execute("SELECT id FROM rows ORDER BY serial")
        ids = np.array([name for (name,) in found], object)
        if self.where is None:
            return rows.vectors, ids
        is_kept = np.isin(rows.serials, self.snapshot.serials_at(np.flatnonzero(self.allowed)))
        return rows.vectors[is_kept], ids[is_kept]

    def search(self, request: SearchRequest) -> list[list[Id]]:
        Kernels.prepare()
        arguments = request.queries, request.k, self.allowed, self._calibration_for(request)
        return [hits.ids for hits in search_snapshot(self.connection, self.snapshot, *arguments)]

    def environment(self) -> Settings:
        return {"collection_recall": self.recall}

    def notes(self, request: SearchRequest) -> Iterator[str]:
        state, index = self.snapshot.state, self.snapshot.index
        if request.k - request.n_own > MAX_CERTIFIED_K:
            yield f"A collection searches exactly for k above {MAX_CERTIFIED_K}."
        elif self.where and np.count_nonzero(self.allowed) < MIN_FILTERED_ROWS:
            yield f"A filter that allows under {MIN_FILTERED_ROWS:,} rows is searched exactly."
        elif self.recall == 1:
            yield "The collection's recall is set to 1, so it searches exactly."
        elif state.n_rows < MIN_INDEXED_ROWS:
            yield f"A collection searches exactly until it has {MIN_INDEXED_ROWS:,} rows."
        elif not index or state.version - index.version > REBUILD_WHEN_IDLE * len(index.serials):
            yield (
                "The collection's index is missing or due to be rebuilt, and its recall "
                "may then be lower than now. Call its optimize() first."
            )

    def _calibration_for(self, request: SearchRequest) -> Calibration | None:
        """Return one that spends no more effort for the results that a query's own rows take."""
        k = request.k - request.n_own
        if self.calibration is None or k > MAX_CERTIFIED_K:
            return None
        efforts, max_keys = self.calibration.efforts, self.calibration.max_keys
        return self.calibration._replace(
            efforts=np.full(request.k, efforts[k - 1]), max_keys=np.full(request.k, max_keys[k - 1])
        )
