"""Scoring queued candidates by their full codes.

A candidate that is likely to enter the top k is refined soon, to tighten the threshold, which is
the heap's worst key. The others wait until the end, when most of them can be dropped unread.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from niceness.base.jit import inlined, kernel
from niceness.codecs.trellis import STATES
from niceness.data.memory import allocate_aligned
from niceness.engine.heap import EMPTY, key_of, replace_worst
from niceness.engine.simd import float_of
from niceness.indexing.fastscan.query import QueryBuffers, ScanModel, query_buffers
from niceness.indexing.fastscan.segment import Segments
from niceness.indexing.fastscan.simd import (
    BLOCK,
    copy_bytes,
    gather_head,
    load_word,
    masked_sum,
    prefetch,
)
from niceness.indexing.quantization.encoder import BIAS_BYTES, FACTOR_BYTES

SCAN_BLOCKS = 64  # blocks that are scanned at a time
QUEUE_SIZE = 2048
# The columns of `ScanBuffers.keys`: a candidate's key by its head less the pruning margin, the same
# without the margin, and the key of its list.
LOWER_BOUND, ESTIMATE, LIST_KEY = range(3)
PREFETCH_ROWS = 4
# A component's plane 0 is the bit that entered the trellis this many components earlier.
DELAY = 3


def _carry(state: int) -> int:
    """Return the trellis' next 64 input bits after these five, if plane 1 stays all zero."""
    for at in range(5, 69):
        state |= ((state >> at - 2 ^ state >> at - 5) & 1) << at
    return state >> 5


CARRIES = np.array([_carry(state) for state in range(STATES)], uint64)


class ScanBuffers(NamedTuple):
    """One thread's working arrays. `slots` and `keys` are the queue of candidates."""

    query: QueryBuffers
    bits: np.ndarray  # one row's full code
    all_ones: np.ndarray  # a code with every bit set
    order: np.ndarray  # the lists in the order of probing, as far as it is known, and then -1
    ahead: np.ndarray  # (SCAN_BLOCKS,): the block to prefetch while each is scanned
    hits: np.ndarray  # `block << 16 | mask of its rows` for the blocks that have candidates
    hit_keys: np.ndarray  # (len(hits), BLOCK): those blocks' lower bounds
    slots: np.ndarray  # (QUEUE_SIZE,): `2 * slot + segment`
    keys: np.ndarray  # (QUEUE_SIZE, 3)


def scan_buffers(model: ScanModel) -> ScanBuffers:
    n_bytes = len(model.weights) // 8
    return ScanBuffers(
        query_buffers(model),
        allocate_aligned((n_bytes,), np.uint8),
        np.full(n_bytes, 255, np.uint8),
        np.empty(len(model.squared_norms) + 2, np.int64),
        np.empty(SCAN_BLOCKS, np.int64),
        np.empty(SCAN_BLOCKS + 1, np.int64),
        allocate_aligned((SCAN_BLOCKS + 1, BLOCK), float32),
        np.empty(QUEUE_SIZE, np.int64),
        np.empty((QUEUE_SIZE, 3), float32),
    )


class Refiner(NamedTuple):
    """Everything that refining a candidate reads or writes."""

    model: ScanModel
    segments: Segments
    buffers: ScanBuffers
    offset: float  # `TableScaling.offset`
    heap: np.ndarray  # (1, k): a max-heap of keys packed with their serials


@inlined
def fill_heap(refiner: Refiner, count: int) -> None:
    """Refine the k best estimates of the first `count` candidates, to get a first threshold."""
    heap, keys, slots = refiner.heap, refiner.buffers.keys, refiner.buffers.slots
    # The heap is not full, so with this many queued none was refined yet, and it can rank them.
    if count >= heap.shape[1]:
        cutoff = float32(np.inf)
        for at in range(count):
            if keys[at, ESTIMATE] < cutoff:
                cutoff = replace_worst(heap, 0, keys[at, ESTIMATE], 0)
        heap[:] = EMPTY
        for at in range(count):
            if keys[at, ESTIMATE] <= cutoff:
                prefetch_tail(refiner.segments[slots[at] & 1].tails[slots[at] >> 1])
        refine_likely(refiner, 0, count, cutoff)


@inlined
def refine_likely(refiner: Refiner, start: int, stop: int, cutoff: float) -> None:
    """Refine the candidates in this range whose estimates beat both the threshold and `cutoff`."""
    keys, threshold = refiner.buffers.keys, key_of(refiner.heap[0, 0])
    for at in range(start, stop):
        if keys[at, ESTIMATE] <= cutoff and keys[at, ESTIMATE] < threshold:
            threshold = _refine(refiner, at)
            keys[at, LOWER_BOUND] = keys[at, ESTIMATE] = np.inf


