"""The search loop: probing inverted lists in order, and scanning their heads."""

import math

import numpy as np
from numpy import float32, uint64

from niceness.base.jit import inlined, kernel
from niceness.engine.heap import EMPTY, key_of, replace_worst
from niceness.engine.simd import bits_of, float_of, lowest_bit
from niceness.indexing.fastscan.query import (
    DOT,
    EUCLIDEAN,
    GROUP,
    NO_LIST,
    ScanModel,
    key_to_score,
    multiply_group,
    pop_list,
    rank_centroids,
)
from niceness.indexing.fastscan.refine import (
    ESTIMATE,
    LIST_KEY,
    LOWER_BOUND,
    QUEUE_SIZE,
    SCAN_BLOCKS,
    Refiner,
    ScanBuffers,
    drain_queue,
    fill_heap,
    prefetch_tail,
    refine_likely,
    row_scale,
)
from niceness.indexing.fastscan.segment import N_LIVE, START, STOP, Segments
from niceness.indexing.fastscan.simd import BLOCK, head_keys
from niceness.indexing.fastscan.tables import TableScaling, build_tables
from niceness.indexing.quantization.stopping import MAX_FACTOR, MIN_FACTOR

PREFETCH_BLOCKS = 6
# An adaptive search probes this many times the lists that it took to last improve its answer, plus
# a constant. The values are heuristics, checked on the filters of `benchmarks/changes.py`.
ADAPTIVE_FACTOR, ADAPTIVE_EXTRA_LISTS = 4, 30
# Its neighbours may be unlike those that the pruning margin was tuned on, so that is widened.
ADAPTIVE_MARGIN = 2.0

# Where prefetching has got to: its place in the order of the lists, the number of lists in that
# order so far, its next block, and the end of that list.
Cursor = tuple[int, int, int, int]


@kernel
def search(
    queries: np.ndarray,
    model: ScanModel,
    segments: Segments,
    budget: tuple[int, bool, bool],
    buffers: ScanBuffers,
    serials: np.ndarray,
    scores: np.ndarray,
) -> bool:
    """Fill `serials` and `scores`, both of shape (n_queries, k), best first.

    `budget` is a `ScanBudget`. Return False at a query that cannot be searched.
    """
    worst = math.inf if model.metric == EUCLIDEAN else -math.inf
    for q in range(len(queries)):
        if q % GROUP == 0 and not multiply_group(queries[q : q + GROUP], model, buffers.query):
            return False
        norms = rank_centroids(q % GROUP, model, buffers.query)
        scaling = build_tables(model, buffers.query, buffers.all_ones)
        heap = serials[q : q + 1]
        heap[:] = EMPTY
        refiner = Refiner(model, segments, buffers, scaling.offset, heap)
        _probe_lists(refiner, budget, scaling, norms.shift)
        # Heap sort, with the packed entries kept where their scores will go.
        entries = scores[q].view(np.int64)
        for rank in range(len(entries) - 1, -1, -1):
            entries[rank] = heap[0, 0]
            replace_worst(heap, 0, float32(-np.inf), 0)
        for rank in range(len(entries)):
            entry = entries[rank]
            heap[0, rank] = -1 if entry == EMPTY else entry & 0xFFFFFFFF
            scores[q, rank] = worst if entry == EMPTY else key_to_score(key_of(entry), norms, model)
    return True


