"""Rows as int8 codes of their residuals from a centroid, each with the length of its error.

A *point* is a vector in float64, which under cosine has unit length. A *key* is what a search
minimises: the distance between two points or, under dot, their negated product. This module uses
NumPy alone, so that it works before any kernel is compiled.
"""

from typing import NamedTuple

import numpy as np

from niceness.data.blocks import row_spans
from niceness.data.memory import read_only_view

# The columns of `Segment.terms`: the scale of a row's code, the squared distance from the center to
# the rounded row, and the length of what that differs by from the true row.
SCALE, SQUARE, ERROR = range(3)
# An error is widened by this share of the row's length, for the rounding of sums of squares.
ROUNDING = 2.0**-22


class Segment(NamedTuple):
    """A row is about the center, plus its list's scaled centroid, plus its own scaled code."""

    center: np.ndarray  # float64
    centroids: np.ndarray  # int8, like `codes`
    centroid_terms: np.ndarray  # as in `terms`; under dot, SQUARE is 0, as lengths play no part
    starts: np.ndarray  # list `j` is the rows from `starts[j]` up to `starts[j + 1]`
    codes: np.ndarray
    terms: np.ndarray

    def lists_of(self, rows: np.ndarray) -> np.ndarray:
        return self.starts.searchsorted(rows, "right") - 1


def one_list(center: np.ndarray, codes: np.ndarray, terms: np.ndarray, count: int) -> Segment:
    """Return the segment of the first `count` rows, whose only centroid is the center."""
    centroid = np.zeros((1, len(center)), np.int8), np.zeros((1, 3))
    return Segment(*map(read_only_view, (center, *centroid, np.array([0, count]), codes, terms)))


def decode(codes: np.ndarray, terms: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return codes[rows] * terms[rows, SCALE, None]


def as_points(vectors: np.ndarray, metric: str) -> np.ndarray:
    points = vectors.astype(np.float64)
    return unit_length(points) if metric == "cosine" else points


def as_queries(points: np.ndarray, metric: str) -> np.ndarray:
    """Return the points to scan for. Under dot, their length changes no ranking, and is made 1."""
    return unit_length(points.copy()) if metric == "dot" else points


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


def quantize(
    points: np.ndarray, centroids: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and the terms of these points, less the center, about their centroids."""
    levels = points - centroids
    scales = np.maximum(levels.max(axis=1), -levels.min(axis=1)).clip(min=1e-300) / 127
    levels *= 1 / scales[:, None]
    codes = np.rint(levels, out=levels).astype(np.int8)
    levels *= scales[:, None]
    levels += centroids
    squares = np.vecdot(levels, levels)
    levels -= points
    errors = lengths_of(levels) + ROUNDING * np.sqrt(squares)
    return codes, np.column_stack([scales, squares, errors])


def bound_keys(
    segment: Segment, rows: np.ndarray, query: np.ndarray, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return a lower and an upper bound on the key of each of these rows."""
    keys, codes = np.empty(len(rows)), segment.codes
    is_dot = metric == "dot"
    for span in row_spans(np.broadcast_to(0, (len(rows), codes.shape[1]))):
        points = decode(codes, segment.terms, rows[span])
        points += decode(segment.centroids, segment.centroid_terms, segment.lists_of(rows[span]))
        keys[span] = keys_to(points, query if is_dot else query - segment.center, metric)
    keys -= query @ segment.center if is_dot else 0
    errors = segment.terms[rows, ERROR] + 1e-12 * np.abs(keys)
    return keys - errors, keys + errors
