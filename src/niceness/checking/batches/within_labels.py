"""Mixing and kBET for each label, and their means over the labels."""

from collections.abc import Iterable

import numpy as np

from niceness.base.values import Estimate, exact_estimate
from niceness.checking.batches.counts import MIN_ROWS, list_widths, own_class_shares
from niceness.checking.batches.graph_error import LabelSample, within
from niceness.checking.batches.kbet import ALPHA, kbet_neighbors, kbet_p_values
from niceness.checking.batches.mixing import can_mix, expected_crossings, label_mixing
from niceness.checking.batches.neighbors import LabelRows, search_drawn
from niceness.graphs.knn import Knn
from niceness.inputs.options import Options

# The chance of naming any batch at all, where every batch is mixed, is below this.
FALSE_ALARM_RATE = 0.01


class WithinLabels:
    """The measurements. `sizes`, `mixing` and `is_unmixed` have a row for each label and a column
    for each batch. NaN stands for what cannot be judged."""

    def __init__(self, sizes: np.ndarray, is_exact: bool, options: Options) -> None:
        self.sizes, self.options, n_rows = sizes, options, sizes.sum()
        self.mixing, self.is_unmixed = np.full(sizes.shape, np.nan), np.zeros(sizes.shape, bool)
        self.by_label = {name: np.full(len(sizes), np.nan) for name in ("mixing", "kbet")}
        self.rows = {name: np.full(n_rows, np.nan) for name in ("mixing", "kbet_p_value")}
        self._jackknives: list[np.ndarray] = []
        self._kbet_sample = self._mixing_sample = None
        # A wrong neighbour moves the mixing most where few neighbours should be of another batch.
        self._weights = np.array([can_mix(s) and 1 / expected_crossings(s).sum() for s in sizes])
        self._most_per_weight = 0.0
        is_tested = np.array([kbet_neighbors(s[s > 0]) > 0 for s in sizes], float)
        if not is_exact and is_tested.any():
            self._kbet_sample = LabelSample(is_tested, sizes.sum(axis=1), [options.seed, 19])
        if not is_exact and self._weights.any():
            self._mixing_sample = LabelSample(self._weights, sizes.sum(axis=1), [options.seed, 23])

    def measure(
        self, labels: Iterable[LabelRows], knn: Knn, batches: np.ndarray, folds: np.ndarray
    ) -> None:
        members = np.ascontiguousarray(knn.members, np.int32)
        for code, label in enumerate(labels):
            present, own = np.unique(batches[label.rows], return_inverse=True)
            if not (width := kbet_neighbors(self.sizes[code, present])):
                continue
            lists = label.lists(members, max(width, min(self.options.k, len(own) - 1)))
            self._add_kbet(code, label, lists, own := own.astype(np.int32))
            if self._weights[code]:
                self._add_mixing(code, label, lists, own, folds[label.rows])

    @property
    def jackknife(self) -> np.ndarray:
        """The mean mixing, and then its value without each fold."""
        return np.mean(self._jackknives, axis=0)

    def scores(self) -> dict[str, Estimate]:
        scores = {
            name: exact_estimate(np.nanmean(values))
            for name, values in self.by_label.items()
            if np.isfinite(values).any()
        }
        delta = 1 - self.options.confidence_level
        if self._kbet_sample:
            scores["kbet"] = self._kbet_sample.corrected(scores["kbet"].value, delta)
        if self._mixing_sample:
            scale = self._most_per_weight * self._weights.sum() / np.count_nonzero(self._weights)
            # The overall score shares its error probability between this and conservation.
            value, most = scores["mixing"].value, scale * self._mixing_sample.most_error(delta / 2)
            scores["mixing"] = within(value, value - most, value + most)
        return scores

    def _add_kbet(self, code: int, label: LabelRows, lists: np.ndarray, own: np.ndarray) -> None:
        p_values = kbet_p_values(lists, np.arange(len(own)), own)
        self.rows["kbet_p_value"][label.rows] = p_values
        self.by_label["kbet"][code] = np.mean(p_values >= ALPHA)
        if (sample := self._kbet_sample) and (is_drawn := sample.labels == code).any():
            drawn = sample.positions[is_drawn]
            exact = search_drawn(label.space, drawn, lists.shape[1], self.options)[0]
            passes = kbet_p_values(exact, drawn, own) >= ALPHA
            sample.errors[is_drawn] = 1.0 * passes - (p_values[drawn] >= ALPHA)

    def _add_mixing(
        self, code: int, label: LabelRows, lists: np.ndarray, own: np.ndarray, folds: np.ndarray
    ) -> None:
        k, present = self.options.k, np.flatnonzero(self.sizes[code])
        alpha = FALSE_ALARM_RATE / np.count_nonzero(self.sizes >= MIN_ROWS)
        found = label_mixing(lists, own, folds, k, alpha, self.options.seed)
        self.mixing[code, present], self.is_unmixed[code, present] = (
            found.by_batch,
            found.is_unmixed,
        )
        self.by_label["mixing"][code] = found.jackknife[0]
        self._jackknives.append(found.jackknife)
        self._most_per_weight = max(self._most_per_weight, found.sensitivity / self._weights[code])

        expected = (len(own) - np.bincount(own)[own]) / (len(own) - 1)
        crossing = 1 - own_class_shares(lists, np.arange(len(own)), own, k)
        self.rows["mixing"][label.rows] = crossing / expected
        if (sample := self._mixing_sample) and (is_drawn := sample.labels == code).any():
            drawn = sample.positions[is_drawn]
            exact = search_drawn(label.space, drawn, min(k, len(own) - 1), self.options)[0]
            sample.errors[is_drawn] = [
                np.mean(~np.isin(true[:width], listed[:width])) if width else 0
                for true, listed, width in zip(
                    exact, lists[drawn], list_widths(own, k)[own[drawn]], strict=True
                )
            ]
