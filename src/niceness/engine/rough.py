"""Float32 keys between a few rows, for what looks for a pattern and states no score."""

import numpy as np

from niceness.data.blocks import spans
from niceness.engine.space import Space

BLOCK = 1024


def rough_keys(space: Space, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    keys = np.empty((len(rows), len(columns)), np.float32)
    right = [(span, space.column_block(columns[span])) for span in spans(len(columns), BLOCK)]
    for lines in spans(len(rows), BLOCK):
        left = space.row_block(rows[lines])
        for span, block in right:
            found = space.estimate(left, block, np.empty(keys[lines, span].shape, np.float32))
            keys[lines, span] = found.low + found.row_slack[:, None] + found.column_slack
    return keys.clip(min=0, out=keys) if space.is_distance else keys


def rough_neighbors(space: Space, rows: np.ndarray, k: int) -> np.ndarray:
    """Each one's nearest among them, as places in `rows`, nearest first."""
    found = []
    for span in spans(len(rows), BLOCK):
        keys = rough_keys(space, rows[span], rows)
        keys[np.arange(len(keys)), np.arange(span.start, span.stop)] = np.inf
        near = keys.argpartition(k - 1)[:, :k]
        found.append(np.take_along_axis(near, np.take_along_axis(keys, near, 1).argsort(), 1))
    return np.concatenate(found)
