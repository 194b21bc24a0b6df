"""The kernels of a search: choosing a segment's lists, and scanning them for candidates.

The query is rounded to int16, so that its products with the codes are exact. By the triangle
inequality, a distance between two rounded points is within the sum of their errors of the true one.
"""

import math

import numpy as np

from niceness.base.jit import estimating_kernel, inlined
from niceness.collection.segment import ERROR, ROUNDING, SCALE, SQUARE, Segment, one_list
from niceness.data.memory import read_only_view
from niceness.engine.simd import (
    SIMD_WIDTH,
    lowest_bit,
    mask_differs,
    prefer_wide_vectors,
    prefetch_row,
)

ROWS_AHEAD = 12  # that are fetched before their turn
MAX_BISECTION_STEPS = 40


def compile_kernels() -> None:
    """Compile the kernels, or load them from the cache, by scanning one row."""
    segment = one_list(np.zeros(1), np.zeros((1, 1), np.int8), np.zeros((1, 3)), 1)
    probe = Probe(segment, np.zeros(1), "dot")
    Scan(1, np.ones(1, bool)).add(probe, 0, -np.inf, probe.limit_for(1))


class Probe:
    """A query as one segment sees it. Lists with lower `keys` are scanned first."""

    def __init__(self, segment: Segment, query: np.ndarray, metric: str) -> None:
        self.segment, self.is_dot = segment, metric == "dot"
        self.levels = np.empty(len(query), np.int16)
        self.keys = np.empty(len(segment.centroids))
        self.terms = _round_and_rank(segment, query, self.is_dot, self.levels, self.keys)

    def limit_for(self, effort: int) -> float:
        """Return a key up to which the lists have at least that many rows, and few more."""
        return _limit_for(self.keys, self.segment.starts, effort)


class Scan:
    """One query's candidates so far. Only positions that `allowed` marks are considered."""

    def __init__(self, k: int, allowed: np.ndarray) -> None:
        self.allowed = read_only_view(allowed.view(np.uint8))
        self.upper_bounds = np.full(k, np.inf)  # the lowest so far, ascending
        self.count = 0  # of candidates, each with a position and a lower bound
        self.positions, self.lower_bounds = np.empty(len(allowed), int), np.empty(len(allowed))

    def add(self, probe: Probe, first: int, low: float, high: float) -> None:
        """Scan the lists with `low < key <= high`. The segment begins at the position `first`."""
        found = self.positions, self.lower_bounds
        end = _gather(probe.segment, probe.keys, low, high, self.allowed, first, *found, self.count)
        self.count = _scan(
            probe.segment, probe.levels, probe.terms, probe.is_dot, first, *found, self.count, end,
            self.upper_bounds,
        )  # fmt: skip

    def candidates(self) -> np.ndarray:
        """Return the positions of all rows scanned that could be among the `k` nearest of them."""
        return self.positions[: self.count]


@inlined
def _product(code: np.ndarray, levels: np.ndarray) -> int:
    total = np.int32(0)
    for c in range(len(levels)):
        total = np.int32(total + np.int32(code[c]) * np.int32(levels[c]))
    return total  # type: ignore[return-value]


@estimating_kernel
def _round_and_rank(
    segment: Segment, query: np.ndarray, is_dot: bool, levels: np.ndarray, keys: np.ndarray
) -> tuple[float, float, float]:
    """Write the query's `levels`, and for each centroid its `SQUARE` less twice their product.

    Return twice the levels' step, what every key adds for the query, and the length of its error.
    """
    prefer_wide_vectors()
    center, width, weight = segment.center, len(query), 0.0 if is_dot else 1.0
    peak = square = offset = 0.0
    for c in range(width):
        value = query[c] - weight * center[c]
        peak, square = max(peak, abs(value)), square + value * value
        offset += query[c] * center[c]
    max_length = 2.0**31 / (128 * math.sqrt(width)) - math.sqrt(width)  # so that no sum overflows
    step = max(peak / 32_767, math.sqrt(square) / max_length, 1e-300)
    square = error = 0.0
    for c in range(width):
        value = (query[c] - weight * center[c]) / step
        level = np.rint(value)
        levels[c] = np.int32(level)
        square, error = square + level * level, error + (value - level) * (value - level)
    centroids, terms = segment.centroids, segment.centroid_terms
    for at in range(len(keys)):
        prefetch_row(centroids, min(at + ROWS_AHEAD, len(keys) - 1))
        keys[at] = terms[at, SQUARE] - 2 * step * terms[at, SCALE] * _product(centroids[at], levels)
    error = (math.sqrt(error) + ROUNDING * math.sqrt(square)) * step
    return 2 * step, -offset if is_dot else square * step * step, error


