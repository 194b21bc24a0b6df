"""A query's look-up tables for the heads, and its weights for the bits of a full code."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from niceness.base.jit import inlined, kernel
from niceness.indexing.fastscan.query import QueryBuffers, ScanModel
from niceness.indexing.fastscan.simd import masked_sum

# The sum of two table entries must fit in a byte.
MAX_TABLE_ENTRY = 127
# The pruning margin allows for this many standard deviations of the tables' rounding error.
ROUNDING_DEVIATIONS = 2.5
# NIBBLES[b, n] is bit b of the 4-bit number n.
NIBBLES = (np.arange(16) >> np.arange(4)[:, None] & 1).astype(float32)


class TableScaling(NamedTuple):
    """What turns sums of table entries, or of bit weights, into a code's product with the query."""

    step: float32  # a head's product is the sum of its entries times `step`, plus `base`
    base: float32
    rounding: float32  # a high estimate of that product's rounding error
    offset: float  # a full code's product is the sum of its set bits' weights plus this


@inlined
def _four(values: np.ndarray, start: int) -> tuple[float, float, float, float]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel
def build_tables(model: ScanModel, buffers: QueryBuffers, all_ones: np.ndarray) -> TableScaling:
    """Fill `weights`, `head_weights` and `tables` from `rotated`. `all_ones` is a code of ones.

    A table holds the 16 signed sums of four bits' weights, rounded with one step for all tables.
    """
    weights, heads, rotated = buffers.weights, buffers.head_weights, buffers.rotated
    for bit in range(len(weights)):
        weights[bit] = float32(2) * rotated[model.components[bit]] * model.weights[bit]
    for bit in range(len(heads)):
        heads[bit] = rotated[model.components[bit]] * model.head_weights[bit]
    widest, total, n_tables = float32(1e-30), float32(0), len(heads) // 4
    for table in range(n_tables):
        a, b, c, d = _four(heads, 4 * table)
        half_range = abs(a) + abs(b) + abs(c) + abs(d)
        widest, total = max(widest, half_range), total + half_range
    step = widest * float32(2 / MAX_TABLE_ENTRY)
    gain, zero = float32(2) / step, float32(0)
    for table in range(n_tables):
        a, b, c, d = _four(heads, 4 * table)
        lowest = min(a, zero) + min(b, zero) + min(c, zero) + min(d, zero)
        entries = buffers.tables[table & 1, table >> 1]
        for nibble in range(16):
            value = a * NIBBLES[0, nibble] + b * NIBBLES[1, nibble]
            value += c * NIBBLES[2, nibble] + d * NIBBLES[3, nibble]
            entries[nibble] = np.int32((value - lowest) * gain + float32(0.5))
    rounding = step * float32(ROUNDING_DEVIATIONS * math.sqrt(n_tables / 12))
    return TableScaling(step, -total, rounding, masked_sum(weights, all_ones) * float32(-0.5))
