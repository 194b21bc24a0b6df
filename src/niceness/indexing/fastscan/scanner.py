"""Running the search kernel on a batch of queries, in threads."""

from typing import NamedTuple

import numpy as np

from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.executor import ThreadExecutor
from niceness.base.jit import Kernel, specialize
from niceness.base.threads import check_jobs
from niceness.data.blocks import spans
from niceness.indexing.fastscan import scan
from niceness.indexing.fastscan.query import scan_model
from niceness.indexing.fastscan.refine import ScanBuffers, scan_buffers
from niceness.indexing.fastscan.segment import Segments
from niceness.indexing.quantization.encoder import ResidualEncoder

# A batch of at most this many runs in the calling thread, since starting others would cost more.
FEW_QUERIES = 24
QUERIES_PER_JOB = 64

# The serials, with -1 for no row, and the scores. Both have the shape (n_queries, k).
SearchResult = tuple[np.ndarray, np.ndarray]


class BadQuery(InputError):
    """The kernel met a query that it cannot search. The caller can find out why."""


class ScanBudget(NamedTuple):
    """How far a search goes; this index's counterpart of Faiss' `nprobe` and `max_codes`."""

    n_rows: int  # it probes whole lists until it has scanned this many live rows
    is_adaptive: bool  # if so, it goes on for as long as further lists keep improving its answer
    may_stop: bool = False  # if so, the encoder's `StoppingRule` scales `n_rows` for each query


class Scanner:
    """Holds an encoder's arrays in the kernel's layout, and a pool of the threads' buffers."""

    def __init__(self, encoder: ResidualEncoder) -> None:
        self.model = scan_model(encoder)
        self._buffer_pool: list[ScanBuffers] = []
        self._kernel: Kernel | None = None

    def set_pruning_margin(self, margin: float) -> None:
        self.model = self.model._replace(pruning_margin=float(margin))

    def search(
        self,
        segments: Segments,
        queries: np.ndarray,
        k: int,
        budget: ScanBudget,
        n_jobs: int | None,
    ) -> SearchResult:
        if budget.may_stop and k < self.model.stopping.n_results:
            found = self.search(segments, queries, self.model.stopping.n_results, budget, n_jobs)
            return found[0][:, :k].copy(), found[1][:, :k].copy()
        serials, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))
        if len(queries) <= FEW_QUERIES:
            if n_jobs is not None:
                check_jobs(n_jobs)
            self._fill(segments, queries, budget, (serials, scores))
            return serials, scores

        def fill(span: slice) -> None:
            self._fill(segments, queries[span], budget, (serials[span], scores[span]))

        with call_context(n_jobs, shows_progress=False):
            size = min(QUERIES_PER_JOB, -(-len(queries) // ThreadExecutor().workers))
            ThreadExecutor().map(fill, spans(len(queries), size), "Searching")
        return serials, scores

    def _fill(
        self, segments: Segments, queries: np.ndarray, budget: ScanBudget, out: SearchResult
    ) -> None:
        try:
            buffers = self._buffer_pool.pop()
        except IndexError:
            buffers = scan_buffers(self.model)
        limits = (max(budget.n_rows, out[0].shape[1]), budget.is_adaptive, budget.may_stop)
        arguments = (queries.astype(np.float64, "C"), self.model, segments, limits, buffers, *out)
        self._kernel = self._kernel or specialize(scan.search, *arguments)
        is_done = self._kernel(*arguments)
        self._buffer_pool.append(buffers)
        if not is_done:
            raise BadQuery("a query is not finite, is too large or, under cosine, is all zeros")
