"""`Workload`: a database with the queries, labels and judgements on which a search is scored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.judgements import Judgements
from niceness.data.blocks import Rows, RowSubset

PER_QUERY = (
    "queries",
    "query_labels",
    "numbers",
    "source_rows",
    "query_ids",
    "own_groups",
    "judgements",
)
OWN_ROWS, ANY_QUERY = "the database's own rows", "any query"
GIVEN_QUERIES, MARKED_ROWS = "the given queries", "the marked rows"
# A graph links each stored row to its neighbours, so there such rows stand in for no other query.
STORED_ROWS = "the stored rows themselves"
COLLECTION = "the collection"  # the `search` of a collection's certificate
GRAPH_ROWS = "all the rows of the graph"  # of a neighbour graph, which has no other queries


class TooLittleData(InputError):
    """There are too few rows or queries to certify anything but an exact search."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)

    def __str__(self) -> str:
        return "; ".join(self.args)


@dataclass(frozen=True)
class Workload:
    """A database and its queries. `covers` says what kind of queries they are.

    A query that is a row of the database must get no credit for finding itself. So identical rows
    share a number in `groups`, and `own_groups` has the number of each query's own rows, or -1.
    Both are None if no query is a row.
    """

    database: Rows
    queries: np.ndarray  # in random order
    metric: str
    covers: str
    labels: np.ndarray | None = None
    query_labels: np.ndarray | None = None
    numbers: np.ndarray | None = None  # each query's position among those given
    groups: np.ndarray | None = None
    own_groups: np.ndarray | None = None
    judgements: Judgements | None = None
    notes: tuple[str, ...] = ()
    source_rows: np.ndarray | None = None  # each query's row of `vectors`, if it is one
    query_ids: np.ndarray | None = None

    def select_queries(self, queries: slice | np.ndarray) -> "Workload":
        """Return it with only these queries."""
        parts = {name: getattr(self, name) for name in PER_QUERY}
        return replace(self, **{n: part[queries] for n, part in parts.items() if part is not None})

    def select_rows(self, rows: np.ndarray) -> "Workload":
        """Return it with only these ascending rows in the database."""
        return replace(
            self,
            database=RowSubset(self.database, rows),
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            judgements=self.judgements and self.judgements.select_rows(rows),
        )

    @property
    def query_numbers(self) -> np.ndarray:
        return np.arange(len(self.queries)) if self.numbers is None else self.numbers

    def query_name(self, position: int) -> str:
        """Return what the user can look this query up by: its id, or else its row."""
        if self.query_ids is not None:
            return f"id {self.query_ids[position]}"
        if self.source_rows is not None:
            return f"row {self.source_rows[position]}"
        return f"query {self.query_numbers[position]}"

    @cached_property
    def n_own(self) -> np.ndarray:
        """The number of rows that are left out of each query's answer."""
        if self.groups is None or self.own_groups is None:
            return np.zeros(len(self.queries), int)
        own = np.sort(self.groups[np.isin(self.groups, self.own_groups)])
        return own.searchsorted(self.own_groups, "right") - own.searchsorted(self.own_groups)

    @property
    def most_results(self) -> int:
        """The number of rows that every query may find."""
        return self.database.shape[0] - int(self.n_own.max(initial=0))

    def without_own(self, found: np.ndarray, count: int) -> np.ndarray:
        """Return the first `count` rows found by each query that are not its own."""
        if self.groups is None or self.own_groups is None:
            return found[:, :count]
        is_own = (self.groups[found] == self.own_groups[:, None]) & (found >= 0)
        order = is_own.argsort(axis=1, kind="stable")[:, :count]
        return np.take_along_axis(np.where(is_own, -1, found), order, 1)

    def rows_to_fit(self) -> np.ndarray:
        """Return the rows that a codec may learn from: those that are no query's own."""
        if self.groups is None or self.own_groups is None:
            return np.arange(self.database.shape[0])
        return np.flatnonzero(~np.isin(self.groups, self.own_groups))