@kernel
def drain_queue(refiner: Refiner, count: int) -> None:
    """Refine all of the first `count` candidates whose lower bounds still beat the threshold."""
    slots, keys, kept = refiner.buffers.slots, refiner.buffers.keys, 0
    threshold = key_of(refiner.heap[0, 0])
    for at in range(count):
        key = keys[kept, LOWER_BOUND] = keys[at, LOWER_BOUND]
        slots[kept], keys[kept, LIST_KEY] = slots[at], keys[at, LIST_KEY]
        kept += key < threshold  # a branch here would be unpredictable
    for at in range(-PREFETCH_ROWS, kept):
        if at + PREFETCH_ROWS < kept:
            later = slots[at + PREFETCH_ROWS]
            prefetch_tail(refiner.segments[later & 1].tails[later >> 1])
            block = refiner.segments[later & 1].blocks[later >> 5]
            for column in range(0, len(block), 4):
                prefetch(block[column], 0)
        if at >= 0 and keys[at, LOWER_BOUND] < threshold:
            threshold = _refine(refiner, at)


@inlined
def prefetch_tail(tail: np.ndarray) -> None:
    for start in range(0, len(tail) + 63, 64):
        prefetch(tail, min(start, len(tail) - 1))


@inlined
def row_scale(blocks: np.ndarray, block: int, lane: int) -> float:
    """Return the bfloat16 scale of one row of a block."""
    low, high = blocks[block, -FACTOR_BYTES, lane], blocks[block, 1 - FACTOR_BYTES, lane]
    return float_of(np.int32(np.int64(low) << 16 | np.int64(high) << 24))


@inlined
def _refine(refiner: Refiner, at: int) -> float:
    """Score one candidate by its full code, push it to the heap, and return the new threshold."""
    model, segments, buffers, offset, heap = refiner
    segment, slot = segments[buffers.slots[at] & 1], buffers.slots[at] >> 1
    blocks, tail, bits = segment.blocks, segment.tails[slot], buffers.bits
    _gather_bits(blocks[slot >> 4], slot & 15, tail, model.code_bytes, model.plane_1_start, bits)
    bias = float_of(np.int32(_little_endian(tail, 0, BIAS_BYTES)))
    product = masked_sum(buffers.query.weights, bits) + offset
    key = buffers.keys[at, LIST_KEY] + bias + row_scale(blocks, slot >> 4, slot & 15) * product
    threshold = key_of(heap[0, 0])
    if key <= threshold:
        code_end = BIAS_BYTES + model.code_bytes + FACTOR_BYTES - blocks.shape[1]
        serial = _little_endian(tail, code_end, len(tail))
        if key < threshold or serial < heap[0, 0] & 0xFFFFFFFF:  # the earlier row wins a tie
            threshold = replace_worst(heap, 0, key, serial)
    return threshold


@inlined
def _little_endian(data: np.ndarray, start: int, stop: int) -> np.int64:
    number = np.int64(0)
    for at in range(start, stop):
        number |= np.int64(data[at]) << 8 * (at - start)
    return number


@kernel
def _gather_bits(
    block: np.ndarray, lane: int, tail: np.ndarray, size: int, plane_1_start: int, bits: np.ndarray
) -> None:
    """Fill `bits` with one row's code of `size` bytes and, from the next word on, its plane 0."""
    head_bytes = len(block) - FACTOR_BYTES
    copy_bytes(bits[head_bytes:], tail[BIAS_BYTES:], size - head_bytes)
    gather_head(block, lane, bits)
    words, earlier = bits.view(uint64), uint64(0)
    first, start, shift = (size + 7) >> 3, plane_1_start >> 3, uint64(plane_1_start & 7)
    for at in range(len(words) - first):
        word = uint64(load_word(bits, start + 8 * at)) >> shift
        word |= uint64(load_word(bits, start + 8 * at + 1)) << (uint64(8) - shift)
        # Plane 1 is the trellis' input times 1 + x^2 + x^5 over GF(2). Within a word, that
        # polynomial's 63rd power is its inverse, and each squaring doubles the exponents.
        word ^= word << uint64(2) ^ word << uint64(5)
        word ^= word << uint64(4) ^ word << uint64(10)
        word ^= word << uint64(8) ^ word << uint64(20)
        word ^= word << uint64(16) ^ word << uint64(40)
        word ^= word << uint64(32) ^ CARRIES[earlier >> uint64(59)]
        words[first + at], earlier = word << uint64(DELAY) | earlier >> uint64(64 - DELAY), word
