"""Choosing the bytes of the code and of its head.

One size is fitted and its errors are measured on the tuning queries' near rows. Rate-distortion
estimates scale those errors to every other size, which gives each a predicted effort and time.
If the best size is far from the one that was fitted, the search is repeated from there.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from niceness.certifying.workload import TooLittleData
from niceness.indexing.fastscan.simd import BLOCK
from niceness.indexing.quantization.codebook import BitMoments, fit_bit_codebook, order_bits
from niceness.indexing.quantization.encoder import (
    BIAS_BYTES,
    FACTOR_BYTES,
    IntegerMatrix,
    ResidualEncoder,
    integer_matrix,
)
from niceness.indexing.training import costs
from niceness.indexing.training.lists import ListAssignment
from niceness.indexing.training.recall_model import RecallModel
from niceness.indexing.training.residuals import ResidualBasis

MAX_FITS, SIZE_STEP = 4, 1.025
# The summed table entries of a longer head could overflow 16 bits.
MAX_HEAD_BYTES = 256
# The first pruning margin lets pruning cause this share of the misses that the target allows.
PRUNED_SHARE = 0.1
# A simulated filter may lower the recall this far below the target.
FILTERED_LOSS = 0.008
# For filters and growth, a code is made at most this many times as long. The error that is left
# then comes from rounding the axes, and more bytes would not lessen it.
MAX_SAFETY_FACTOR = 2.5
# Centroids are stored as int8 if that adds at most this share to a squared residual, else as int16.
MAX_CENTROID_ERROR = 0.02
# An upper bound on the padding between the arrays of a file.
PADDING_BYTES = 1024

# A simulated use of the index: its model, a code's errors there, and the recall that it must keep.
_Scenario = tuple[RecallModel, np.ndarray, float]


class SizeEstimate(NamedTuple):
    """The prediction for one size of code, at the effort that meets the target."""

    code_bytes: int
    bytes_per_vector: float
    rows_scanned: int
    cost: float  # of a query, by the model in `costs`


class ByteBudget(NamedTuple):
    per_row: float
    overhead: int  # the total of the serials, the ids and the file's header


class _FittedCode(NamedTuple):
    encoder: ResidualEncoder  # with no head yet
    moments: BitMoments
    head_sizes: np.ndarray  # the choices
    unexplained: np.ndarray  # for each, the share of the weighted variance that it leaves

    def with_head(self, head_bytes: int) -> ResidualEncoder:
        moments, in_head = self.moments, _head_mask(self.encoder, head_bytes)
        # Least squares shrinks a row, and would make the nearest rows look further than they are.
        explained = 1 - moments.unexplained(in_head).sum() / moments.squares.sum()
        weights = moments.solve(in_head).flat[self.encoder.bit_order[: 8 * head_bytes]]
        weights = np.pad(weights / max(explained, 0.05), (0, 8 * head_bytes - len(weights)))
        return replace(self.encoder, head_weights=weights.astype(np.float32))


@dataclass
class CodeSizeSearch:
    lists: ListAssignment
    basis: ResidualBasis
    model: RecallModel
    filtered_models: list[RecallModel]
    budget: ByteBudget

    def __post_init__(self) -> None:
        self.n_rows, self.n_lists = len(self.lists.of_rows), len(self.lists.centroid_bias)
        centroids, self.width = self.lists.coarse.centroids, len(self.basis.axes)
        errors = np.square(integer_matrix(centroids, np.int8).floats() - centroids).sum(axis=1)
        fits_int8 = np.median(errors) <= MAX_CENTROID_ERROR * np.median(self.basis.norms) ** 2
        stacked = np.vstack([centroids, self.basis.axes])
        self.centroids_and_axes = integer_matrix(stacked, np.int8 if fits_int8 else np.int16)
        steps = np.geomspace(1, self.width, int(np.log(self.width) / np.log(SIZE_STEP)) + 2)
        sizes = np.unique(steps.round().astype(int)).tolist()
        self.sizes = [size for size in sizes if self._bytes_per_row(size) <= self.budget.per_row]
        if not self.sizes:
            raise TooLittleData(
                f"even the shortest code may need {self._bytes_per_row(1):,.1f} bytes for each of "
                "these rows, ids and model included",
                "raise max_bytes",
            )

    def choose(self, min_size: int) -> tuple[ResidualEncoder, dict[int, SizeEstimate]]:
        """Return the best encoder of `min_size` bytes or more, if the budget allows so many.

        Also return the estimates that it was chosen among, by their sizes.
        """
        sizes, tried = [size for size in self.sizes if size >= min_size] or self.sizes[-1:], set()
        size = min(sizes, key=lambda size: abs(size - min(128, 0.4 * self.width)))
        while True:
            code = self._fit(size)
            tried.add(size)
            estimates = self._estimates(code, sizes)
            best = min(estimates, key=self._price, default=None)
            size = best.code_bytes if best else sizes[-1]
            is_close = 0.7 < self.basis.error_ratio(size, code.encoder.size) < 1.4
            if is_close or size in tried or len(tried) == MAX_FITS:
                break
        if size != code.encoder.size:
            code = self._fit(size)
        times = self._scan_times(code, best.rows_scanned if best else self._fewest_rows(), size)
        encoder = self._with_margins(code.with_head(code.head_sizes[times.argmin()]))
        return encoder, {estimate.code_bytes: estimate for estimate in estimates}

    def _fewest_rows(self) -> int:
        """Return the rows that a search would have to scan if codes had no error."""
        no_errors = np.zeros(self.model.keys.shape)
        return self.model.rows_needed(no_errors, self.lists.rows_before, self.n_rows)

    def _bytes_per_row(self, size: int) -> float:
        """Return an upper bound on the file's size over its rows, for a code of `size` bytes."""
        n_axes = self.basis.n_axes(size)
        matrix = (self.n_lists + n_axes) * (self.centroids_and_axes.integers[0].nbytes + 4)
        codebook = 9 * n_axes + 64 * size + 32 * max(4, min(size, MAX_HEAD_BYTES))
        padding = BLOCK * (size + 8) + PADDING_BYTES
        fixed = 8 * (self.width + self.n_lists) + matrix + codebook + padding + self.budget.overhead
        return max(4, size) + FACTOR_BYTES + BIAS_BYTES + fixed / self.n_rows

    def _price(self, estimate: SizeEstimate) -> float:
        return estimate.cost * estimate.bytes_per_vector ** costs.size_exponent(self.budget.per_row)

    def _fit(self, size: int) -> _FittedCode:
        basis, depths = self.basis, self.basis.depths(size)
        used = np.flatnonzero(depths)
        weights, importance = basis.distortion_weights[used], basis.importance[used]
        codebook, moments = fit_bit_codebook(basis.values[used], depths[used], weights)
        kept = np.append(np.arange(self.n_lists), self.n_lists + used)
        encoder = ResidualEncoder(
            self.model.normalizer,
            IntegerMatrix(*(array[kept] for array in self.centroids_and_axes)),
            self.lists.centroid_bias.astype(np.float32),
            codebook,
            order_bits(codebook, moments, importance),
            head_weights=np.zeros(0),
            max_squared_norm=float(np.quantile(basis.norms, 0.99) ** 2),
            median_norm=basis.median_norm,
        )
        heads = np.arange(4, min(max(4, size), MAX_HEAD_BYTES) + 1, 4)
        left = [importance @ moments.unexplained(_head_mask(encoder, n)) for n in heads.tolist()]
        return _FittedCode(encoder, moments, heads, np.array(left) / (importance @ moments.squares))

    def _estimates(self, code: _FittedCode, sizes: list[int]) -> list[SizeEstimate]:
        """Return estimates for the sizes that can meet the target, under filters and growth too."""
        encoder = code.with_head(code.head_sizes[-1])
        errors = self.model.key_errors(encoder, self.lists.of_rows).full
        estimates = [found for size in sizes if (found := self._estimate(size, code, errors))]
        scenarios = list(self._scenarios(encoder, errors))

        def is_robust(estimate: SizeEstimate) -> bool:
            if estimate.code_bytes >= MAX_SAFETY_FACTOR * estimates[0].code_bytes:
                return True
            ratio = self.basis.error_ratio(estimate.code_bytes, encoder.size)
            return all(m.full_scan_recalls(e * ratio).mean() >= floor for m, e, floor in scenarios)

        return estimates[bisect_left(estimates[:-1], True, key=is_robust) :]

    def _scenarios(self, encoder: ResidualEncoder, errors: np.ndarray) -> Iterator[_Scenario]:
        recall = 1 - self.model.allowed_misses
        # An error that near rows share does no harm until they are ranked against rows that were
        # added and stored exactly. So growth is simulated with half of the rows free of error.
        grown = np.where(self.model.neighbors % 2, errors * self.model.growth_factors(), 0)
        yield self.model, grown, recall
        for model in self.filtered_models:
            yield model, model.key_errors(encoder, self.lists.of_rows).full, recall - FILTERED_LOSS

    def _estimate(self, size: int, code: _FittedCode, errors: np.ndarray) -> SizeEstimate | None:
        """Extrapolate from `code` and its errors to `size`. Return None if no effort would do."""
        model, errors = self.model, errors * self.basis.error_ratio(size, code.encoder.size)
        # More effort cannot make up for too few bytes, so those need a margin for sampling noise.
        safety = 1.1 + 2 / np.sqrt(model.allowed_misses * model.goal.k * len(model.queries))
        if not model.would_certify(model.full_scan_recalls(errors * safety)):
            return None
        n_rows = model.rows_needed(errors, self.lists.rows_before, self.n_rows)
        n_rows += self.n_rows // self.n_lists  # the last list is scanned to its end
        setup = costs.query_setup(self.n_lists + self.basis.n_axes(size), self.width)
        time = float(setup + self._scan_times(code, n_rows, size).min())
        return SizeEstimate(size, self._bytes_per_row(size), min(n_rows, self.n_rows), time)

    def _scan_times(self, code: _FittedCode, n_scanned: int, size: int) -> np.ndarray:
        """Return the time to scan and refine that many rows, with each size of head."""
        heads = costs.head_scan(n_scanned, self.n_rows / self.n_lists, code.head_sizes)
        return heads + costs.refinement(n_scanned, self.model.n_results, code.unexplained, size)

    def _with_margins(self, encoder: ResidualEncoder) -> ResidualEncoder:
        """Set the pruning margin, taking the heads' errors as normal, and the largest key error."""
        errors = self.model.key_errors(encoder, self.lists.of_rows)
        max_error = np.quantile(np.abs(errors.full) / errors.distances, 0.99) + 1e-4
        margin = -ndtri(PRUNED_SHARE * self.model.allowed_misses) * np.sqrt(np.mean(errors.head**2))
        return replace(encoder, pruning_margin=float(margin), max_key_error=float(max_error))


def _head_mask(encoder: ResidualEncoder, head_bytes: int) -> np.ndarray:
    """Return which entries of the codebook's weights belong to a head of that size."""
    mask = np.zeros(encoder.codebook.weights.shape, bool)
    mask.flat[encoder.bit_order[: 8 * head_bytes]] = True
    return mask
