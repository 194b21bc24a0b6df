"""A model of the time of one query, in nanoseconds. Each function takes arrays of settings too.

The constants were measured on WordNet, with AVX-512 and with AVX2. Only their ratios matter.
"""

import numpy as np

from niceness.indexing.fastscan.simd import BLOCK

# A value of the centroids costs 0.005 in a batch with AVX-512, and three times that with AVX2 or
# for a lone query. An index may be searched on any machine, so the constants lie between.
PER_QUERY, PER_VECTOR, PER_VALUE = 4000, 2, 0.012
PER_LIST, PER_ROW, PER_HEAD_BYTE = 60, 0.5, 0.05
# Until the heap is full there is no threshold, so every row of the first list is queued.
PER_QUEUED_ROW = 15
PER_TAIL, PER_CODE_BYTE = 60, 0.45
# Tails are read for a fixed number of rows per result, plus a number that grows with the cube of
# the variance that the heads leave unexplained. That is EXTRA_TAILS at TYPICAL_UNEXPLAINED.
TAILS_PER_RESULT, EXTRA_TAILS, TYPICAL_UNEXPLAINED = 6, 15, 0.2
# Settings are ranked by `time * bytes**SIZE_EXPONENT`, so 1% more bytes must save 4% of the time.
# Within a budget, only bytes that buy next to nothing are left unspent.
SIZE_EXPONENT, BUDGETED_SIZE_EXPONENT = 4, 0.05

Numbers = float | np.ndarray


def size_exponent(max_bytes: float) -> float:
    return SIZE_EXPONENT if max_bytes == np.inf else BUDGETED_SIZE_EXPONENT


def query_setup(n_vectors: Numbers, width: int) -> Numbers:
    """Return the time to multiply the query by that many centroids and axes."""
    return PER_QUERY + n_vectors * (PER_VECTOR + PER_VALUE * width)


def head_scan(n_rows: Numbers, list_size: Numbers, head_bytes: Numbers) -> Numbers:
    heads = n_rows * (1 + BLOCK / list_size) * (PER_ROW + PER_HEAD_BYTE * head_bytes)
    return heads + PER_LIST * n_rows / list_size + PER_QUEUED_ROW * list_size


def refinement(n_rows: float, k: int, unexplained: Numbers, code_bytes: int) -> np.ndarray:
    """Return the time to read tails, in a search that scans `n_rows` for `k` results."""
    extra = max(k, 10) * EXTRA_TAILS * (unexplained / TYPICAL_UNEXPLAINED) ** 3
    n_tails = np.minimum(n_rows, k * TAILS_PER_RESULT + extra)
    return n_tails * (PER_TAIL + PER_CODE_BYTE * code_bytes)
