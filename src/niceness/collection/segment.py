"""Rows as int8 codes of their residuals from a centroid, each with the length of its error.

A *point* is a vector in float64, which under cosine has unit length. A *key* is what a search
minimises: the distance between two points or, under dot, their negated product. This module uses
NumPy alone, so that it works before any kernel is compiled.
"""

from typing import NamedTuple

import numpy as np

from niceness.data.blocks import row_spans

# The columns of `Segment.terms`: the scale of a row's code, the length of the scaled code, and the
# length of what it differs by from the residual.
SCALE, LENGTH, ERROR = range(3)
# An error is widened by this share of its residual, for the rounding of float64 sums of squares.
ROUNDING = 1e-6


class Segment(NamedTuple):
    """Row `i` of list `j` is about `center + centroids[j] + codes[i] * terms[i, SCALE]`."""

    center: np.ndarray  # float64
    centroids: np.ndarray  # float32
    starts: np.ndarray  # list `j` is the rows from `starts[j]` up to `starts[j + 1]`
    codes: np.ndarray
    terms: np.ndarray

    def lists_of(self, rows: np.ndarray) -> np.ndarray:
        return self.starts.searchsorted(rows, "right") - 1


def as_points(vectors: np.ndarray, metric: str) -> np.ndarray:
    points = vectors.astype(np.float64)
    return unit_length(points) if metric == "cosine" else points


def as_queries(vectors: np.ndarray, metric: str) -> np.ndarray:
    """Return points to scan for. Under dot too, their length changes no ranking, and is made 1."""
    return as_points(vectors, "euclidean" if metric == "euclidean" else "cosine")


def unit_length(points: np.ndarray) -> np.ndarray:
    """Scale the rows in place. A row of zeros stays zero."""
    lengths = lengths_of(points)
    if not lengths.min() > 1e-100:  # its squares have underflowed
        points /= np.abs(points).max(axis=1, keepdims=True).clip(min=5e-324)
        lengths = lengths_of(points).clip(min=1)
    points /= lengths[:, None]
    return points


def lengths_of(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(rows, rows))


def keys_to(points: np.ndarray, query: np.ndarray, metric: str) -> np.ndarray:
    return -np.vecdot(points, query) if metric == "dot" else lengths_of(points - query)


def quantize(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and the terms of these rows, which it overwrites."""
    scales = np.maximum(residuals.max(axis=1), -residuals.min(axis=1)).clip(min=1e-300) / 127
    residuals /= scales[:, None]
    levels = np.rint(residuals)
    residuals -= levels
    lengths = scales * lengths_of(levels)
    errors = scales * lengths_of(residuals) + ROUNDING * lengths
    return levels.astype(np.int8), np.column_stack([scales, lengths, errors])


def bound_keys(
    segment: Segment, rows: np.ndarray, query: np.ndarray, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return a lower and an upper bound on the key of each of these rows."""
    keys, codes = np.empty(len(rows)), segment.codes
    is_dot = metric == "dot"
    for span in row_spans(np.broadcast_to(0, (len(rows), codes.shape[1]))):
        points = codes[rows[span]] * segment.terms[rows[span], SCALE, None]
        points += segment.centroids[segment.lists_of(rows[span])]
        keys[span] = keys_to(points, query if is_dot else query - segment.center, metric)
    keys -= query @ segment.center if is_dot else 0
    errors = segment.terms[rows, ERROR] + 1e-12 * np.abs(keys)
    return keys - errors, keys + errors
