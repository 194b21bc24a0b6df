"""One thread's working arrays."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from niceness.data.memory import aligned
from niceness.indexing.query import Prepared, Terms, blank_prepared
from niceness.indexing.vector_ops import BLOCK

STRETCH = 64  # blocks that are scanned at a time
QUEUE = 2048  # rows that may wait to have their tails read
ROUGH, LIKELY, LIST = range(3)


class Scratch(NamedTuple):
    prepared: Prepared
    bits: np.ndarray
    every_bit: np.ndarray
    hits: np.ndarray  # a block's number, above the marks of its rows
    hit_keys: np.ndarray
    places: np.ndarray  # of rows in the queue: twice the slot, plus the shelf
    keys: np.ndarray  # theirs: the rough one, the likely one, and the list's


def blank_scratch(terms: Terms) -> Scratch:
    size = len(terms.weights) // 8
    return Scratch(
        blank_prepared(terms),
        aligned((size,), np.uint8),
        np.full(size, 255, np.uint8),
        np.empty(STRETCH + 1, np.int64),
        aligned((STRETCH + 1, BLOCK), float32),
        np.empty(QUEUE, np.int64),
        np.empty((QUEUE, 3), float32),
    )
