"""Bounds on the accuracy of a set of labels, from a random sample that a person has checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from niceness.base.arguments import number_between
from niceness.base.display import Displayed
from niceness.base.serialising.documents import Saved
from niceness.base.values import Estimate, Frozen
from niceness.stats.proportions import fewest_in_population

POWER = 0.8  # the probability that a sample of `rows_needed` succeeds
SIZE_STEP = 1.05  # between the sample sizes that are tried


@dataclass(frozen=True, eq=False, repr=False)
class LabelCertificate(Frozen, Displayed, Saved, Mapping[str, Estimate]):
    """Maps `accuracy` to the share of `n_rows` labels that are right, and `wrong` to how many not.

    Of `n_checked` random ones, `n_right` were right. Each `low` and each `high` holds with
    `confidence_level`, if the size of the sample was fixed before it was checked. The bounds are
    hypergeometric, so they meet once every row is checked.
    """

    n_rows: int
    n_checked: int
    n_right: int
    confidence_level: float = 0.95
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Estimate:
        n, delta = self.n_rows, 1 - self.confidence_level
        counts = (self.n_right, self.n_checked - self.n_right)
        right, wrong = (fewest_in_population(count, self.n_checked, n, delta) for count in counts)
        share = self.n_right / self.n_checked
        return {
            "accuracy": Estimate(share, right / n, (n - wrong) / n),
            "wrong": Estimate((1 - share) * n, float(wrong), float(n - right)),
        }[name]

    def __iter__(self) -> Iterator[str]:
        return iter(("accuracy", "wrong"))

    def __len__(self) -> int:
        return 2

    def rows_needed(self, accuracy: float) -> int | None:
        """Return how many rows a new sample needs to certify `accuracy`, if the measured is true.

        Such a sample succeeds four times in five. It is None if the measured accuracy is lower.
        """
        measured = self.n_right / self.n_checked
        return rows_needed(accuracy, measured, self.n_rows, self.confidence_level)


def sample_order(rows: np.ndarray, seed: int) -> np.ndarray:
    """Return the rows in the random order in which a person checks them."""
    return np.random.default_rng([seed, 25]).permutation(rows)


def rows_needed(wanted: float, expected: float, n_rows: int, confidence_level: float) -> int | None:
    """Return about the least sample that certifies `wanted`, if the accuracy is `expected`."""
    wanted = number_between(wanted, "accuracy", 0, 1)
    n_right, n_too_few = round(expected * n_rows), int(np.ceil(wanted * n_rows - 1e-9)) - 1
    if n_right <= n_too_few:
        return None
    size = 1
    while size < n_rows:
        likely = hypergeom.ppf(1 - POWER, n_rows, n_right, size)
        if hypergeom.sf(likely - 1, n_rows, n_too_few, size) <= 1 - confidence_level:
            return size
        size = max(size + 1, int(SIZE_STEP * size))
    return n_rows
