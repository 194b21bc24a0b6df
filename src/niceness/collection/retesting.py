"""The calibrations that a process holds, with and without filters, and whether each is current."""

import sqlite3

import numpy as np

from niceness.collection.database import State
from niceness.collection.filters import Filter
from niceness.collection.index import Calibration
from niceness.collection.snapshot import Snapshot

# A calibration expires once the changes since then are this share of the rows that it allows.
MAX_UNTESTED = 0.02
# A filter that allows fewer rows is always searched exactly, which takes hardly longer.
MIN_FILTERED_ROWS = 16_384
MAX_FILTERS = 256  # whose calibrations are remembered


class Calibrations:
    def __init__(self, least_recall: float) -> None:
        self.least_recall = least_recall
        self.retested: dict[Filter | None, tuple[str, Calibration]] = {}  # with an index's token

    def recall(self, state: State) -> float:
        """Return the file's recall, which any process may change, or a higher one asked for."""
        return max(self.least_recall, state.recall)

    def current(
        self, snapshot: Snapshot, where: Filter | None, share: float = MAX_UNTESTED
    ) -> Calibration | None:
        """Return the calibration, unless more than this share of its rows may have changed."""
        if (index := snapshot.index) is None:
            return None
        token, latest = self.retested.get(where, (None, None))
        if token != index.token:
            latest = index.calibration if where is None else None
        if latest is None or latest.recall != self.recall(snapshot.state):
            return None
        n_changes = abs(snapshot.state.version - latest.version)
        return latest if n_changes <= share * latest.n_rows else None

    def retest(
        self, connection: sqlite3.Connection, snapshot: Snapshot, where: Filter | None
    ) -> Calibration | None:
        """Return a calibration of exactly this snapshot's rows, or None if searches are exact."""
        from niceness.base.call_context import call_context
        from niceness.collection.building import read_all_rows
        from niceness.collection.calibration import calibrate

        allowed = snapshot.allowed(connection, where)
        if snapshot.index is None or (where and np.count_nonzero(allowed) < MIN_FILTERED_ROWS):
            return None
        if (calibration := self.current(snapshot, where, 0)) is None:
            rows, recall = read_all_rows(connection, snapshot.state), self.recall(snapshot.state)
            is_allowed = np.isin(rows.serials, snapshot.serials_at(np.flatnonzero(allowed)))
            with call_context(None, shows_progress=False):
                calibration = calibrate(snapshot.index, rows, recall, None, is_allowed)[0]
            others = [item for item in list(self.retested.items()) if item[0] != where]
            self.retested = dict(others[-MAX_FILTERS:]) | {
                where: (snapshot.index.token, calibration)
            }
        return calibration