@kernel
def _probe_lists(
    refiner: Refiner, limits: tuple[int, bool, bool], scaling: TableScaling, shift: float
) -> None:
    """Fill the heap from the nearest lists, until the `ScanBudget` of `limits` is spent.

    The answer depends on the order of the rows, and not on the segments that they are stored in.
    In the queue, candidates before `n_checked` have had their chance of an early refinement, and
    those before `n_prefetched` belong to earlier lists.
    """
    model, segments, buffers, _, heap = refiner
    query, slots, keys, hits = buffers.query, buffers.slots, buffers.keys, buffers.hits
    n_checked = n_queued = n_probed = min_probes = n_scanned = 0
    (n_rows, is_adaptive, may_stop), rule = limits, model.stopping
    unit_margin = ADAPTIVE_MARGIN * model.pruning_margin if is_adaptive else model.pruning_margin
    order, ahead, packed_runs = buffers.order, buffers.ahead, segments[0].runs
    order[0], order[1] = pop_list(query.tournament), pop_list(query.tournament)
    cursor = _plan_prefetches(
        packed_runs, query.tournament, order, (-1, 2, 0, 0), ahead[:PREFETCH_BLOCKS]
    )
    may_stop &= rule.next_list != 0
    budget = int(MAX_FACTOR * n_rows) if may_stop else n_rows
    fewest = max(int(MIN_FACTOR * n_rows), heap.shape[1]) if may_stop else NO_LIST
    allowance = _log(n_rows) + rule.constant
    allowance += rule.first_list * _log(max(0.0, query.list_keys[order[0]] + shift) + rule.floor)
    for place in range(len(query.list_keys)):
        if n_scanned >= budget and n_probed >= min_probes:
            break
        if cursor[1] == place + 1:
            order[place + 1] = pop_list(query.tournament)
            cursor = (cursor[0], place + 2, cursor[2], cursor[3])
        current, upcoming = order[place], order[place + 1]
        n_before, worst_before = n_scanned, heap[0, 0]
        list_key, n_prefetched = query.list_keys[current], n_queued
        squared_distance = 1.0 if model.metric == DOT else max(0.0, list_key + shift)
        margin = float32(math.sqrt(squared_distance * unit_margin**2 + scaling.rounding**2))
        threshold = key_of(heap[0, 0])
        factors = (scaling.step, scaling.base - margin, threshold - list_key)
        for segment in range(2):
            blocks, tails, runs, live = segments[segment]
            start, stop, n_live = runs[current, START], runs[current, STOP], runs[current, N_LIVE]
            if n_live == 0:
                continue
            n_scanned += n_live
            end = (stop + 15) >> 4
            for first in range(start >> 4, end, SCAN_BLOCKS):
                planned = ahead[: min(SCAN_BLOCKS, end - first)]
                if segment == 0:
                    cursor = _plan_prefetches(packed_runs, query.tournament, order, cursor, planned)
                else:
                    planned[:] = first
                n_hits = _scan(
                    blocks, live, first, planned, query.tables, factors, hits, buffers.hit_keys
                )
                for hit in range(n_hits):
                    block, mask = hits[hit] >> 16, hits[hit] & 0xFFFF
                    # A list's first and last blocks may hold rows of its neighbours too.
                    mask &= -1 << max(0, start - BLOCK * block)
                    mask &= ~(-1 << min(BLOCK, stop - BLOCK * block))
                    while mask:
                        lane = lowest_bit(mask)
                        mask &= mask - 1
                        key, slot = buffers.hit_keys[hit, lane] + list_key, BLOCK * block + lane
                        estimate = key + margin * row_scale(blocks, block, lane)
                        slots[n_queued], keys[n_queued, LOWER_BOUND] = 2 * slot + segment, key
                        keys[n_queued, ESTIMATE], keys[n_queued, LIST_KEY] = estimate, list_key
                        if estimate < threshold < np.inf:
                            prefetch_tail(tails[slot])
                        n_queued += 1
                        if n_queued == QUEUE_SIZE:
                            drain_queue(refiner, n_queued)
                            n_checked = n_prefetched = n_queued = 0
        if key_of(heap[0, 0]) == np.inf:
            fill_heap(refiner, n_queued)
        else:  # the tails that were prefetched for the previous list have arrived by now
            refine_likely(refiner, n_checked, n_prefetched, float32(np.inf))
            n_checked = n_prefetched
        if n_scanned >= fewest and upcoming >= 0:
            to_list, to_last = query.list_keys[upcoming] + shift, key_of(heap[0, 0]) + shift
            limit = allowance + rule.next_list * _log(max(0.0, to_list) + rule.floor)
            if _log(n_scanned) >= limit + rule.last_result * _log(max(0.0, to_last) + rule.floor):
                break
        if is_adaptive:
            if n_scanned > n_before:
                n_probed += 1
            if heap[0, 0] != worst_before:
                min_probes = ADAPTIVE_FACTOR * n_probed + ADAPTIVE_EXTRA_LISTS
    drain_queue(refiner, n_queued)


@inlined
def _log(value: float) -> float:
    """Return the natural logarithm within 0.0001, quickly and alike on every processor."""
    bits = np.int64(bits_of(float32(value)))
    x = float_of(np.int32(bits & 0x7FFFFF | 0x3F800000)) - 1.0  # the mantissa's fraction
    of_mantissa = x * (0.9974490 + x * (-0.4712839 + x * (0.2256685 - 0.0587527 * x)))
    return ((bits >> 23) - 127) * math.log(2) + of_mantissa


@inlined
def _plan_prefetches(
    runs: np.ndarray, tournament: np.ndarray, order: np.ndarray, cursor: Cursor, planned: np.ndarray
) -> Cursor:
    """Fill `planned` with the next blocks in the order of probing, and extend `order` to them."""
    place, n_ordered, block, end = cursor
    for at in range(len(planned)):
        while block >= end and (place < 0 or order[place] >= 0):
            if (place := place + 1) == n_ordered:
                order[place], n_ordered = pop_list(tournament), n_ordered + 1
            if order[place] >= 0 and runs[order[place], N_LIVE]:
                block, end = runs[order[place], START] >> 4, (runs[order[place], STOP] + 15) >> 4
        planned[at], block = block, block + 1
    return place, n_ordered, block, end


@kernel
def _scan(
    blocks: np.ndarray,
    live: np.ndarray,
    first: int,
    ahead: np.ndarray,
    tables: np.ndarray,
    factors: tuple[float, float, float],
    hits: np.ndarray,
    hit_keys: np.ndarray,
) -> int:
    """Fill `hits` and `hit_keys` for the blocks with live rows below the threshold; count them.

    It scans a block from `first` on for each of those in `ahead`, which it prefetches. `factors`
    are those of `head_keys`.
    """
    count = 0
    for at in range(len(ahead)):
        block = first + at
        mask = np.int64(live[uint64(block)])
        if mask:
            mask &= head_keys(blocks, (block, ahead[at]), tables, factors, hit_keys[uint64(count)])
            hits[uint64(count)] = block << 16 | mask
            count += mask != 0  # a branch here would be unpredictable
    return count
