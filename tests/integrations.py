"""Cells in batches, and the faults of an integration, for tests and benchmarks."""

import numpy as np

GAS_BATCH_SIZES = (445, 1244, 1586, 161, 197, 2300, 3613, 294, 470, 3600)


def cells(rng, n_rows=900, n_labels=3, n_batches=3, width=10, effect=0.0, separation=3.0):
    """Rows, labels of unequal sizes, and batches. `effect` is the spread of the batches' shifts."""
    shares = 1 / np.arange(1, n_labels + 1)
    labels = rng.choice(n_labels, n_rows, p=shares / shares.sum())
    batches = np.sort(rng.integers(n_batches, size=n_rows))
    rows = (
        rng.normal(size=(n_rows, width)) + separation * rng.normal(size=(n_labels, width))[labels]
    )
    return rows + effect * rng.normal(size=(n_batches, width))[batches], labels, batches


def cell_lines(folder):
    """The embeddings before and after Harmony, the cell types and the batches."""
    with np.load(folder / "cell_lines.npz") as data:
        return data["X_pca"], data["X_harmony"], data["cell_type"], data["batch"]


def gas(folder):
    """The standardised readings, the gases and the batches."""
    with np.load(folder / "gassensor.npz") as data:
        X, batches = data["X"].astype(float), np.repeat(np.arange(1, 11), GAS_BATCH_SIZES)
        return (X - X.mean(axis=0)) / X.std(axis=0), data["y"], batches


def shuffled_within(rng, labels, batches):
    """Batches that are mixed by construction, with each label's shares as they were."""
    shuffled = batches.copy()
    for label in np.unique(labels):
        shuffled[labels == label] = rng.permutation(batches[labels == label])
    return shuffled


def left_apart(rng, X, labels, batches, least_rows=10):
    """Move a random batch of a random label by that label's radius. Returns which, too."""
    pairs = [
        (label, batch)
        for label in np.unique(labels)
        for batch, size in zip(
            *np.unique(batches[labels == label], return_counts=True), strict=True
        )
        if size >= least_rows
    ]
    label, batch = pairs[rng.integers(len(pairs))]
    shift, moved = rng.normal(size=X.shape[1]), X.astype(float)
    shift *= np.sqrt(X[labels == label].var(axis=0).sum()) / np.linalg.norm(shift)
    moved[(labels == label) & (batches == batch)] += shift
    return moved, label, batch


def merged(rng, X, labels):
    """Deal the rows of two random labels out again between them. Returns which, too."""
    pair, moved = rng.choice(np.unique(labels), 2, replace=False), X.copy()
    rows = np.flatnonzero(np.isin(labels, pair))
    moved[rows] = X[rng.permutation(rows)]
    return moved, set(pair.tolist())


def degraded_copies(rng, X, labels):
    """Noisy and collapsed copies of an embedding, by name."""
    codes = np.unique(labels, return_inverse=True)[1]
    centroids = np.array([X[codes == code].mean(axis=0) for code in range(codes.max() + 1)])[codes]
    spread, noise = np.sqrt(X.var(axis=0).mean()), rng.normal(size=X.shape)
    points = X[rng.choice(len(X), 30, replace=False)]
    nearest = (np.square(points).sum(axis=1) - 2 * X @ points.T).argmin(axis=1)
    return {
        **{f"noise x {size}": X + size * spread * noise for size in (0.3, 1, 3)},
        "noise by column": X + X.std(axis=0) * noise,
        "only noise": noise,
        "one point": np.ones_like(X),
        "30 points": points[nearest],
        "two columns": X[:, :2],
        "one column and noise": np.column_stack([X[:, :1], X[:, 1:].std() * noise[:, 1:]]),
        "label centroids": centroids + 0.01 * spread * noise,
        "shrunk to centroids": centroids + 0.03 * (X - centroids),
    }
