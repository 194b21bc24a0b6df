"""Finding identical rows."""

import numpy as np

from niceness.data.blocks import map_blocks, spans


def first_twins(vectors: np.ndarray) -> np.ndarray:
    """For each row, the first row identical to it, which is usually itself."""
    # NumPy sums each row in the same order wherever it stands; a BLAS product would not.
    weights = np.random.default_rng(0).uniform(1, 2, vectors.shape[1]) / vectors.shape[1]
    prints = map_blocks(lambda block: (block * weights).sum(axis=1), vectors)
    _, firsts, groups = np.unique(prints, return_index=True, return_inverse=True)
    twins = firsts[groups]
    repeats = np.flatnonzero(twins != np.arange(len(vectors)))
    for rows in (repeats[span] for span in spans(len(repeats), 1024)):
        strangers = rows[(vectors[rows] != vectors[twins[rows]]).any(axis=1)]
        twins[strangers] = strangers
    return twins
