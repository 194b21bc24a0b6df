"""Finding, for every k, the least effort that certifies a recall.

A search finds a true neighbour exactly if it scans that row's list. So one exact search of the test
queries gives the effort that each neighbour needs, and from those follows the recall at any effort
and any k. For each k, a fixed-sequence test then runs down from the highest effort.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from niceness.base.errors import InputError
from niceness.certifying.goal import Goal
from niceness.certifying.ground_truth import GroundTruth
from niceness.certifying.self_matches import with_copies_left_out
from niceness.certifying.workload import GIVEN_QUERIES, OWN_ROWS, Workload
from niceness.collection.building import AllRows
from niceness.collection.index import MAX_CERTIFIED_K, Calibration, InvertedFile
from niceness.collection.scan import Probe
from niceness.collection.segment import ERROR, as_points, as_queries, keys_to, lengths_of
from niceness.stats.betting import betting_exceeds

DEFAULT_K, DELTA = 10, 0.05
# The number of test queries is this over the share of neighbours that may be missed, within limits.
QUERY_FACTOR, MIN_QUERIES, MAX_QUERIES = 50, 1000, 5000
# Each effort tested is this share of the one before. Scanning the least costs less than the rest
# of a search, and leaves a margin for queries that are harder than the stored rows.
EFFORT_RATIO, MIN_EFFORT = 0.93, 2048
# Of the queries like those tested, about one in this many has neighbours so far off that it is
# searched exactly.
QUERIES_PER_EXACT_SEARCH = 200
# A query may have a near copy if its closest row is within this share of an unusually wide gap.
MAX_COPY_RATIO, WIDE_GAP_QUANTILE = 0.5, 0.99


class _Sample(NamedTuple):
    """Test queries, in random order."""

    numbers: np.ndarray  # as in `Calibration`
    needed: np.ndarray  # the effort that finds each of a query's true neighbours, nearest first
    max_keys: np.ndarray
    gaps: np.ndarray  # the distance to the closest of a query's first neighbours


def n_test_queries(recall: float) -> int:
    """Return how many stored rows to test with. No test shows a recall of 1, so that gets none."""
    if recall == 1:
        return 0
    return min(max(round(QUERY_FACTOR / (1 - recall)), MIN_QUERIES), MAX_QUERIES)


def check_query_count(count: int, recall: float) -> None:
    if count < (least := Goal({"recall": recall}, DEFAULT_K, DELTA).queries_needed):
        raise InputError(
            f"certifying a recall of {recall:g} takes at least {least:,} queries, and there are "
            f"{count:,}; pass more, or none"
        )


def calibrate(
    index: InvertedFile,
    rows: AllRows,
    recall: float,
    queries: np.ndarray | None = None,
    is_allowed: np.ndarray | None = None,
) -> tuple[Calibration, float]:
    """Return the calibration, and how much more effort the user's queries need than stored rows.

    Without `queries` or kept ones, that factor is the one measured last, and it raises the efforts.
    Under a filter, rows that it allows and rows that it does not are both tested as queries.
    """
    n_indexed, state, count = len(index.serials), rows.state, n_test_queries(recall)
    is_allowed = np.ones(state.n_rows, bool) if is_allowed is None else is_allowed
    measure = partial(_measure, index, rows, np.flatnonzero(is_allowed))

    def efforts_for(sample: _Sample) -> np.ndarray:
        certified = _certified_efforts(sample.needed, recall, n_indexed)
        return np.maximum(certified, _efforts_without_copies(sample, recall))

    order, numbers = rows.test_order(index.last_serial)
    held_out = order[is_allowed[order] & (numbers < index.held_out_share)]
    efforts = efforts_for(sample := measure(_rows_as_queries(rows, held_out[:count])))
    if not is_allowed.all():
        others = _rows_as_queries(rows, order[~is_allowed[order]][:count])
        efforts = np.maximum(efforts, efforts_for(measure(others)))
    factor, queries = state.effort_factor, rows.kept_queries if queries is None else queries
    if queries is None or recall == 1:
        efforts = np.minimum(np.ceil(efforts * factor).astype(int), n_indexed)
    else:
        sample, for_rows = measure(_given_queries(rows, queries)), efforts
        efforts = np.maximum(for_rows, efforts_for(sample))
        factor = float((efforts / for_rows).max())
    recalls = (sample.needed[:, :DEFAULT_K] <= efforts[DEFAULT_K - 1]).mean(axis=1)
    facts = recall, state.version, int(is_allowed.sum()), queries is not None
    return Calibration(*facts, efforts, sample.max_keys, recalls, sample.numbers), factor


def _rows_as_queries(rows: AllRows, chosen: np.ndarray) -> Workload:
    """Return a workload in which no query can find itself, or a row that is identical to it."""
    groups = rows.duplicates[0]
    return Workload(
        rows.vectors, rows.vectors[chosen], rows.state.metric, OWN_ROWS,
        numbers=rows.serials[chosen], groups=groups, own_groups=groups[chosen],
    )  # fmt: skip


def _given_queries(rows: AllRows, queries: np.ndarray) -> Workload:
    numbers = np.random.default_rng(0).permutation(len(queries))[:MAX_QUERIES]
    workload = Workload(
        rows.vectors, queries[numbers], rows.state.metric, GIVEN_QUERIES, numbers=numbers
    )
    return with_copies_left_out(workload, rows.vectors, np.arange(len(rows.serials)))


def _measure(
    index: InvertedFile, rows: AllRows, allowed: np.ndarray, workload: Workload
) -> _Sample:
    numbers, segment, metric = workload.query_numbers, index.segment, workload.metric
    if not len(numbers):
        return _Sample(
            numbers, np.zeros((0, MAX_CERTIFIED_K), int), np.zeros(MAX_CERTIFIED_K), np.zeros(0)
        )
    if len(allowed) < len(rows.serials):
        workload = workload.select_rows(allowed)
    truth = allowed[GroundTruth(workload, MAX_CERTIFIED_K).rows]
    serials = rows.serials[truth]
    positions = index.positions.take(index.serials.searchsorted(serials), mode="clip")
    lists, sizes = segment.lists_of(positions), np.diff(segment.starts)
    queries = as_queries(as_points(workload.queries, metric), metric)
    needed, rows_before = np.empty(truth.shape, int), np.empty_like(sizes)
    for query, own_lists, own_needs in zip(queries, lists, needed, strict=True):
        ranked = Probe(segment, query, metric).keys.argsort()
        rows_before[ranked] = sizes[ranked].cumsum() - sizes[ranked]
        own_needs[:] = rows_before[own_lists] + 1
    needed[serials > index.last_serial] = 0  # the tail is always scanned
    upper_bounds = [
        keys_to(as_points(rows.vectors[truth[at]], metric), queries[at], metric)
        + segment.terms[positions[at], ERROR].max()
        for at in range(min(len(queries), QUERIES_PER_EXACT_SEARCH))
    ]
    gaps = [
        lengths_of(as_points(rows.vectors[near], metric) - point).min()
        for near, point in zip(
            truth[:, :DEFAULT_K], as_points(workload.queries, metric), strict=True
        )
    ]
    return _Sample(numbers, needed, np.max(upper_bounds, axis=0), np.array(gaps))


def _efforts_without_copies(sample: _Sample, recall: float) -> np.ndarray:
    """Return for each k the effort at which the queries that have no near copy measure the recall.

    A row with near copies is an easy query. Where those are many, they would hide the misses of the
    other rows, which are the more like new queries.
    """
    widest = np.quantile(sample.gaps, WIDE_GAP_QUANTILE) if len(sample.gaps) else 0
    if not len(needed := sample.needed[sample.gaps >= MAX_COPY_RATIO * widest]):
        return np.zeros(MAX_CERTIFIED_K, int)
    ranks = range(1, MAX_CERTIFIED_K + 1)
    return np.array([np.quantile(needed[:, :k], recall, method="higher") for k in ranks])


def _certified_efforts(needed: np.ndarray, recall: float, n_indexed: int) -> np.ndarray:
    """Return an effort for each k. Where none passes, it is that of an exact search."""
    efforts, places = np.full(MAX_CERTIFIED_K, n_indexed), np.arange(MAX_CERTIFIED_K)
    n_steps = math.floor(math.log(MIN_EFFORT / n_indexed, EFFORT_RATIO)) if len(needed) else 0
    by_rank = np.ascontiguousarray(needed.T)
    for step in range(1, n_steps + 1):
        effort = math.ceil(n_indexed * EFFORT_RATIO**step)
        recalls = (by_rank <= effort).cumsum(axis=0)[places] / (places[:, None] + 1)
        places = places[betting_exceeds(recalls, recall, DELTA)]
        efforts[places] = effort
    return efforts
