"""Reducers that keep every column, with fewer bits."""

import warnings

import numpy as np

from niceness.base.errors import InputError
from niceness.data.blocks import float_blocks, row_spans
from niceness.linalg.grids import FLOAT16_OVERFLOW, shared_grid
from niceness.reducers.base import Reducer


class Float16(Reducer):
    bits_per_value = 16
    ignores_values = True
    kind: type = np.float16
    overflow = FLOAT16_OVERFLOW

    def _learn(self, vectors: np.ndarray) -> int:
        return vectors.shape[1]

    def _inspect(self, vectors: np.ndarray) -> None:
        if max(float(vectors.max()), -float(vectors.min())) >= self.overflow:
            row, column = np.argwhere(np.abs(vectors) >= self.overflow)[0]
            raise InputError(
                f"{self.kind.__name__} cannot hold {vectors[row, column]:g} in row {row}, column "
                f"{column} (its largest value is {float(np.finfo(self.kind).max):g}); standardize "
                "the data, or use int8"
            )

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return block.astype(self.kind)


class Float32(Float16):
    bits_per_value = 32
    kind, overflow = np.float32, float(np.finfo(np.float32).max)


class ScalarQuantizer(Reducer):
    """Evenly spaced levels over each column's range. Values outside it saturate, with a warning."""

    def __init__(self, bits: int = 8, n_jobs: int | None = None) -> None:
        self.bits = bits
        self.n_jobs = n_jobs

    @property
    def bits_per_value(self) -> int:  # type: ignore[override]
        return self.bits

    def _learn(self, vectors: np.ndarray) -> int:
        self.low_ = vectors.min(axis=0).astype(np.float64)
        self.high_ = vectors.max(axis=0).astype(np.float64)
        return vectors.shape[1]

    def _inspect(self, vectors: np.ndarray) -> None:
        blocks = (vectors[span] for span in row_spans(vectors))
        clipped = sum(np.count_nonzero((b < self.low_) | (b > self.high_)) for b in blocks)
        if clipped:
            warnings.warn(
                f"int{self.bits} clipped {clipped:,} of {vectors.size:,} values that lie outside "
                "the range it was fitted on",
                stacklevel=2,
            )

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        top, widths = 2**self.bits - 1, self.high_ - self.low_
        places = (block - self.low_) / np.where(widths > 0, widths, 1)
        return self.low_ + np.rint(places * top).clip(0, top) * (widths / top)


class SharedInt8(ScalarQuantizer):
    """One step for all columns, so that a store can compare the integers themselves.

    With `center=False` zero stays zero, as angles and dot products need.
    """

    bits = 8

    def __init__(self, center: bool = True, n_jobs: int | None = None) -> None:
        self.center = center
        self.n_jobs = n_jobs

    def _learn(self, vectors: np.ndarray) -> int:
        self.zero_, self.step_ = shared_grid(vectors, self.center)
        self.low_, self.high_ = self.zero_ - 127.5 * self.step_, self.zero_ + 127.5 * self.step_
        return vectors.shape[1]

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return self.zero_ + np.rint((block - self.zero_) / self.step_).clip(-127, 127) * self.step_


class Binary(Reducer):
    """Whether each value is above zero, decoded to plus or minus the mean magnitude."""

    bits_per_value = 1

    def _learn(self, vectors: np.ndarray) -> int:
        self.magnitude_ = sum(np.abs(b).sum() for b in float_blocks(vectors)) / vectors.size
        return vectors.shape[1]

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        return np.where(block > 0, self.magnitude_, -self.magnitude_)
