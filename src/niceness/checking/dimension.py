"""The data's intrinsic dimension, from how fast the distance to a neighbour grows with its rank.

In `d` dimensions, twice the neighbours lie within `2 ** (1 / d)` times the distance. The functions
return that exponent, `1 / d`, which is 0 where distances do not grow at all.
"""

from functools import partial

import numpy as np

from niceness.data.blocks import bounded_sample
from niceness.engine.neighbors import nearest_in_strip
from niceness.engine.space import Space
from niceness.engine.strips import map_strips
from niceness.engine.tiles import Runner, Tile

PROBES = 300
# The median over several doublings ignores the jump at the edge of a cluster, or of a row's copies.
RANKS = np.array([5, 10, 20, 40, 80, 160])


def inverse_dimension(space: Space, firsts: np.ndarray, runner: Runner, seed: int) -> float | None:
    """`firsts` has each row's first identical row. None if too few rows differ."""
    is_distinct = firsts == np.arange(len(firsts))
    if (count := int(is_distinct.sum())) <= RANKS[1]:
        return None
    ranks = RANKS[RANKS <= max(RANKS[1], count // 2)]
    probes = bounded_sample(np.flatnonzero(is_distinct), PROBES, seed)
    visit = partial(_keys_at, space, is_distinct, ranks)
    keys = np.concatenate(map_strips(runner, [space], probes, visit, "Estimating the dimension"))
    if not len(keys := keys[keys[:, 0] > 0]):
        return None
    return float(np.median(np.diff(np.log2(keys), axis=1)) / 2)


def _keys_at(space: Space, is_distinct: np.ndarray, ranks: np.ndarray, strip: Tile) -> np.ndarray:
    strip.estimates[space].low[:, ~is_distinct] = np.nan
    return nearest_in_strip(strip, space, int(ranks[-1])).keys[:, ranks - 1]


def local_inverse_dimensions(members: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return it around each row, from the lists of its neighbours.

    The log of the ratio of two successive distances, times their rank, is exponential with the
    mean `1 / d`. Its median is used, for the same reason as above.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.arange(1, keys.shape[1]) * np.diff(np.log(keys), axis=1) / 2
    own = np.median(np.nan_to_num(steps, posinf=0), axis=1) / np.log(2)
    return own[members].mean(axis=1)
