"""Deciding from the columns alone whether they are in different units, and must be z-scored.

`check` asks the labels. Rows that were chosen for being hard under one scaling favour any other, so
here that answer would change from round to round.
"""

import numpy as np

from niceness.checking.standardizing import METRICS
from niceness.data.blocks import bounded_sample
from niceness.data.column_stats import column_deviations, dominant_columns
from niceness.data.sparse import is_sparse
from niceness.inputs.dataset import Dataset

# This many columns with falling deviations are principal components, whose scales are meant.
MIN_COMPONENTS, MIN_FALLING_SHARE = 5, 0.8
INSPECTED_ROWS = 20_000


def has_mixed_units(dataset: Dataset) -> bool:
    vectors = dataset.original.vectors
    if dataset.is_embedding or is_sparse(vectors) or dataset.original.metric not in METRICS:
        return False
    deviations = column_deviations(bounded_sample(vectors, INSPECTED_ROWS, 0))
    deviations = deviations[deviations > 0]
    if len(deviations) >= MIN_COMPONENTS and np.mean(np.diff(deviations) < 0) >= MIN_FALLING_SHARE:
        return False
    return bool(dominant_columns(deviations).any())
