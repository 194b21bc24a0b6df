"""What an audit or a shrink will take, worked out from shapes alone."""

import warnings
from typing import Any

from niceness.api.options import Options
from niceness.data.blocks import Rows
from niceness.data.errors import InputError
from niceness.data.memory import require_memory
from niceness.data.sparse import is_sparse
from niceness.engine.executor import Threads
from niceness.engine.metrics import PRECOMPUTED, PRODUCT_METRICS
from niceness.engine.neighbors import shortlist_width
from niceness.engine.survey import LARGEST_SHORTLISTED_K

MOST_ROWS, MOST_EXACT_ROWS = 2**31 - 1, 10_000_000
LONG_SECONDS = 180
# Seconds of one core for a pair, rounded from the benchmarks.
PER_SPACE, PER_CALL = 5e-9, 3e-6
PER_COLUMN, PER_SCIPY_COLUMN = 3e-11, 2e-9
# Bytes for each place of a query's shortlist, and for each radius of an anchor.
PER_PLACE, PER_PLACE_AND_WORKER = 60, 24
PER_RADIUS, PER_RADIUS_AND_WORKER = 300, 80
USUAL_RADII = 300
# A shrink takes about as long as this many exact searches of its queries.
SEARCHES_PER_SHRINK = 25


def check_cost(vectors: Any, n_reductions: int, options: Options) -> None:
    n_rows, workers = vectors.shape[0], options.runner.executor.workers
    n_queries = min(n_rows, options.sample or n_rows)
    is_exact = n_queries == n_rows
    if n_rows > MOST_ROWS:
        raise InputError(f"original has {n_rows:,} rows, and the limit is {MOST_ROWS:,}")
    remedy = "pass sample=2000 (--sample 2000)" if is_exact else "lower sample (--sample)"
    if n_queries > MOST_EXACT_ROWS:
        raise InputError(
            f"at most {MOST_EXACT_ROWS:,} rows can be scored, not {n_queries:,}; {remedy}"
        )

    # A cluster's workers hold their own totals.
    local = workers if isinstance(options.runner.executor, Threads) else 2
    places = shortlist_width(min(options.k, LARGEST_SHORTLISTED_K))
    per_query = places * (PER_PLACE + local * PER_PLACE_AND_WORKER)
    if not is_exact:
        radii = USUAL_RADII if options.radii is None else len(options.radii)
        per_query += (
            radii * (PER_RADIUS + local * PER_RADIUS_AND_WORKER) * (len(options.factors) + 1) // 5
        )
    require_memory(
        n_queries * per_query * (1 + n_reductions) / 2, f"scoring {n_queries:,} rows", remedy
    )

    n_pairs = n_rows * n_queries / (2 if is_exact else 1)
    seconds = n_pairs * (_per_pair(vectors, options.metric) + PER_SPACE * n_reductions) / workers
    if seconds > LONG_SECONDS:
        advice = f"; for intervals in much less time, {remedy}" * is_exact
        kind = "An exact audit" if is_exact else "This audit"
        warnings.warn(
            f"{kind} of {n_rows:,} rows will take about {_spoken(seconds)}{advice}", stacklevel=5
        )


def warn_of_long_shrink(database: Rows, n_queries: int, metric: str) -> None:
    pairs = SEARCHES_PER_SHRINK * database.shape[0] * n_queries
    if (seconds := pairs * _per_pair(database, metric) / Threads().workers) > LONG_SECONDS:
        warnings.warn(
            f"certifying against {database.shape[0]:,} rows will take about {_spoken(seconds)}; "
            "fewer queries would be quicker, and give somewhat larger codes",
            stacklevel=3,
        )


def _per_pair(vectors: Any, metric: Any) -> float:
    if is_sparse(vectors) or metric == PRECOMPUTED:
        return 4 * PER_SPACE
    if callable(metric):
        return PER_CALL
    return PER_SPACE + vectors.shape[1] * (
        PER_COLUMN if metric in PRODUCT_METRICS else PER_SCIPY_COLUMN
    )


def _spoken(seconds: float) -> str:
    size, unit = next(
        (s, u) for s, u in ((86_400, "days"), (3600, "hours"), (60, "minutes")) if seconds > 2 * s
    )
    return f"{seconds / size:,.0f} {unit}"
