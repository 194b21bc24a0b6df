"""Searching codes a block at a time, with one matrix product per block."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32

from niceness.base.jit import kernel
from niceness.codecs.base import Codec
from niceness.data.blocks import Rows, spans
from niceness.engine.heap import empty_heaps, members_of, merged, replace_worst
from niceness.engine.lanes import LANES, below_each, lowest_bit

QUERIES_PER_PASS, QUERIES_PER_TILE = 4096, 512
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
        return members_of(np.sort(heaps, axis=1)).astype(np.int64)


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
        heaps, limits = empty_heaps(len(self.queries), self.k)
        for rows in jobs:
            values, *terms = self.codec.code_terms(np.ascontiguousarray(self.codes[rows]))
            for span, directions, table in self.tiles:
                _offer(values @ directions.T, table, *terms, rows.start, heaps[span], limits[span])
        return heaps

    def merge(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return merged(left, right)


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
                limits[q] = replace_worst(heaps, q, keys[q], first_row + r)
