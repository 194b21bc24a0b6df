"""Multiplying a query by the centroids and axes, which gives the order of the lists."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from niceness.base.jit import inlined, kernel
from niceness.codecs.scan import MAX_COORDINATE
from niceness.codecs.training import MAX_COLUMNS
from niceness.data.memory import allocate_aligned
from niceness.data.vectors import MAX_SEARCHED_VALUE
from niceness.engine.simd import bits_of
from niceness.indexing.fastscan.simd import (
    PANEL,
    TILE,
    one_query_products,
    tile_products,
    to_panels,
)
from niceness.indexing.quantization.codebook import PLANES
from niceness.indexing.quantization.encoder import MAX_INTEGER_NORM, ResidualEncoder
from niceness.indexing.quantization.stopping import StoppingRule

EUCLIDEAN, COSINE, DOT = range(3)
METRIC_CODES = {"euclidean": EUCLIDEAN, "cosine": COSINE, "dot": DOT}
MAX_QUERY_NORM = MAX_SEARCHED_VALUE * math.sqrt(MAX_COLUMNS)
# The centroids are multiplied by this many queries while they are in the cache.
GROUP = 32
NO_LIST, ONE = 2**63 - 1, np.uint64(1)


class ScanModel(NamedTuple):
    """A `ResidualEncoder` as the plain arrays and scalars that kernels take.

    The arrays by bit cover the stored code and then the derived plane 0, each padded to 64 bits.
    """

    metric: int
    unit: float
    pruning_margin: float
    stopping: StoppingRule
    plane_1_start: int  # the position in the code of the first component's plane 1
    code_bytes: int
    has_high_bytes: bool  # whether the centroids and axes are int16
    mean: np.ndarray
    panels: np.ndarray  # the centroids and axes as int8, laid out by `to_panels`
    steps: np.ndarray  # (n_lists + n_axes,): what an integer 1 stands for in each
    squared_norms: np.ndarray  # (n_lists,): of the centroids; zeros under dot
    centroid_bias: np.ndarray  # (n_lists,)
    components: np.ndarray  # by bit: the component that it belongs to
    weights: np.ndarray  # by bit
    head_weights: np.ndarray  # by bit of the head


def scan_model(encoder: ResidualEncoder) -> ScanModel:
    n_components, (integers, steps) = len(encoder.codebook.depths), encoder.centroids_and_axes
    stored = _padded(encoder.bit_order, 8 * encoder.padded_size)
    bits = np.append(stored, _padded(np.arange(n_components) * PLANES, n_components))
    metric, squared_norms = METRIC_CODES[encoder.normalizer.metric], encoder.coarse.squared_norms
    return ScanModel(
        metric,
        float(encoder.normalizer.unit),
        float(encoder.pruning_margin),
        encoder.stopping,
        len(encoder.bit_order) - n_components,
        encoder.padded_size,
        integers.itemsize > 1,
        encoder.normalizer.mean.copy(),
        to_panels(_split_bytes(integers)),
        steps.copy(),
        np.zeros(encoder.n_lists) if metric == DOT else squared_norms,
        encoder.centroid_bias.astype(float32),
        (bits.clip(min=0) // PLANES).astype(np.uint32),
        np.where(bits < 0, 0, encoder.codebook.weights.flat[bits]).astype(float32),
        encoder.head_weights.astype(float32),
    )


def _padded(bits: np.ndarray, length: int) -> np.ndarray:
    """Return `bits` padded with -1 to the first multiple of 64 from `length` up."""
    return np.pad(bits, (0, length + -length % 64 - len(bits)), constant_values=-1)


def _split_bytes(matrix: np.ndarray) -> np.ndarray:
    """Return an int8 matrix as it is, and an int16 one as its low bytes above its high bytes."""
    lows = matrix.astype(np.int8)
    if matrix.itemsize == 1:
        return lows
    return np.vstack([lows, ((matrix - lows) >> 8).astype(np.int8)])


class QueryBuffers(NamedTuple):
    """One thread's arrays for the current query, and the first four for its whole group."""

    normalized: np.ndarray  # (width,)
    rounded: np.ndarray  # (GROUP, width): that as int16
    terms: np.ndarray  # (GROUP, 4): its step, its squared norm, and two of its `QueryNorms`
    products: np.ndarray  # (GROUP, n): of `rounded` with the rows of `ScanModel.panels`
    list_keys: np.ndarray  # (n_lists,): less the lowest of them
    tournament: np.ndarray  # a tournament tree of `key << 32 | list`, with its root at index 1
    rotated: np.ndarray  # (n_axes,): -2 times the query's coordinates along the axes
    weights: np.ndarray  # by bit: what it adds to a key when it is set, before the row's scale
    head_weights: np.ndarray  # by bit of the head: what it adds when set and subtracts when clear
    tables: np.ndarray  # (2, head_bytes, 16) uint8: for the low and the high half of each byte


