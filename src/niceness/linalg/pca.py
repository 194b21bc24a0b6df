"""Principal axes of dense rows."""

import numpy as np

from niceness.data.blocks import float_blocks
from niceness.data.memory import require_memory


def principal_axes(vectors: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each direction's share of the variance about `mean`, largest first, and the directions."""
    n_rows, width = vectors.shape
    require_memory(40 * width * min(n_rows, width), "this PCA", "apply random:N first")
    # Squares of the raw values could overflow or vanish.
    size = max((vectors.max(axis=0) - mean).max(), (mean - vectors.min(axis=0)).max()) or 1.0
    if n_rows < width:
        _, roots, directions = np.linalg.svd((vectors - mean) / size, full_matrices=False)
        variances = roots**2
    else:
        scatter = np.zeros((width, width))
        for block in float_blocks(vectors):
            block -= mean
            block /= size
            scatter += block.T @ block
        values, columns = np.linalg.eigh(scatter)
        variances, directions = values[::-1].clip(min=0), columns.T[::-1]
    shares = variances / variances.sum() if variances.any() else np.eye(1, len(variances))[0]
    return shares, with_fixed_signs(directions)


def components_for(share: float, shares: np.ndarray) -> int:
    return min(len(shares), int(np.searchsorted(shares.cumsum(), share)) + 1)


def with_fixed_signs(directions: np.ndarray) -> np.ndarray:
    """A direction's sign is arbitrary; fixing it makes `binary` after `pca` repeatable."""
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return directions * np.sign(largest)
