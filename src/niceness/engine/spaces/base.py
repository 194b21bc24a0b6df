"""The interface of a space, the error bounds on its keys, and the rule for ties."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba.extending import register_jitable
from scipy.sparse import csr_array

# Keys this close, relative to their size, are tied. Equal distances summed in another order, or
# expressed in another unit, differ by a few float64 roundings; this allows 128.
TIE_TOLERANCE = 2.0**-45
# A float64 key loses this share before its cast to float32, so that the result is a lower bound.
ROUNDED_DOWN = 1.25 * 2.0**-24
# Adding this share to that lower bound gives an upper bound.
ROUNDED_UP = np.float32(2.0**-22)

Matrix: TypeAlias = np.ndarray | csr_array
# `KeyBounds.low`, `.row_slack` and `.column_slack`, as kernels take them.
BoundArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
Keys = TypeVar("Keys", float, np.float32, np.ndarray)


@dataclass(frozen=True)
class TileOperand:
    """Rows prepared as one side of a tile. Only the space that made `data` can read it."""

    data: Any
    slack: np.ndarray  # each row's share of the error bound of any pair that it is in


@dataclass(frozen=True)
class KeyBounds:
    """Float32 bounds on the keys of some rows against some columns.

    The exact key of `(r, c)` lies between `low[r, c]` and
    `upper_bound(low[r, c], row_slack[r] + column_slack[c])`. A row against itself is NaN.
    """

    low: np.ndarray
    row_slack: np.ndarray
    column_slack: np.ndarray
    exact: np.ndarray | None = None  # the float64 keys, if the space computed them anyway

    @property
    def arrays(self) -> BoundArrays:
        return self.low, self.row_slack, self.column_slack

    def midpoints(self) -> np.ndarray:
        """Return the best float32 estimate of each key, in a new array."""
        keys = self.low + self.row_slack[:, None]
        keys += self.column_slack
        return keys


@register_jitable
def upper_bound(low: Keys, slack: Any) -> Keys:
    """Return the most that a key with this lower bound can be. Kernels can call it too."""
    return low + (abs(low) * ROUNDED_UP + np.float32(2) * slack)


@dataclass(frozen=True)
class DistanceScale:
    """How large a space's distances are, in its own unit."""

    longest: float  # an upper bound on every distance
    typical: float  # based on a median, so outliers do not move it
    mean_square: float  # over all pairs


class Space:
    """Rows with a metric. Subclasses supply `row_operand`, `estimate`, `exact` and `spread`."""

    n_rows: int
    is_distance: bool  # false for dot products, whose keys only give an order
    unit: float  # a distance is `unit * sqrt(key)`
    likely_error: float  # the share of the worst-case slack that rounding reaches in practice

    @property
    def fills_strided_tiles(self) -> bool:
        """Whether `estimate` is as fast when its tile is some columns of a wider array."""
        return False

    def row_operand(self, rows: np.ndarray) -> TileOperand:
        raise NotImplementedError

    def column_operand(self, columns: np.ndarray) -> TileOperand:
        return self.row_operand(columns)

    def next_operand(
        self, rows: np.ndarray, is_column: bool, spent: TileOperand | None
    ) -> TileOperand:
        """Return an operand for either side, which may overwrite one that is no longer needed.

        Dask's workers give freed memory back to the system at once, so new memory is slow there.
        """
        return self.column_operand(rows) if is_column else self.row_operand(rows)

    def estimate(self, rows: TileOperand, columns: TileOperand, out: np.ndarray) -> KeyBounds:
        """Fill the float32 tile `out` with lower bounds on the keys."""
        raise NotImplementedError

    def exact(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the float64 key of each pair of rows `(first[i], second[i])`."""
        raise NotImplementedError

    @cached_property
    def spread(self) -> DistanceScale:
        raise NotImplementedError

    @cached_property
    def first_duplicates(self) -> np.ndarray | None:
        """The first row identical to each row, or None if too few repeat to save any time."""
        return None

    def with_float64_products(self) -> "Space":
        """Return the same space with the tightest bounds that it can give, at some cost in time."""
        return self

    def tree_shortlist(self, width: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the members and limits of a `Shortlist` of all rows, if a tree can find them."""
        return None

    def tree_neighbors(
        self, k: int, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return every row's `k` nearest outside its group and their keys, if a tree finds them.

        A tie for the last place is cut at random, and short lists end in -1 and infinity.
        """
        return None

    def tree_ranks(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
        """Return what `RankCount` would, as `[closer, tied]`, if a tree can count it faster."""
        return None

    def local_order(self) -> np.ndarray:
        """Return all rows, with near ones together if a tree knows how, which suits the cache."""
        return np.arange(self.n_rows)

    def distances(self, keys: np.ndarray) -> np.ndarray:
        return self.unit * np.sqrt(keys)

    def keys_to(self, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Return the exact key from `rows[i]` to `members[i, j]`, or infinity where that is -1."""
        is_listed = members >= 0
        keys = np.full(members.shape, np.inf)
        keys[is_listed] = self.exact(np.repeat(rows, is_listed.sum(axis=1)), members[is_listed])
        return keys


def fitted_scale(original: Space, reduced: Space) -> float | None:
    """Return the factor that gives `reduced` the mean squared distance of `original`, if any."""
    before, after = original.spread.mean_square, reduced.spread.mean_square
    if not (original.is_distance and reduced.is_distance and before and after):
        return None
    return original.unit / reduced.unit * math.sqrt(before / after)


def largest_tied_key(keys: np.ndarray) -> np.ndarray:
    return keys * np.where(keys < 0, 1 - TIE_TOLERANCE, 1 + TIE_TOLERANCE)


def tie_group_starts(ascending: np.ndarray) -> np.ndarray:
    """Return whether each key starts a new tie group, along the last axis."""
    is_start = np.ones(ascending.shape, bool)
    is_start[..., 1:] = ascending[..., 1:] > largest_tied_key(ascending[..., :-1])
    return is_start


def float32_above(keys: np.ndarray) -> np.ndarray:
    """Return float32 limits that are strictly above each key and all that tie with it."""
    return np.nextafter(largest_tied_key(keys).astype(np.float32), np.float32(np.inf))
