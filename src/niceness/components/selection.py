"""From the candidates' errors to a choice, by paired comparisons with the lowest error.

A candidate is ruled out when another is better by more than a t interval, with Bonferroni's
correction for the number of others. So the one with the lowest expected error stays in the range.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from niceness.components.errors import Errors

# The choice is the smallest candidate within this many standard errors of the lowest error. Labels
# get the usual one-standard-error rule. Held-out values are far more numerous, and show tiny gains.
LABEL_STANDARD_ERRORS, HELD_OUT_STANDARD_ERRORS = 1, 2
# Heuristics: at a gap in the scree plot the variance falls by this ratio, and by more than over
# this many further components. Neighbouring components of noise differ by a few percent.
MIN_GAP_RATIO, AFTER_GAP = 1.25, 4
# The error has no minimum in reach if every candidate up to this share of the largest is ruled
# out and the largest is not. The choice may then give up `TOLERANCE` of the gain over chance, as it
# may to reach a gap.
STILL_FALLING, TOLERANCE = 2 / 3, 0.02
# Differences below this are float32 rounding.
ROUNDING = 1e-6


class Selection(NamedTuple):
    chosen: int
    best: int
    low: int
    high: int
    margins: np.ndarray  # of each candidate's difference from the best
    has_structure: bool
    tolerance: float


def select(sizes: np.ndarray, errors: Errors, confidence_level: float, most: int) -> Selection:
    """Return the choice among `sizes`, for data that have `most` components in all."""
    best = int(errors.error.argmin())
    excesses, gain = errors.error - errors.error[best], errors.chance - errors.error[best]
    deviations = np.linalg.norm(errors.influence - errors.influence[:, [best]], axis=0)
    tail = (1 - confidence_level) / (2 * len(sizes))
    quantile = stdtrit(max(1, errors.degrees_of_freedom), 1 - tail)
    margins = quantile * deviations + ROUNDING
    if errors.evidence <= quantile:
        largest = int(sizes[-1])
        return Selection(largest, int(sizes[best]), 1, largest, margins, False, 0.0)

    is_tied = excesses <= margins
    slack = LABEL_STANDARD_ERRORS if errors.variances is None else HELD_OUT_STANDARD_ERRORS
    is_close = is_tied & (excesses <= slack * deviations + ROUNDING)
    is_enough, tolerance = excesses <= TOLERANCE * gain, 0.0
    low, high = sizes[is_tied][[0, -1]].tolist()
    if is_tied[-1] and low > STILL_FALLING * sizes[-1]:
        is_close, tolerance = is_close | is_enough, TOLERANCE
    chosen = int(sizes[is_close][0])
    if errors.variances is not None:
        # The last components of all have gaps between them even in noise.
        gap = _last_gap(errors.variances, min(sizes[is_tied | is_enough][-1], most // 2))
        chosen = int(sizes[sizes >= max(chosen, gap)][0])
    if chosen > high:
        high, tolerance = chosen, TOLERANCE
    low = min(low, int(sizes[is_close][0]))
    return Selection(chosen, int(sizes[best]), low, high, margins, True, tolerance)


def _last_gap(variances: np.ndarray, most: int) -> int:
    """Return the number of components before the last gap up to `most`, or 0 if there is none."""
    logs = np.log(variances + ROUNDING * variances[0])
    drops, later_drops = -np.diff(logs), logs[1:-AFTER_GAP] - logs[1 + AFTER_GAP :]
    is_gap = drops[: len(later_drops)] > np.maximum(np.log(MIN_GAP_RATIO), later_drops)
    return int(np.flatnonzero(is_gap[:most]).max(initial=-1)) + 1
