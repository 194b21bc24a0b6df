"""Finding identical rows by hashing them, and comparing those whose hashes are equal."""

import numpy as np

from niceness.data.blocks import read_blocks, spans
from niceness.data.ids import IdMap
from niceness.data.sparse import Matrix, is_sparse, nonempty_columns

# Heuristics: this many rows are sampled, and this fraction of repeats is worth a full search.
SAMPLED_ROWS, MIN_REPEATS = 1024, 0.01


def first_occurrences_if_many_repeat(vectors: Matrix) -> np.ndarray | None:
    """Return `first_occurrences` if a sample shows that many rows repeat, and otherwise None."""
    sampled = first_occurrences(vectors[:: max(1, vectors.shape[0] // SAMPLED_ROWS)])
    if np.mean(sampled != np.arange(len(sampled))) < MIN_REPEATS:
        return None
    return first_occurrences(vectors).astype(np.int32)


def first_occurrences(vectors: Matrix) -> np.ndarray:
    """Return for each row the first row that is identical to it, which is usually itself."""
    if is_sparse(vectors) and vectors.shape[1] > vectors.nnz:  # each column needs a weight
        vectors = nonempty_columns(vectors)[1]
    hashes = _hash_rows(vectors)
    firsts, pending = np.arange(len(hashes)), np.arange(len(hashes))
    # After a collision, the rows that differ from the first with their hash are grouped again.
    while pending.size:
        _, starts, groups = np.unique(hashes[pending], return_index=True, return_inverse=True)
        firsts[pending] = pending[starts[groups]]
        repeats = pending[firsts[pending] != pending]
        is_collision = np.zeros(len(repeats), bool)
        for span in spans(len(repeats), 1024):
            rows = repeats[span]
            is_collision[span] = (vectors[rows] != vectors[firsts[rows]]).sum(axis=1) > 0
        pending = repeats[is_collision]
    return firsts


def find_identical_rows(vectors: np.ndarray, kept: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return for each query the position in `kept` of an identical row, or -1.

    Queries are first rounded to the vectors' precision, if those are floats.
    """
    with np.errstate(invalid="ignore"):
        rounded = queries.astype(vectors.dtype)
    positions = IdMap(_hash_rows(vectors)[kept]).rows(_hash_rows(rounded))
    is_same = vectors[kept[positions]] == (rounded if vectors.dtype.kind == "f" else queries)
    return np.where(is_same.all(axis=1), positions, -1)


def _hash_rows(vectors: Matrix) -> np.ndarray:
    """Return the sum, modulo 2**64, of each row's bit patterns times random odd weights."""
    width: int = vectors.shape[1]
    weights = 2 * np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) + 1
    if is_sparse(vectors):
        totals = np.append(np.uint64(0), np.cumsum(_bits(vectors.data) * weights[vectors.indices]))
        return np.diff(totals[vectors.indptr])
    return np.concatenate(read_blocks(lambda block, _: _bits(block) @ weights, vectors))


def _bits(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    bits = (values + 0.0).view(f"u{values.itemsize}")  # the sum turns -0.0 into 0.0
    # Round numbers differ only in their high bits, most of which a product would overflow.
    return bits ^ bits >> 32 if values.itemsize == 8 else bits.astype(np.uint64)
