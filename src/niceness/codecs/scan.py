"""Searching codes a block at a time, with one matrix product per block."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32

from niceness.base.jit import inlined, kernel
from niceness.codecs.base import Codec
from niceness.data.blocks import Rows, spans
from niceness.engine.lanes import LANES, below_each, bits_of, float_of, lowest_bit

QUERIES_PER_PASS, QUERIES_PER_TILE = 4096, 512
# A heap entry is a key's bits above a row number, so that the first row wins a tie.
EMPTY = 0x7F800000_FFFFFFFF
# Far beyond any fitted row, yet safe to square in float32.
FARTHEST = 1e12


class CodeTerms(NamedTuple):
    """A key is `(values[r] . directions[q] + table[groups[r], q]) * gains[r] + biases[r]`."""

    values: np.ndarray
    groups: np.ndarray
    gains: np.ndarray
    biases: np.ndarray


class ScannedCodec(Codec):
    """A codec whose search ranks rows as a search of the decoded vectors would."""

    def query_terms(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`directions` and `table`."""
        raise NotImplementedError

    def code_terms(self, codes: np.ndarray) -> CodeTerms:
        raise NotImplementedError

    def search(self, codes: Rows, queries: np.ndarray, k: int) -> np.ndarray:
        scans = (_Scan(self, codes, queries[b], k) for b in spans(len(queries), QUERIES_PER_PASS))
        heaps = np.concatenate([self.executor().run(scan, "Searching codes") for scan in scans])
        return np.sort(heaps, axis=1).astype(np.int32).astype(np.int64)


def narrowed(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -FARTHEST, FARTHEST, out=np.empty(values.shape, float32))


@dataclass
class _Scan:
    codec: ScannedCodec
    codes: Rows
    queries: np.ndarray
    k: int

    def __post_init__(self) -> None:
        self.jobs = self.codec.spans(self.codes.shape[0])
        self.tiles = [self._tile(span) for span in spans(len(self.queries), QUERIES_PER_TILE)]

    def _tile(self, span: slice) -> tuple[slice, np.ndarray, np.ndarray]:
        directions, table = self.codec.query_terms(self.queries[span])
        return span, directions.astype(float32), np.ascontiguousarray(table, float32)

    def fold(self, jobs: Iterator[slice]) -> np.ndarray:
        heaps = np.full((len(self.queries), self.k), EMPTY)
        limits = np.full(len(self.queries), np.inf, float32)
        for rows in jobs:
            values, *terms = self.codec.code_terms(np.ascontiguousarray(self.codes[rows]))
            for span, directions, table in self.tiles:
                _offer(values @ directions.T, table, *terms, rows.start, heaps[span], limits[span])
        return heaps

    def merge(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.sort(np.hstack([left, right]), axis=1)[:, : self.k]


@inlined
def _ordered_bits(bits: int) -> int:
    """Between a float's bits and an integer of the same order, in either direction."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


@kernel
def _offer(
    products: np.ndarray,
    table: np.ndarray,
    groups: np.ndarray,
    gains: np.ndarray,
    biases: np.ndarray,
    first_row: int,
    heaps: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Turns `products` into keys, and updates `heaps` and `limits`. Rows must come in order."""
    for r in range(len(products)):
        keys, extras, gain, bias = products[r], table[groups[r]], gains[r], biases[r]
        for q in range(len(keys)):
            keys[q] = (keys[q] + extras[q]) * gain + bias
        for start in range(0, len(keys), LANES):
            better = below_each(keys, start, limits)
            while better:
                q = start + lowest_bit(better)
                better &= better - 1
                _replace_worst(heaps[q], _ordered_bits(bits_of(keys[q])) << 32 | first_row + r)
                limits[q] = float_of(np.int32(_ordered_bits(heaps[q, 0] >> 32)))


@inlined
def _replace_worst(heap: np.ndarray, entry: int) -> None:
    place, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] > heap[child]
        if heap[child] <= entry:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = entry
