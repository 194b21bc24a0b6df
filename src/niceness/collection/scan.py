"""The kernels of a search: ranking a segment's lists, and scanning them for candidates."""

import math

import numpy as np

from niceness.base.jit import estimating_kernel, inlined
from niceness.collection.segment import ERROR, LENGTH, ROUNDING, SCALE, Segment
from niceness.data.memory import read_only_view
from niceness.engine.simd import prefer_wide_vectors, prefetch_row

ROWS_AHEAD = 8  # that are fetched before their turn


def compile_kernels() -> None:
    """Compile the kernels, or load them from the cache, by scanning one row."""
    arrays = np.zeros(1), np.zeros((1, 1), np.float32), np.arange(2), np.zeros((1, 1), np.int8)
    segment = Segment(*map(read_only_view, (*arrays, np.zeros((1, 3)))))
    scan = Scan(np.zeros(1), "dot", 1, np.ones(1, bool))
    scan.add(segment, 0, rank_lists(segment, scan.query, "dot"))


def rank_lists(segment: Segment, query: np.ndarray, metric: str) -> np.ndarray:
    """Return the segment's lists, those with the nearest centroids first."""
    keys, is_dot = np.empty(len(segment.centroids)), metric == "dot"
    _centroid_keys(segment.centroids, query if is_dot else query - segment.center, is_dot, keys)
    return keys.argsort()


class Scan:
    """One query's progress through some lists. Only rows that `allowed` marks are considered."""

    def __init__(self, query: np.ndarray, metric: str, k: int, allowed: np.ndarray) -> None:
        self.query, self.is_dot, self.allowed = query, metric == "dot", read_only_view(allowed)
        self.upper_bounds = np.full(k, np.inf)  # the lowest so far, ascending
        self.count = 0  # of candidates, each with a position and a lower bound
        self.positions, self.lower_bounds = np.empty(len(allowed), int), np.empty(len(allowed))
        self.scratch = np.empty(len(query)), np.empty(len(query), np.int16)

    def add(self, segment: Segment, first: int, lists: np.ndarray) -> None:
        """Scan these lists of a segment, whose first row has the position `first`."""
        self.count = _scan(
            *segment, first, lists, self.allowed, self.query, self.is_dot, self.upper_bounds,
            self.positions, self.lower_bounds, self.count, *self.scratch,
        )  # fmt: skip

    def candidates(self) -> np.ndarray:
        """Return the positions of all rows scanned that could be among the `k` nearest of them."""
        is_near = self.lower_bounds[: self.count] <= self.upper_bounds[-1]
        return self.positions[: self.count][is_near]


@estimating_kernel
def _centroid_keys(
    centroids: np.ndarray, query: np.ndarray, is_dot: bool, keys: np.ndarray
) -> None:
    prefer_wide_vectors()
    weight = 0.0 if is_dot else 0.5
    for at in range(len(centroids)):
        total = 0.0
        for c in range(len(query)):
            total += centroids[at, c] * (weight * centroids[at, c] - query[c])
        keys[at] = total


@estimating_kernel
def _scan(
    center: np.ndarray,
    centroids: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    terms: np.ndarray,
    first: int,
    lists: np.ndarray,
    allowed: np.ndarray,
    query: np.ndarray,
    is_dot: bool,
    upper_bounds: np.ndarray,
    positions: np.ndarray,
    lower_bounds: np.ndarray,
    count: int,
    residual: np.ndarray,
    levels: np.ndarray,
) -> int:
    """Update `upper_bounds`, add to the first `count` candidates, and return their new count.

    The query is rounded to int16 for each list. By the triangle inequality, a distance between the
    rounded points is within the sum of their errors of the true one.
    """
    prefer_wide_vectors()
    width, last = len(query), len(upper_bounds) - 1
    max_length = 2.0**31 / (128 * math.sqrt(width)) - math.sqrt(width)  # so that no sum overflows
    for at in lists:
        # The list's allowed rows wait where its candidates will go, never behind those.
        begin = end = count
        for position in range(first + starts[at], first + starts[at + 1]):
            positions[end] = position
            end += allowed[position]
        if begin == end:
            continue
        for ahead in range(begin, min(end, begin + ROWS_AHEAD)):
            prefetch_row(codes, positions[ahead] - first)
        offset = square = 0.0
        for c in range(width):
            offset += query[c] * (center[c] + centroids[at, c])
            residual[c] = query[c] if is_dot else query[c] - center[c] - centroids[at, c]
            square += residual[c] * residual[c]
        step, square, error = _round_query(residual, math.sqrt(square), max_length, levels)
        for waiting in range(begin, end):
            prefetch_row(codes, positions[min(waiting + ROWS_AHEAD, end - 1)] - first)
            row = positions[waiting] - first
            code, total = codes[row], np.int32(0)
            for c in range(width):
                total = np.int32(total + np.int32(code[c]) * np.int32(levels[c]))
            product, length = step * terms[row, SCALE] * total, terms[row, LENGTH]
            if is_dot:
                key = -offset - product
                slack = terms[row, ERROR] + error * length + 1e-12 * abs(offset)
            else:
                key = math.sqrt(max(0.0, square + length * length - 2 * product))
                slack = terms[row, ERROR] + error
            if key - slack > upper_bounds[last]:
                continue
            positions[count], lower_bounds[count] = first + row, key - slack
            count += 1
            place = last
            if key + slack < upper_bounds[last]:
                while place and upper_bounds[place - 1] > key + slack:
                    upper_bounds[place] = upper_bounds[place - 1]
                    place -= 1
                upper_bounds[place] = key + slack
    return count


@inlined
def _round_query(
    residual: np.ndarray, length: float, max_length: float, levels: np.ndarray
) -> tuple[float, float, float]:
    """Write `levels`. Return their step, the rounded point's squared length, and its error."""
    step = max(length / min(32_767, max_length), 1e-300)
    inverse, square, error = 1 / step, 0.0, 0.0
    for c in range(len(residual)):
        level = np.rint(residual[c] * inverse)
        levels[c] = np.int32(level)
        square += level * level
        error += (residual[c] * inverse - level) * (residual[c] * inverse - level)
    return step, square * step * step, math.sqrt(error) * step + ROUNDING * length