@estimating_kernel
def _limit_for(keys: np.ndarray, starts: np.ndarray, effort: int) -> float:
    prefer_wide_vectors()
    low, high = np.inf, -np.inf
    for key in keys:
        low, high = min(low, key), max(high, key)
    for _ in range(MAX_BISECTION_STEPS):
        middle, n_rows = (low + high) / 2, 0
        for at in range(len(keys)):
            n_rows += (starts[at + 1] - starts[at]) * (keys[at] <= middle)
        low, high = (middle, high) if n_rows < effort else (low, middle)
        if effort <= n_rows <= 1.02 * effort:
            break
    return high


@estimating_kernel
def _gather(
    segment: Segment,
    keys: np.ndarray,
    low: float,
    high: float,
    allowed: np.ndarray,
    first: int,
    positions: np.ndarray,
    products: np.ndarray,
    end: int,
) -> int:
    """Append the allowed rows of the chosen lists, each with minus twice its centroid's product."""
    for at in range(len(keys)):
        if not low < keys[at] <= high:
            continue
        stop, product = (
            first + segment.starts[at + 1],
            keys[at] - segment.centroid_terms[at, SQUARE],
        )
        for start in range(first + segment.starts[at], stop, SIMD_WIDTH):
            mask = mask_differs(allowed, start, np.uint8(0))
            if stop - start < SIMD_WIDTH:
                mask &= (1 << int(stop - start)) - 1
            while mask:
                positions[end], products[end] = start + lowest_bit(mask), product
                mask, end = mask & (mask - 1), end + 1
    return end


@estimating_kernel
def _scan(
    segment: Segment,
    levels: np.ndarray,
    query_terms: tuple[float, float, float],
    is_dot: bool,
    first: int,
    positions: np.ndarray,
    lower_bounds: np.ndarray,
    count: int,
    end: int,
    upper_bounds: np.ndarray,
) -> int:
    """Turn the gathered rows, from `count` up to `end`, into candidates. Return the new count."""
    prefer_wide_vectors()
    (step, offset, error), codes, terms = query_terms, segment.codes, segment.terms
    last = len(upper_bounds) - 1
    for waiting in range(count, end):
        ahead, row = (
            positions[min(waiting + ROWS_AHEAD, end - 1)] - first,
            positions[waiting] - first,
        )
        prefetch_row(codes, ahead)
        prefetch_row(terms, ahead)
        key = lower_bounds[waiting] - step * terms[row, SCALE] * _product(codes[row], levels)
        if is_dot:
            key = offset + key / 2
            slack = terms[row, ERROR] + error * math.sqrt(terms[row, SQUARE]) + 1e-12 * abs(offset)
        else:
            key = math.sqrt(max(0.0, offset + key + terms[row, SQUARE]))
            slack = terms[row, ERROR] + error
        if key - slack > upper_bounds[last]:
            continue
        positions[count], lower_bounds[count] = first + row, key - slack
        count, place = count + 1, last
        if key + slack < upper_bounds[last]:
            while place and upper_bounds[place - 1] > key + slack:
                upper_bounds[place] = upper_bounds[place - 1]
                place -= 1
            upper_bounds[place] = key + slack
    n_kept = 0
    for at in range(count):
        positions[n_kept], lower_bounds[n_kept] = positions[at], lower_bounds[at]
        n_kept += lower_bounds[at] <= upper_bounds[last]
    return n_kept
