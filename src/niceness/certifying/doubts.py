"""Signs that queries are not the independent, unseen ones that a certificate needs."""

from collections.abc import Iterator

import numpy as np

from niceness.certifying.truth import Truth
from niceness.data.twins import first_twins


def doubts_about(truth: Truth) -> Iterator[str]:
    database, queries = truth.workload.database, truth.workload.queries
    # Under dot, a row need not be its own nearest.
    nearest = truth.rows.T[: truth.k if truth.workload.metric == "dot" else 1]
    copies = np.any([(database[rows] == queries).all(axis=1) for rows in nearest], axis=0)
    if copies.mean() > 0.5:
        yield (
            f"{copies.mean():.0%} of the queries are also rows of the database, so the "
            "certificate says nothing of new queries. Pass a mask to hold such rows out."
        )
    if (repeats := np.mean(first_twins(queries) != np.arange(len(queries)))) >= 0.4:
        yield (
            f"{repeats:.0%} of the queries repeat another. The certificate holds only if they "
            "were drawn independently, not copied."
        )
