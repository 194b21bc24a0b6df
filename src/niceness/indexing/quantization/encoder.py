"""Encoding residuals as records. `docs/formats.md` specifies their bytes.

A record is the code's head, a bfloat16 scale, a bfloat16 bias for the head's key, a float32 bias
for the full key, and the code's tail. The scale and biases are per-row correction factors, like
RaBitQ's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import float32, uint8

from niceness.base.jit import estimating_kernel, kernel
from niceness.codecs import trellis
from niceness.data.blocks import Rows, fill_rows
from niceness.data.memory import allocate
from niceness.indexing.quantization.coarse import BLOCK_ROWS, CoarseQuantizer, Normalizer
from niceness.indexing.quantization.codebook import PLANES, BitCodebook
from niceness.indexing.quantization.stopping import NO_STOPPING, StoppingRule

# The two bfloat16 factors, and the float32 bias.
FACTOR_BYTES, BIAS_BYTES = 4, 4
# The inner product of two integer vectors of at most this norm fits in 32 bits.
MAX_INTEGER_NORM = 32000
# The most by which a scale may stretch a code. One that needed more would be mostly noise.
MAX_GAIN = 4
# A residual is rescaled to the square root of its norm, with the norm clipped to within this factor
# of the median. Much longer, it would overflow the codebook; much shorter, it would use few levels.
NORM_RANGE = 1.5


class IntegerMatrix(NamedTuple):
    """A matrix rounded to int8 or int16, with a step for each row."""

    integers: np.ndarray
    steps: np.ndarray

    def floats(self) -> np.ndarray:
        return self.integers * self.steps[:, None]


class Reconstruction(NamedTuple):
    """Residuals decoded from their full codes, and from their heads alone."""

    full: np.ndarray
    head: np.ndarray
    scales: np.ndarray
    excess: np.ndarray  # what rounding the scale adds to a key, and the row's bias takes off again


def integer_matrix(matrix: np.ndarray, dtype: type) -> IntegerMatrix:
    peaks, norms = np.abs(matrix).max(axis=1), np.linalg.norm(matrix.astype(float), axis=1)
    steps = np.maximum(peaks / np.iinfo(dtype).max, norms / MAX_INTEGER_NORM).clip(min=1e-30)
    return IntegerMatrix(np.rint(matrix / steps[:, None]).astype(dtype), steps.astype(float32))


@dataclass(frozen=True)
class ResidualEncoder:
    """The trained model. A normalised row decodes to `centroids[list] + scale * levels @ axes`."""

    normalizer: Normalizer
    centroids_and_axes: IntegerMatrix  # stacked, so that a query needs one matrix product
    centroid_bias: np.ndarray  # added to a list's key when the lists are ranked
    codebook: BitCodebook
    bit_order: np.ndarray  # the stored bits, as `order_bits` returns them
    head_weights: np.ndarray  # the weights of the head's bits when the tail is not read
    max_squared_norm: float  # the 99th percentile among residuals
    median_norm: float | None  # of a residual; an index of format 1 has none
    # A head's key is lowered by this, times the row's scale and the query's distance from the
    # centroid, before the row is pruned.
    pruning_margin: float = 0
    max_key_error: float = 0  # the 99th percentile, per unit of that distance
    stopping: StoppingRule = NO_STOPPING

    @property
    def width(self) -> int:
        return len(self.normalizer.mean)

    @property
    def n_lists(self) -> int:
        return len(self.centroid_bias)

    @property
    def head_bytes(self) -> int:
        return len(self.head_weights) // 8

    @property
    def size(self) -> int:
        """The bytes of the code, head and tail together."""
        return len(self.bit_order) // 8

    @property
    def padded_size(self) -> int:
        """The bytes that the code takes in a record, where a very short one fills a whole head."""
        return max(self.head_bytes, self.size)

    @property
    def record_bytes(self) -> int:
        return self.padded_size + FACTOR_BYTES + BIAS_BYTES

    @cached_property
    def coarse(self) -> CoarseQuantizer:
        return CoarseQuantizer(self.centroids_and_axes.floats()[: self.n_lists])

    @cached_property
    def axes(self) -> np.ndarray:
        return self.centroids_and_axes.floats()[self.n_lists :]

    @cached_property
    def _dual_axes(self) -> np.ndarray:
        """The pseudo-inverse of the axes, which rounding left not quite orthonormal."""
        axes = self.axes.astype(float)
        return np.linalg.solve(axes @ axes.T, axes).astype(float32)

    @cached_property
    def _rotated_centroids(self) -> np.ndarray:
        return self.axes @ self.coarse.centroids.T

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """The levels as the full code decodes them, and as the head alone does."""
        weights, head = np.zeros(self.codebook.weights.shape), self.bit_order[: 8 * self.head_bytes]
        weights.flat[head] = self.head_weights[: len(head)]
        return self.codebook.trellis_codebook.levels, self.codebook.levels(weights)

    def encode(self, rows: Rows, lists: np.ndarray, on_disk: bool = False) -> np.ndarray:
        """Return the records of normalised rows that belong to those lists."""
        records = allocate((len(lists), self.record_bytes), uint8, on_disk)

        def encode_block(span: slice) -> np.ndarray:
            return self._records(self.residuals(rows[span], lists[span]), lists[span])

        return fill_rows(records, encode_block, BLOCK_ROWS // 2, "Encoding")

    def residuals(self, rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
        return rows - self.coarse.centroids[lists]

    def reconstruct(self, residuals: np.ndarray) -> Reconstruction:
        """Quantise the residuals and decode them again."""
        indices, scales, excess = self._quantize(residuals)
        full, head = (levels[indices].T @ self.axes * scales[:, None] for levels in self._levels)
        return Reconstruction(full, head, scales, excess)

    def _quantize(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the levels' indices, of shape (n_components, n_rows), the scales and the excess.

        Each scale makes its row's error orthogonal to the residual, so that the error matters
        least for the queries nearest to the row.
        """
        norms = np.einsum("ij,ij->i", residuals, residuals) ** 0.5
        # Starting from a scale that can be stored keeps its rounding from spoiling a precise code.
        divisors = _to_bfloat16(norm_divisors(norms, self.median_norm))
        values = self._dual_axes @ residuals.T
        values /= divisors.clip(min=1e-15)
        indices = trellis.quantize(values, self.codebook.trellis_codebook)[1]
        dots = _dot_levels(indices, self._levels[0], values).clip(min=1e-30)
        ideal = divisors * (np.einsum("ij,ij->j", values, values) / dots).clip(max=MAX_GAIN)
        scales = _to_bfloat16(ideal)
        if self.normalizer.metric == "dot":
            return indices, scales, np.zeros_like(scales)
        return indices, scales, 2 * (ideal - scales) * divisors * dots

    def _records(self, residuals: np.ndarray, lists: np.ndarray) -> np.ndarray:
        indices, scales, excess = self._quantize(residuals)
        biases = head_biases = np.zeros(len(lists))
        if self.normalizer.metric != "dot":
            squares = np.einsum("ij,ij->i", residuals, residuals) - excess
            centroids = self._rotated_centroids.take(lists, 1)
            biases = squares + 2 * scales * _dot_levels(indices, self._levels[0], centroids)
            head_biases = squares + 2 * scales * _dot_levels(indices, self._levels[1], centroids)
        codes = np.zeros((self.padded_size, len(lists)), uint8)
        _pack_bits(indices, self.codebook.trellis_codebook.starts, self.bit_order, codes)
        # The head's bias is rounded down, so that its rounding never prunes a row.
        head_biases = _to_bfloat16(head_biases - np.abs(head_biases) / 256)
        factors = np.column_stack([scales, head_biases]).astype("<f4").view(uint8)[:, [2, 3, 6, 7]]
        head, tail = np.hsplit(codes.T, [self.head_bytes])
        return np.hstack([head, factors, biases.astype("<f4")[:, None].view(uint8), tail])


