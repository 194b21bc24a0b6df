"""Rows that are the same, or nearly."""

from functools import partial

import numpy as np

from niceness.auditing.inputs import Side
from niceness.data.blocks import bounded_sample
from niceness.data.twins import first_twins
from niceness.engine.components import Components, roots
from niceness.engine.metrics import PRECOMPUTED
from niceness.engine.neighbors import nearest_in_strip
from niceness.engine.space import Space
from niceness.engine.strips import map_strips
from niceness.engine.tiles import Runner, Tile

PROBES, DEPTH = 500, 10
# The threshold is at most this share of the usual distance to a tenth neighbour, and less in few
# dimensions, so that only about this share of rows has a neighbour so near by chance.
LARGEST_SHARE, BY_CHANCE = 0.25, 1e-3


def twin_finder(side: Side, distance: float | None, runner: Runner, seed: int) -> Components:
    space = side.space
    known = (
        np.arange(space.n_rows) if side.metric == PRECOMPUTED else first_twins(side.data.vectors)
    )
    key = (
        _usual_key(space, known, runner, seed) if distance is None else (distance / space.unit) ** 2
    )
    return Components(space, key, known)


def _usual_key(space: Space, known: np.ndarray, runner: Runner, seed: int) -> float:
    """Among distinct rows, so that many copies do not shrink it."""
    distinct = np.flatnonzero(known == np.arange(len(known)))
    if len(distinct) <= DEPTH:
        return 0.0
    probes = bounded_sample(distinct, PROBES, seed)
    visit = partial(_distinct_keys, space, known)
    keys = np.concatenate(map_strips(runner, [space], probes, visit, "Choosing a threshold"))
    keys = keys[keys[:, DEPTH // 2 - 1] > 0]
    if not len(keys):
        return 0.0
    # Twice the neighbours lie within a distance that is larger by the dimension's root of two.
    per_doubling = np.median(np.log2(keys[:, -1] / keys[:, DEPTH // 2 - 1])) / 2
    return float(
        np.median(keys[:, -1]) * min(LARGEST_SHARE, (BY_CHANCE / DEPTH) ** per_doubling) ** 2
    )


def _distinct_keys(space: Space, known: np.ndarray, strip: Tile) -> np.ndarray:
    strip.estimates[space].low[:, known != np.arange(len(known))] = np.nan
    return nearest_in_strip(strip, space, DEPTH).keys[:, :DEPTH]


def twin_groups(parents: np.ndarray) -> np.ndarray:
    """Numbered by their first rows, with -1 for a row that is alone."""
    firsts = roots(parents)
    is_shared = np.bincount(firsts, None, len(firsts)) > 1
    return np.where(is_shared[firsts], is_shared.cumsum()[firsts] - 1, -1)


def disagreements(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Marks the rows of groups that hold two labels."""
    is_known = (groups >= 0) & (labels >= 0)
    pairs = np.unique(np.column_stack([groups, labels])[is_known], axis=0)
    return np.isin(groups, np.flatnonzero(np.bincount(pairs[:, 0]) > 1))


def twin_scores(keys: np.ndarray) -> np.ndarray:
    """1 less the distance to the nearest row, against the row's own k-th and everyone's."""
    reaches = np.sqrt(keys[:, -1] * np.median(keys[:, -1]))
    ratios = np.divide(keys[:, 0], reaches, out=1.0 * (keys[:, 0] > 0), where=reaches > 0)
    return 1 - np.sqrt(ratios)
