"""From checked queries to rows and scores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from niceness.base.errors import InputError, warn
from niceness.base.executor import Threads
from niceness.base.jit import Kernel, bound
from niceness.base.threads import check_jobs
from niceness.base.work import working
from niceness.data.blocks import Rows, spans
from niceness.engine.closest import best_first
from niceness.engine.search import keys_to_rows, scores_of
from niceness.indexing import scan
from niceness.indexing.coder import Coder
from niceness.indexing.collection import View
from niceness.indexing.query import terms_of
from niceness.indexing.scratch import Scratch, blank_scratch

# No more than this are searched at once, where threads would cost more than they save.
FEW_QUERIES = 24
QUERIES_PER_JOB = 64
# Of a key's usual error, beyond which the full vectors seem to be other rows.
MOST_ERRORS, MOST_AMISS = 3, 0.1

Found = tuple[np.ndarray, np.ndarray]  # rows, with -1 for none, and scores


class BadQuery(InputError):
    """Only the kernel has seen it, and cannot say why."""


class Scanner:
    def __init__(self, coder: Coder) -> None:
        self.terms, self.n_lists = terms_of(coder), coder.n_lists
        self._spare: list[Scratch] = []
        self._kernel: Kernel | None = None

    def set_doubt(self, doubt: float) -> None:
        self.terms = self.terms._replace(doubt=float(doubt))

    def search(
        self, view: View, queries: np.ndarray, k: int, effort: int, n_jobs: Any = None
    ) -> Found:
        """Visits lists until it has seen as many rows as `effort` of the mean size hold.

        Only rows that may be found count, so a filter widens the search as far as it must.
        """
        budget = max(k, -(-min(effort, self.n_lists) * view.n_rows // self.n_lists))
        serials, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))
        if len(queries) <= FEW_QUERIES:
            if n_jobs is not None:
                check_jobs(n_jobs)
            self._fill(view, queries, budget, serials, scores)
            return serials, scores

        def fill(span: slice) -> None:
            self._fill(view, queries[span], budget, serials[span], scores[span])

        with working(n_jobs, shows_progress=False):
            size = min(QUERIES_PER_JOB, -(-len(queries) // Threads().workers))
            Threads().map(fill, spans(len(queries), size), "Searching")
        return serials, scores

    def _fill(
        self, view: View, queries: np.ndarray, budget: int, serials: np.ndarray, scores: np.ndarray
    ) -> None:
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = blank_scratch(self.terms)
        queries = queries.astype(np.float64, "C")
        arguments = (queries, self.terms, view.shelves, budget, scratch, serials, scores)
        self._kernel = self._kernel or bound(scan.search, *arguments)
        is_done = self._kernel(*arguments)
        self._spare.append(scratch)
        if not is_done:
            raise BadQuery("a query cannot be searched")


def rescored(
    coder: Coder,
    vectors: Rows,
    queries: np.ndarray,
    found: Found,
    rows_of: Callable[[np.ndarray], np.ndarray],
    k: int,
) -> Found:
    """The best `k` by exact scores. `rows_of` turns serials into rows of `vectors`."""
    (serials, estimates), metric = found, coder.frame.metric
    if (serials < 0).all():
        return serials[:, :k], estimates[:, :k]
    # A place with no row borrows one that is fetched anyway.
    rows = rows_of(np.where(serials < 0, serials.max(), serials))
    keys = np.where(serials < 0, np.inf, keys_to_rows(vectors, queries, metric, rows))
    if (share := _share_amiss(coder, queries, estimates, keys)) > MOST_AMISS:
        warn(
            f"{share:.0%} of the rows read from vectors are far from what the index holds of them. "
            "Pass the same rows, in the order of index.ids."
        )
    serials, keys = best_first(serials, keys, k)
    return serials, scores_of(keys, metric)


def _share_amiss(coder: Coder, queries: np.ndarray, scores: np.ndarray, keys: np.ndarray) -> float:
    metric, unit, is_found = coder.frame.metric, coder.frame.unit, np.isfinite(keys)
    lengths = np.linalg.norm(queries.astype(float), axis=1)[is_found.nonzero()[0]]
    scores, keys = scores[is_found], keys[is_found]
    if metric == "dot":
        errors, reaches = 2 * (keys + scores), lengths * unit
    else:
        squares = scores**2 if metric == "euclidean" else 2 - 2 * scores
        errors, reaches = keys - squares, np.sqrt(squares / unit**2 + coder.usual_square) * unit**2
    return float(np.mean(np.abs(errors) > MOST_ERRORS * coder.usual_error * reaches))
