"""Finding identical rows."""

from typing import Any

import numpy as np

from niceness.data.blocks import map_blocks, spans
from niceness.data.sparse import is_sparse, used_columns


def first_twins(vectors: Any) -> np.ndarray:
    """For each row, the first row identical to it, which is usually itself."""
    vectors = used_columns(vectors)[1] if is_sparse(vectors) else vectors
    # NumPy sums each row in the same order wherever it stands; a BLAS product would not.
    weights = np.random.default_rng(0).uniform(1, 2, vectors.shape[1]) / vectors.shape[1]
    prints = map_blocks(lambda block: (block * weights).sum(axis=1), vectors)
    _, firsts, groups = np.unique(prints, return_index=True, return_inverse=True)
    twins = firsts[groups]
    repeats = np.flatnonzero(twins != np.arange(len(twins)))
    for rows in (repeats[span] for span in spans(len(repeats), 1024)):
        strangers = rows[(vectors[rows] != vectors[twins[rows]]).sum(axis=1) > 0]
        twins[strangers] = strangers
    return twins
