"""Euclidean, cosine and dot spaces over a dense matrix, which is read in place."""

import copy
import math
from functools import cached_property, partial

import numpy as np

from niceness.base.jit import estimating_kernel, summing_kernel
from niceness.data.blocks import read_blocks, spans
from niceness.data.duplicates import first_occurrences_if_many_repeat
from niceness.engine.simd import prefer_wide_vectors, prefetch_row
from niceness.engine.spaces.base import ROUNDED_DOWN, DistanceScale, KeyBounds, Space, TileOperand

# Normalised rows whose key is at most this are parallel but for rounding. Their key counts as zero.
PARALLEL_KEY = 2.0**-100
# This covers `PARALLEL_KEY`, and float32 underflow, where rounding is no longer relative.
MIN_SLACK = 2 * PARALLEL_KEY
# Products run in float64 if over 10% of 128 sampled rows have another within 100 float32 slacks.
# These heuristics weigh slower products against the pairs that would be recomputed one by one.
N_PROBES, UNRESOLVED_SHARE, UNRESOLVED_SLACKS = 128, 0.1, 100


class DenseSpace(Space):
    """Row `i` is the point `vectors[i] * scales[i]`, which under cosine has unit length.

    Rows are centred to keep the rounding error small. Each operand has two extra columns, so that
    the matrix product itself adds the squared norms and subtracts the slack:
    `[x, |x|^2 - slack, 1] . [-2y, 1, |y|^2 - slack]` is a lower bound on `|x - y|^2`.
    """

    def __init__(self, vectors: np.ndarray, metric: str) -> None:
        self.vectors = vectors
        self.n_rows, width = vectors.shape
        self.is_distance = metric != "dot"
        if metric == "cosine":
            self.unit, self.zero_key = 1.0, PARALLEL_KEY
            blocks = read_blocks(lambda rows, _: inverse_lengths(rows), vectors)
            self.scales = np.concatenate(blocks)
        else:
            self.unit, self.zero_key = _power_of_two_unit(vectors, self.is_distance), 0.0
            self.scales = np.full(self.n_rows, 1 / self.unit)
        self.scales.flags.writeable = False  # read-only arrays are sent to a Dask cluster only once
        self.center = self._robust_center() if self.is_distance else np.zeros(width)
        # Independent rounding errors grow with the square root of their number.
        self.likely_error = (4 + math.sqrt(width)) / (width + 16)

    @property
    def fills_strided_tiles(self) -> bool:
        return self.precision is np.float32

    def row_operand(self, rows: np.ndarray) -> TileOperand:
        return self.next_operand(rows, False, None)

    def column_operand(self, columns: np.ndarray) -> TileOperand:
        return self.next_operand(columns, True, None)

    def next_operand(
        self, rows: np.ndarray, is_column: bool, spent: TileOperand | None
    ) -> TileOperand:
        if spent and len(spent.slack) == len(rows):
            operand = spent
        else:
            data = np.empty((len(rows), len(self.center) + 2), self.precision)
            operand = TileOperand(data, np.empty(len(rows), np.float32))
        factor = (-2.0 if self.is_distance else -1.0) if is_column else 1.0
        transform = (self.scales, self.center, factor)
        norms = (-1 if is_column else -2, float(self.is_distance), self._slack_rate(self.precision))
        _fill_operand(self.vectors, rows, transform, norms, operand.data, operand.slack)
        return operand

    def estimate(self, rows: TileOperand, columns: TileOperand, out: np.ndarray) -> KeyBounds:
        if self.precision is np.float32:
            np.matmul(rows.data, columns.data.T, out=out)
        else:
            for span in spans(len(out), 256):
                _round_down(rows.data[span] @ columns.data.T, out[span])
        return KeyBounds(out, rows.slack, columns.slack)

    def exact(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        keys = np.empty(len(first))
        first, second = first.astype(np.int64, copy=False), second.astype(np.int64, copy=False)
        if self.is_distance:
            _squared_distances(self.vectors, self.scales, first, second, self.zero_key, keys)
        else:
            _negated_products(self.vectors, self.scales, first, second, keys)
        return keys

    @cached_property
    def first_duplicates(self) -> np.ndarray | None:
        return first_occurrences_if_many_repeat(self.vectors)

    def with_float64_products(self) -> Space:
        space = copy.copy(self)
        space.precision = np.float64
        return space

    @cached_property
    def precision(self) -> type[np.floating]:
        """The type of the products. Float32 cannot resolve a tight cluster far from the center."""
        if not self.is_distance:
            return np.float32
        rows = self._probes() - self.center
        squares = np.square(rows).sum(axis=1)
        sizes = squares[:, None] + squares
        keys = sizes - 2 * rows @ rows.T
        low, high = (UNRESOLVED_SLACKS * self._slack_rate(t) for t in (np.float64, np.float32))
        needs_float64 = ((keys > low * sizes) & (keys < high * sizes)).any(axis=1)
        return np.float64 if needs_float64.mean() > UNRESOLVED_SHARE else np.float32

    @cached_property
    def spread(self) -> DistanceScale:
        def offsets_from(origin: np.ndarray, rows: np.ndarray, span: slice) -> tuple:
            total, squares = np.zeros_like(origin), np.empty(len(rows))
            _sum_offsets(rows, self.scales[span], origin, total, squares)
            return total, squares

        first = self.vectors[0] * self.scales[0]
        total = sum(part for part, _ in read_blocks(partial(offsets_from, first), self.vectors))
        blocks = read_blocks(partial(offsets_from, first + total / self.n_rows), self.vectors)
        return spread_about_mean(np.concatenate([squares for _, squares in blocks]))

    def _slack_rate(self, precision: type[np.floating]) -> float:
        """Return the bound on a key's error, as a share of `|x|^2 + |y|^2`.

        A product errs by at most one rounding per column. The 16 more cover the casts and the two
        extra columns. In float64, the exact key's own rounding and the tie tolerance count too.
        """
        width = len(self.center)
        return (width + 16) * 2.0**-24 if precision is np.float32 else (width + 512) * 2.0**-50

    def _probes(self) -> np.ndarray:
        step = max(1, self.n_rows // N_PROBES)
        return self.vectors[::step] * self.scales[::step, None]

    def _robust_center(self) -> np.ndarray:
        """Return a trimmed mean. It affects how many pairs are ambiguous, but never a result."""
        sample = self._probes()
        median = np.median(sample, axis=0)
        deviations = np.abs(sample - median).max(axis=1)
        return median + (sample - median)[deviations <= 4 * np.median(deviations)].mean(axis=0)


def spread_about_mean(squares: np.ndarray) -> DistanceScale:
    """Return the scale of Euclidean distances, given each row's squared distance to the mean."""
    return DistanceScale(
        longest=2 * math.sqrt(squares.max()),
        typical=math.sqrt(2 * np.median(squares)),
        mean_square=2 * math.fsum(squares) / max(1, len(squares) - 1),
    )


def inverse_lengths(block: np.ndarray) -> np.ndarray:
    """Return one over each row's Euclidean norm, in float64."""
    if block.dtype != np.float64:
        return 1 / np.sqrt(np.square(block, dtype=np.float64).sum(axis=1))
    peaks = np.ldexp(1.0, np.frexp(np.abs(block).max(axis=1))[1])  # raw squares could overflow
    return 1 / np.sqrt(np.square(block / peaks[:, None]).sum(axis=1)) / peaks


def power_of_two_above(size: float) -> float:
    """Return a unit for values of this size. Dividing by a power of two rounds nothing."""
    return math.ldexp(1.0, max(-1000, math.frexp(size)[1]))


def _power_of_two_unit(vectors: np.ndarray, is_centered: bool) -> float:
    """Return a unit that keeps the squares of these values within float32's range."""
    ends = np.vstack(read_blocks(lambda rows, _: (rows.min(axis=0), rows.max(axis=0)), vectors))
    highs, lows = ends.max(axis=0).astype(np.float64), ends.min(axis=0).astype(np.float64)
    peak = max(highs.max(), -lows.min())
    return power_of_two_above(max((highs - lows).max(), peak * 2.0**-500) if is_centered else peak)


@summing_kernel
def _fill_operand(
    vectors: np.ndarray,
    rows: np.ndarray,
    transform: tuple[np.ndarray, np.ndarray, float],
    norms: tuple[int, float, float],
    operand: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Write `operand`, of shape (len(rows), width + 2), and `slack`; see `DenseSpace`."""
    prefer_wide_vectors()
    scales, center, factor = transform
    norm_column, norm_weight, slack_rate = norms
    for r in range(len(rows)):
        source, target, scale = vectors[rows[r]], operand[r], scales[rows[r]]
        square = 0.0
        for c in range(len(source)):
            offset = source[c] * scale - center[c]
            target[c] = offset * factor
            square += offset * offset
        slack[r] = square * slack_rate + MIN_SLACK
        target[-1] = target[-2] = 1
        target[norm_column] = square * norm_weight - slack[r]


@estimating_kernel
def _round_down(keys: np.ndarray, out: np.ndarray) -> None:
    """Write to `out` a float32 lower bound on each float64 key."""
    for r in range(len(keys)):
        source, target = keys[r], out[r]
        for c in range(len(source)):
            target[c] = source[c] - abs(source[c]) * ROUNDED_DOWN


@summing_kernel
def _sum_offsets(
    rows: np.ndarray, scales: np.ndarray, origin: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> None:
    """Add each row's offset from `origin` to `total`, and write its squared norm to `squares`."""
    for r in range(len(rows)):
        source, scale, square = rows[r], scales[r], 0.0
        for c in range(len(source)):
            offset = source[c] * scale - origin[c]
            total[c] += offset
            square += offset * offset
        squares[r] = square


@summing_kernel
def _squared_distances(
    vectors: np.ndarray,
    scales: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    zero_key: float,
    keys: np.ndarray,
) -> None:
    """Write each pair's key to `keys`, from differences, so that close rows lose no digits."""
    prefer_wide_vectors()
    for p in range(len(keys)):
        prefetch_row(vectors, second[min(p + 2, len(keys) - 1)])
        x, y = vectors[first[p]], vectors[second[p]]
        x_scale, y_scale, total = scales[first[p]], scales[second[p]], 0.0
        for c in range(len(x)):
            difference = x[c] * x_scale - y[c] * y_scale
            total += difference * difference
        keys[p] = total if total > zero_key else 0.0


@summing_kernel
def _negated_products(
    vectors: np.ndarray, scales: np.ndarray, first: np.ndarray, second: np.ndarray, keys: np.ndarray
) -> None:
    """Write minus each pair's dot product to `keys`."""
    for p in range(len(keys)):
        x, y = vectors[first[p]], vectors[second[p]]
        x_scale, y_scale, total = scales[first[p]], scales[second[p]], 0.0
        for c in range(len(x)):
            total += (x[c] * x_scale) * (y[c] * y_scale)
        keys[p] = -total
