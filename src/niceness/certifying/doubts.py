"""Signs that queries are not the independent, unseen ones that a certificate needs."""

from collections.abc import Iterator

import numpy as np

from niceness.certifying.truth import Truth
from niceness.data.twins import first_twins
from niceness.engine.search import keys_to_rows, nearest_rows

PROBES, DEPTH = 200, 5
# How near a copy lies, against the usual distance to the fifth row, and what share of the queries
# must lie so near. Fresh queries reach neither, even on a line.
COPIES = ((0.005, 0.06), (0.15, 0.7))
LEAST_COPIES = 5
# Rows that were held out have the twins that the data has, as later ones will.
MOST_HELD_OUT_TWINS = 0.5


def doubts_about(truth: Truth) -> Iterator[str]:
    queries = truth.workload.queries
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
    """Zero, unless it is enough to matter."""
    asked = truth.workload
    queries, depth = asked.queries[:PROBES], min(DEPTH, asked.database.shape[0])
    # Under dot, a row need not be its own nearest.
    metric = "euclidean" if asked.metric == "dot" else asked.metric
    if metric == asked.metric and truth.k >= depth:
        near = truth.rows[:PROBES]
    else:
        near = nearest_rows(asked.database, queries, metric, depth)
    first, last = np.sqrt(keys_to_rows(asked.database, queries, metric, near[:, [0, depth - 1]])).T
    reach = np.minimum(last, np.median(last))
    for nearness, least in COPIES:
        is_copy = first <= nearness * reach
        least = max(least, MOST_HELD_OUT_TWINS * asked.is_held_out)
        if is_copy.mean() > least and is_copy.sum() >= min(LEAST_COPIES, len(queries)):
            return float(is_copy.mean())
    return 0.0
