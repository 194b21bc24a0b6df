"""The ranges of number types, and even grids over a matrix' values."""

import numpy as np

FLOAT16_OVERFLOW = 65520.0  # the least value that rounds to infinity


def shared_grid(vectors: np.ndarray, centred: bool) -> tuple[np.ndarray, float]:
    """What each column's integer 0 stands for, and the step that brings all within 127 of it."""
    low, high = vectors.min(axis=0).astype(np.float64), vectors.max(axis=0).astype(np.float64)
    zero = (low + high) / 2 * centred
    return zero, float(np.maximum(high - zero, zero - low).max()) / 127 or 1.0
