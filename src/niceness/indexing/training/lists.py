"""Choosing the inverted lists: their number, their centroids and the order of probing them."""

import math
from typing import NamedTuple

import numpy as np

from niceness.base.executor import using_executor
from niceness.data.blocks import Rows, RowSubset
from niceness.indexing.quantization.coarse import (
    ROWS_PER_CENTROID,
    CoarseQuantizer,
    fit_coarse_quantizer,
)
from niceness.indexing.training import costs
from niceness.indexing.training.recall_model import RecallModel

# Times the square root of the number of rows: by default, and for the fastest index within a
# budget. More would search a little faster, and build slowly.
MAX_LISTS_FACTOR, MAX_BUDGETED_LISTS_FACTOR = 3, 6
MIN_MEAN_LIST_SIZE = 24
# The largest share of `max_bytes` that the centroids may take.
CENTROIDS_SHARE = 0.1
# Bytes of centroids count for less than those of codes, since more lists also shorten the code.
CENTROID_BYTES_WEIGHT = 0.25
# The rows that a search must scan vary as the number of lists to this power.
SCAN_EXPONENT = -0.45
# The centroid biases to try, as multiples of a list's variance. A tight list is likelier to hold a
# neighbour than its centroid suggests and, under dot, a wide one is.
BIAS_FACTORS = (0, 0.1, 0.25, 0.5, 1)


class ListAssignment(NamedTuple):
    coarse: CoarseQuantizer
    of_rows: np.ndarray  # the list of every row of the database
    centroid_bias: np.ndarray
    rows_before: np.ndarray  # `RecallModel.rows_before` for these lists


def max_lists(n_rows: int, max_bytes: float) -> int:
    factor = MAX_LISTS_FACTOR if max_bytes == np.inf else MAX_BUDGETED_LISTS_FACTOR
    return max(1, min(round(factor * math.sqrt(n_rows)), n_rows // MIN_MEAN_LIST_SIZE))


def choose_lists(
    rows: Rows, trainable: np.ndarray, sample: np.ndarray, model: RecallModel, max_bytes: float
) -> ListAssignment:
    """Assign all the normalised `rows` to lists, for an index of at most `max_bytes` a row.

    Only the rows numbered in `trainable` shape the centroids. `sample` has some, in random order.
    """
    affordable = CENTROIDS_SHARE * max_bytes * rows.shape[0] / rows.shape[1]
    limit = max(
        1,
        min(affordable, max_lists(rows.shape[0], max_bytes), 2 * len(sample) // MIN_MEAN_LIST_SIZE),
    )
    n_lists = _choose_n_lists(sample, model, rows.shape[0], int(limit), max_bytes)
    coarse = fit_coarse_quantizer(sample, n_lists)
    trained = RowSubset(rows, trainable)
    if max_bytes < np.inf:  # speed is wanted, and a round over all rows saves a tenth of the scan
        coarse = coarse.lloyd_step(trained, coarse.assign(trained))[0]
    used, lists = np.unique(coarse.assign(rows), return_inverse=True)
    coarse = CoarseQuantizer(coarse.centroids[used])
    coarse, variances = coarse.lloyd_step(trained, lists[trainable])
    penalties = np.sqrt(variances.max()) - np.sqrt(variances) if model.is_dot else variances

    def with_bias(bias: np.ndarray) -> ListAssignment:
        before = model.rows_before(coarse, bias, np.bincount(lists), lists[model.rows])
        return ListAssignment(coarse, lists, bias, before)

    def cost(assignment: ListAssignment) -> float:
        # The mean of the worst tenth is less noisy than the one quantile that will matter.
        before = np.sort(assignment.rows_before[:, : model.goal.k], None)
        return before[-1 - len(before) // 10 :].mean()

    return min((with_bias(factor * penalties) for factor in BIAS_FACTORS), key=cost)


@using_executor(None)
def _choose_n_lists(
    sample: np.ndarray, model: RecallModel, n_rows: int, limit: int, max_bytes: float
) -> int:
    """Measure the scan with a few lists, extrapolate to more, and return the cheapest number."""
    n_tried, width = max(1, min(limit, max_lists(n_rows, np.inf)) // 6), sample.shape[1]
    counts = np.unique(np.geomspace(n_tried, limit, 16).round())
    n_scanned = _rows_to_scan(sample, model, n_rows, n_tried)
    # The code is yet to be chosen, so these are the sizes that most data gets.
    head_bytes, row_bytes = min(64, width / 4 + 4), min(160, width / 2) + 12
    extrapolated = n_scanned * (counts / n_tried) ** SCAN_EXPONENT
    times = (
        costs.query_setup(counts + width, width)
        + costs.head_scan(extrapolated, n_rows / counts, head_bytes)
        + costs.refinement(
            n_scanned, model.n_results, costs.TYPICAL_UNEXPLAINED / 2, int(row_bytes)
        )
    )
    sizes = row_bytes + counts * width / n_rows
    exponent = CENTROID_BYTES_WEIGHT * costs.size_exponent(max_bytes)
    return int(counts[np.argmin(times * sizes**exponent)])


def _rows_to_scan(sample: np.ndarray, model: RecallModel, n_rows: int, n_lists: int) -> float:
    """Return the rows that a search of that many lists scans to lose half the allowed recall."""
    coarse, rows = fit_coarse_quantizer(sample, n_lists), sample[: 2 * n_lists * ROWS_PER_CENTROID]
    sizes = np.bincount(coarse.assign(rows), None, n_lists) * n_rows / len(rows)
    before = model.rows_before(coarse, np.zeros(n_lists), sizes, coarse.assign(model.vectors))
    return np.quantile(before[:, : model.goal.k], 1 - model.allowed_misses / 2) + n_rows / n_lists
