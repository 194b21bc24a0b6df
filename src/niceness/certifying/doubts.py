"""Signs that queries are not the independent, unseen ones that a certificate needs."""

from collections.abc import Iterator

import numpy as np

from niceness.certifying.truth import Truth
from niceness.data.blocks import Rows, bounded_sample
from niceness.data.twins import first_twins
from niceness.engine.search import keys_to_rows, nearest_rows

PROBES, DEPTH = 200, 5
# How near a copy lies, against the usual distance to the fifth row, and what share of the queries
# must lie so near. Fresh queries reach neither, even on a line.
COPIES = ((0.005, 0.06), (0.15, 0.7))
LEAST_COPIES = 5
# Below this share, copies may be the twins that the data has, and that later queries will have.
MOST_NATURAL = 0.5


def doubts_about(truth: Truth) -> Iterator[str]:
    queries = truth.workload.queries
    if truth.workload.own_rows is not None:
        yield (
            "The queries are the database's own rows, each left out of its answer. New queries "
            "may do worse; pass real ones as queries (--queries)."
        )
        return
    if share := _share_of_copies(truth):
        yield (
            f"{share:.0%} of the queries are also rows of the database, or nearly so. Each finds "
            "itself, so new queries may do far worse than the certificate says. Pass a mask to "
            "hold such rows out."
        )
    if (repeats := np.mean(first_twins(queries) != np.arange(len(queries)))) >= 0.4:
        yield (
            f"{repeats:.0%} of the queries repeat another. The certificate holds only if they "
            "were drawn independently, not copied."
        )


def _share_of_copies(truth: Truth) -> float:
    """Zero, unless it is enough to matter and more than the database's own rows have."""
    asked = truth.workload
    queries, depth = asked.queries[:PROBES], min(DEPTH, asked.database.shape[0] - 1)
    # Under dot, a row need not be its own nearest.
    metric = "euclidean" if asked.metric == "dot" else asked.metric
    if depth < 2:
        return 0.0
    if metric == asked.metric and truth.k >= depth:
        near = truth.rows[:PROBES, :depth]
    else:
        near = nearest_rows(asked.database, queries, metric, depth)
    ratios = _nearness(asked.database, queries, metric, near)
    for most, least in COPIES:
        share = float(np.mean(ratios <= most))
        if share > least and share * len(queries) >= min(LEAST_COPIES, len(queries)):
            rows = bounded_sample(asked.database, 4 * PROBES, seed=0)
            near = nearest_rows(asked.database, rows, metric, depth + 1)[:, 1:]
            usual = np.mean(_nearness(asked.database, rows, metric, near) <= most)
            if share > MOST_NATURAL or (not asked.is_held_out and share > least + 1.5 * usual):
                return share
    return 0.0


def _nearness(database: Rows, queries: np.ndarray, metric: str, near: np.ndarray) -> np.ndarray:
    first, last = np.sqrt(keys_to_rows(database, queries, metric, near[:, [0, -1]])).T
    return first / np.minimum(last, np.median(last)).clip(min=1e-300)
