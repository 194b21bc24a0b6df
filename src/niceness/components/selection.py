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
# A heuristic: a component with this many times the variance of the next is at a gap in the scree
# plot. Neighbouring components of noise differ by a few percent.
MIN_GAP_RATIO = 1.25
# The error has no minimum in reach if every candidate up to this share of the largest is ruled
# out and the largest is not. A candidate may then give up `TOLERANCE` of the gain over chance.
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
    best = int(errors.error[1:].argmin())
    excesses = errors.error - errors.error[1 + best]
    deviations = np.linalg.norm(errors.influence - errors.influence[:, [1 + best]], axis=0)
    tail = (1 - confidence_level) / (2 * len(sizes))
    margins = stdtrit(max(1, errors.degrees_of_freedom), 1 - tail) * deviations + ROUNDING
    # Two rows that are each other's neighbours share one term, which can double the variance.
    has_structure = bool(excesses[0] > np.sqrt(2) * margins[0])
    gain, excesses, margins = excesses[0], excesses[1:], margins[1:]
    if not has_structure:
        largest = int(sizes[-1])
        return Selection(largest, int(sizes[best]), 1, largest, margins, False, 0.0)

    is_tied = excesses <= margins
    slack = LABEL_STANDARD_ERRORS if errors.variances is None else HELD_OUT_STANDARD_ERRORS
    is_close = is_tied & (excesses <= slack * deviations[1:] + ROUNDING)
    is_falling = is_tied[-1] and sizes[is_tied][0] > STILL_FALLING * sizes[-1]
    tolerance = TOLERANCE if is_falling else 0.0
    is_enough = excesses <= tolerance * gain
    low, high = sizes[is_tied | is_enough][[0, -1]].tolist()
    chosen = sizes[is_close | is_enough][0]
    if errors.variances is not None:
        # The last components of all have gaps between them even in noise.
        gap = _last_gap(errors.variances[: min(high, most // 2) + 1])
        chosen = sizes[sizes >= max(chosen, gap)][0]
    return Selection(int(chosen), int(sizes[best]), low, high, margins, True, tolerance)


def _last_gap(variances: np.ndarray) -> int:
    """Return the number of components before the last gap, or 0 if there is none."""
    above_rounding = variances + ROUNDING * variances[0]
    gaps = np.flatnonzero(above_rounding[:-1] > MIN_GAP_RATIO * above_rounding[1:])
    return int(gaps.max(initial=-1)) + 1