def norm_divisors(norms: np.ndarray, median: float | None) -> np.ndarray:
    """Return what to divide each residual by, so that one codebook suits them all."""
    if not median:
        return np.sqrt(norms)
    return norms / np.sqrt(norms.clip(median / NORM_RANGE, median * NORM_RANGE))


def _to_bfloat16(values: np.ndarray) -> np.ndarray:
    """Return the nearest float32 values whose lower two bytes are zero."""
    return ((values.astype(float32).view(np.uint32) + 0x8000) & 0xFFFF0000).view(float32)


def _dot_levels(indices: np.ndarray, levels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return `(levels[indices] * others).sum(axis=0)`, without the temporary arrays."""
    _add_products(indices, levels, others, sums := np.zeros(indices.shape[1], float32))
    return sums


@estimating_kernel
def _add_products(
    indices: np.ndarray, levels: np.ndarray, others: np.ndarray, sums: np.ndarray
) -> None:
    for j in range(len(indices)):
        index, other = indices[j], others[j]
        for r in range(len(sums)):
            sums[r] += levels[np.uint32(index[r])] * other[r]


@kernel
def _pack_bits(indices: np.ndarray, starts: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """OR the bits that `order` names into `out`, of shape (n_bytes, n_rows), low bits first."""
    for bit in range(len(order)):
        component, plane = divmod(order[bit], PLANES)
        index, target, start = indices[component], out[bit >> 3], starts[component]
        for r in range(len(index)):
            target[r] |= uint8((np.int32(index[r] - start) >> np.int32(plane) & 1) << (bit & 7))
