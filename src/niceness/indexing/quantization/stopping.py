"""The rule by which each query scans more rows than its effort, or fewer.

A list is unlikely to hold a neighbour if its centroid is far from the query, next to the nearest
centroid and to the k-th best row so far. So the budget of rows is multiplied by a power of each of
those three squared distances.
"""

from typing import NamedTuple

# A query scans between these multiples of the rows that the effort stands for.
MIN_FACTOR, MAX_FACTOR = 1 / 8, 4.0


class StoppingRule(NamedTuple):
    """The logarithm of the factor is `constant`, plus each power times that of its distance."""

    constant: float = 0.0
    next_list: float = 0.0
    first_list: float = 0.0
    last_result: float = 0.0
    floor: float = 1.0  # added to each squared distance, which may be 0
    n_results: int = 0  # the k that it was fitted for; it would cut a search for fewer short


NO_STOPPING = StoppingRule()