def query_buffers(model: ScanModel) -> QueryBuffers:
    n_lists = len(model.squared_norms)
    return QueryBuffers(
        np.empty(len(model.mean)),
        np.zeros((GROUP, 2 * model.panels.shape[1]), np.int16),
        np.empty((GROUP, 4)),
        allocate_aligned((GROUP, PANEL * len(model.panels)), np.int32),
        np.empty(n_lists, float32),
        np.empty(2 << (n_lists - 1).bit_length(), np.int64),
        np.empty(len(model.steps) - n_lists, float32),
        allocate_aligned(model.weights.shape, float32),
        np.empty(len(model.head_weights), float32),
        allocate_aligned((2, len(model.head_weights) // 8, 16), np.uint8),
    )


class QueryNorms(NamedTuple):
    """What turns a key back into a score."""

    shift: float  # a key plus this is a normalised squared distance or, under dot, -2 products
    norm: float  # of the query as given
    dot_with_mean: float


@inlined
def _squared_norm(values: np.ndarray) -> float:
    a = b = c = d = 0.0  # four sums pipeline well, and keep one order on every processor
    for at in range(0, len(values) - 3, 4):
        a, b = a + values[at] ** 2, b + values[at + 1] ** 2
        c, d = c + values[at + 2] ** 2, d + values[at + 3] ** 2
    for at in range(len(values) & -4, len(values)):
        a += values[at] ** 2
    return a + b + c + d


@kernel
def multiply_group(queries: np.ndarray, model: ScanModel, buffers: QueryBuffers) -> bool:
    """Fill `buffers` up to `products`. Return False if a query cannot be searched."""
    for at in range(len(queries)):
        if not _round_query(queries[at], model, buffers, at):
            return False
    n_tiled = len(queries) - len(queries) % TILE
    rounded, products = buffers.rounded, buffers.products
    for panel in range(len(model.panels)):
        for at in range(0, n_tiled, TILE):
            tile_products(model.panels[panel], rounded, products, (at, PANEL * panel))
        for at in range(n_tiled, len(queries)):
            one_query_products(model.panels[panel], rounded, products, (at, PANEL * panel))
    return True


@inlined
def _round_query(query: np.ndarray, model: ScanModel, buffers: QueryBuffers, at: int) -> bool:
    values, mean, rounded = buffers.normalized, model.mean, buffers.rounded[at]
    for c in range(len(values)):
        values[c] = query[c]
    norm, dot_with_mean = math.sqrt(_squared_norm(values)), 0.0
    if not norm <= MAX_QUERY_NORM or (model.metric == COSINE and norm == 0):
        return False
    gain = 1.0 if model.metric == EUCLIDEAN else 1 / max(norm, 1e-150)
    if model.metric == DOT:
        for c in range(len(values)):
            dot_with_mean += values[c] * mean[c]
            values[c] *= gain
    else:
        per_unit, limit = 1 / model.unit, MAX_COORDINATE
        for c in range(len(values)):
            values[c] = min(limit, max(-limit, (values[c] * gain - mean[c]) * per_unit))
    step = max(math.sqrt(_squared_norm(values)), 1e-30) / MAX_INTEGER_NORM
    per_step = 1 / step
    for c in range(len(values)):
        values[c] = np.rint(values[c] * per_step)
        rounded[c] = np.int32(values[c])
    terms = buffers.terms[at]
    terms[0], terms[1] = step, _squared_norm(values) * step**2
    terms[2], terms[3] = norm, dot_with_mean
    return True


@kernel
def rank_centroids(at: int, model: ScanModel, buffers: QueryBuffers) -> QueryNorms:
    """Fill `buffers` from `list_keys` to `rotated`, for the query at this place in its group."""
    terms = buffers.terms[at]
    step, square, norm, dot_with_mean = terms[0], terms[1], terms[2], terms[3]
    products, n_lists = buffers.products[at], len(buffers.list_keys)
    if model.has_high_bytes:
        for row in range(len(model.steps)):
            products[row] += 256 * products[len(model.steps) + row]
    of_axes, steps = products[n_lists:], model.steps[n_lists:]
    for axis in range(len(buffers.rotated)):
        buffers.rotated[axis] = -2 * step * of_axes[axis] * steps[axis]
    shift = _build_tournament(products, model, step, buffers)
    return QueryNorms(shift if model.metric == DOT else shift + square, norm, dot_with_mean)


@inlined
def _build_tournament(
    products: np.ndarray, model: ScanModel, step: float, buffers: QueryBuffers
) -> float:
    """Fill `list_keys` and `tournament`, and return the lowest key, which both have subtracted."""
    steps, squares = model.steps, model.squared_norms
    tree, bias, size = buffers.tournament, model.centroid_bias, len(buffers.tournament) // 2
    keys, leaves = tree[:size].view(np.float64), tree[size:]  # the inner nodes are free so far
    for at in range(len(squares)):
        keys[at] = squares[at] - 2 * step * products[at] * steps[at]
    lowest = _minimum(keys[: len(squares)])
    list_keys = buffers.list_keys
    for at in range(len(squares)):
        list_keys[at] = keys[at] - lowest
    for at in range(len(squares)):
        leaves[at] = np.int64(bits_of(float32(keys[at] - lowest + bias[at]))) << 32 | at
    leaves[len(squares) :] = NO_LIST
    while size > 1:
        size //= 2
        parents, lefts, rights = tree[size : 2 * size], tree[2 * size :], tree[3 * size :]
        for at in range(size):
            parents[at] = min(lefts[at], rights[at])
    return lowest


@inlined
def _minimum(values: np.ndarray) -> float:
    """Return the lowest of these float64 values, by comparing integers, which vectorises."""
    words, lowest = values.view(np.int64), NO_LIST
    for at in range(len(words)):
        lowest = min(lowest, words[at] ^ (words[at] >> 63 & NO_LIST))
    return np.int64(lowest ^ (lowest >> 63 & NO_LIST)).view(np.float64)


@inlined
def pop_list(tournament: np.ndarray) -> int:
    """Remove the best list from the tournament tree and return it, or -1 if none is left.

    The level of `size` nodes starts at that index. Each node is paired with the one half a level
    away, so that a level is built by one vector loop.
    """
    if tournament[1] == NO_LIST:
        return -1
    winner, size = tournament[1] & 0xFFFFFFFF, np.uint64(len(tournament) // 2)
    best = NO_LIST
    while size > ONE:
        at = size | np.uint64(winner) & (size - ONE)
        tournament[at], size = best, size >> ONE
        best = min(best, tournament[at ^ size])
    tournament[1] = best
    return winner


@inlined
def key_to_score(key: float, norms: QueryNorms, model: ScanModel) -> float:
    """Return the distance, cosine or inner product that a key stands for."""
    value = key + norms.shift
    if model.metric == DOT:
        return norms.dot_with_mean - value / 2 * model.unit * norms.norm
    square = max(0.0, value) * model.unit**2
    return math.sqrt(square) if model.metric == EUCLIDEAN else max(-1.0, 1 - square / 2)
