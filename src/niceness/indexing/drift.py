"""Noticing vectors that an index was not made for."""

import numpy as np

from niceness.base.errors import warn
from niceness.data.blocks import Rows
from niceness.indexing.coder import Coder

PROBES, LEAST_ALARMS, ALARM_SHARE = 256, 5, 0.5


def warn_of_drift(coder: Coder, placed: Rows, lists: np.ndarray) -> None:
    some = np.unique(np.linspace(0, len(lists) - 1, PROBES).astype(int))
    is_far = np.square(coder.rests(placed[some], lists[some])).sum(axis=1) > coder.usual_square
    if is_far.sum() >= max(LEAST_ALARMS, ALARM_SHARE * len(some)):
        warn(
            f"{is_far.mean():.0%} of these vectors lie further from the index's lists than nearly "
            "all that it was built on. If they come from another model or were transformed, build "
            "it anew."
        )
