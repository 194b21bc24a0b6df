"""Codecs that any vector store can hold: PCA or truncation, then a standard number type."""

import re
from typing import Any

import numpy as np
from numpy import float32

from niceness.base.arguments import refuse_more_than
from niceness.base.errors import InputError
from niceness.codecs.base import Line
from niceness.codecs.scan import CodeTerms, ScannedCodec, narrowed
from niceness.codecs.training import Training
from niceness.linalg.grids import FLOAT16_OVERFLOW, shared_grid
from niceness.linalg.pca import components_for
from niceness.linalg.unit_rows import placed, unit_rows

INT8 = "int8:shared"
BITS = {INT8: 8, "binary": 1, "float16": 16, "float32": 32}
STORED_TYPES = {INT8: "i1", "binary": "u1", "float16": "<f2", "float32": "<f4"}
SPEC = re.compile(
    r"(?:(pca|truncate):(\d+|0?\.\d+)(?:\+|$))?(int8(?::shared)?|binary|float16|float32)?"
)


class PortableCodec(ScannedCodec):
    """A row is `origin + (zero + step * stored) @ axes`; without `axes`, its first columns."""

    family = "portable"

    def __init__(self, spec: str, metric: str, width: int, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(spec, metric, width, arrays)
        self.precision = _parts(spec)[2]
        self.zero, self.step = arrays["zero"], float(arrays["step"])
        self.bytes_per_vector = -(-len(self.zero) * BITS[self.precision] // 8)
        # Search works on stored values, less their mean where that changes no ranking.
        middle = self._project(arrays["mean"][None])[0] * (metric != "cosine")
        self.middle = (middle - self.zero) / self.step * (self.precision != "binary")
        self.reach = float(arrays["unit"]) / self.step

    def encode_block(self, vectors: np.ndarray) -> tuple[np.ndarray, int]:
        values, clipped = self.transform(vectors), 0
        if self.precision == "binary":
            return np.packbits(values > 0, axis=1), 0
        if self.precision == INT8:
            clipped = int(np.count_nonzero(np.abs(np.rint(values, out=values)) > 127))
            values = values.clip(-127, 127)
        elif self.precision == "float16" and np.abs(values).max() >= FLOAT16_OVERFLOW:
            raise InputError(
                f"float16 cannot hold {np.abs(values).max():g}; scale the vectors down, or shrink "
                "them with another codec"
            )
        return np.ascontiguousarray(values, STORED_TYPES[self.precision]).view(np.uint8), clipped

    def decode_block(self, codes: np.ndarray) -> np.ndarray:
        values = self.zero + self.step * self._numbers(codes).astype(np.float64)
        if "axes" in self.arrays:
            decoded = self.arrays["origin"] + values @ self.arrays["axes"]
        else:
            decoded = np.pad(values, ((0, 0), (0, self.width - len(self.zero))))
        return unit_rows(decoded) if self.metric == "cosine" else decoded

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        """In the units of the stored values, but not rounded."""
        return (self._project(placed(vectors, self.metric)) - self.zero) / self.step

    def stored(self, codes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(codes).view(STORED_TYPES[self.precision])

    def query_terms(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, table = self.transform(queries), np.zeros((1, len(queries)))
        if self.metric == "euclidean":
            return -2 * narrowed((values - self.middle) / self.reach), table
        return -unit_rows(values), table

    def code_terms(self, codes: np.ndarray) -> CodeTerms:
        numbers, zeros = self._numbers(codes), np.zeros(len(codes), float32)
        if self.metric == "cosine":
            values = unit_rows(numbers).astype(float32)
        else:
            values = narrowed((numbers - self.middle) / self.reach)
        biases = np.einsum("ij,ij->i", values, values) if self.metric == "euclidean" else zeros
        return CodeTerms(values, zeros.astype(np.int64), zeros + 1, biases)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        if "axes" in self.arrays:
            return (rows - self.arrays["origin"]) @ self.arrays["axes"].T
        return rows[:, : len(self.zero)]

    def _numbers(self, codes: np.ndarray) -> np.ndarray:
        if self.precision == "binary":
            return np.unpackbits(codes, axis=1, count=len(self.zero)) * float32(2) - 1
        return self.stored(codes).astype(float32)


def lines(training: Training) -> list[Line]:
    found = []
    # No projection is longer than twice the longest row; half the range is left for new rows.
    fits_float16 = 4 * np.linalg.norm(training.rows, axis=1).max() < FLOAT16_OVERFLOW
    for precision, bits in BITS.items():
        for cut, most in (("pca", min(training.rows.shape)), ("truncate", training.width)):
            specs = {
                -(-count * bits // 8): _spec(cut, count, precision, training.width)
                for count in range(1, most + 1)
                if count * bits < 32 * training.width
            }
            if specs and (precision != "float16" or fits_float16):
                found.append(Line("portable", specs))
    return found


def fit(training: Training, spec: str) -> PortableCodec:
    cut, size, precision = _parts(spec)
    count = int(size) if size.isdecimal() else training.width
    is_euclidean = training.metric == "euclidean"
    arrays: dict[str, Any] = {"mean": training.mean, "unit": np.array(training.unit)}
    if cut == "pca":
        # Stores measure angles and products from zero, so the mean must stay.
        origin, _, directions = training.axes(centred=is_euclidean)
        if not size.isdecimal():
            count = components_for(float(size), training.axes(centred=True)[1])
        refuse_more_than(len(directions), count, cut, training.rows)
        arrays |= {"origin": origin, "axes": directions[:count].astype(float32)}
    refuse_more_than(training.width, count, cut, training.rows)
    zero, step = np.zeros(count), 1.0
    if precision in (INT8, "binary"):
        values = training.shared(_all_components) if cut == "pca" else training.rows
        if precision == INT8:
            zero, step = shared_grid(values[:, :count], is_euclidean)
        else:
            step = float(np.abs(values[:, :count]).mean()) or 1.0
    arrays |= {"zero": zero, "step": np.array(step)}
    named = _spec(cut, count, precision, training.width)
    return PortableCodec(named, training.metric, training.width, arrays)


def _all_components(training: Training) -> np.ndarray:
    origin, _, directions = training.axes(centred=training.metric == "euclidean")
    return (training.rows - origin) @ directions.T


def _spec(cut: str, count: int, precision: str, width: int) -> str:
    if cut == "truncate" and count == width:
        return precision
    return f"{cut}:{count}" + f"+{precision}" * (precision != "float32")


def _parts(spec: str) -> tuple[str, str, str]:
    match = SPEC.fullmatch(spec.lower().replace(" ", ""))
    size = (match and match[2]) or ""
    if (
        not (match and match[0])
        or (size and not float(size))
        or (match[1] == "truncate" and "." in size)
    ):
        raise InputError(
            f"unknown codec {spec!r}; choose from all, portable, faiss, pq and native, or name "
            "one, such as native:64B, faiss:PCAR128,SQ4 or pca:128+float16"
        )
    return match[1] or "truncate", size, INT8 if match[3] == "int8" else match[3] or "float32"
