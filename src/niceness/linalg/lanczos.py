"""A few leading eigenpairs of a covariance matrix, by ARPACK's Lanczos iteration."""

import numpy as np

# For a smaller matrix, or a larger share of its eigenpairs, a full decomposition is as fast.
LEAST_SIZE, MOST_SHARE = 512, 1 / 25
MOST_RESTARTS = 100
# Rounding in the largest eigenvalue would spoil an eigenvector whose own is a smaller part of it.
LEAST_RATIO = 1e-7
# Eigenvalues within this part of each other are tied.
TIE = 1e-7


def leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the last `count` of `np.linalg.eigh`, or None where that should be used instead."""
    size = len(matrix)
    if size < LEAST_SIZE or count > MOST_SHARE * size:
        return None
    from scipy.linalg import blas, lapack
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    # The symmetric product reads half of the matrix, and its transpose needs no copy.
    operator = LinearOperator(matrix.shape, lambda v: blas.dsymv(1.0, matrix.T, v), dtype=float)
    start = np.random.default_rng(0).standard_normal(size)
    try:
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, ncv=2 * count + 32, maxiter=MOST_RESTARTS
        )
    except ArpackError:
        return None
    if values[0] <= LEAST_RATIO * values[-1]:
        return None
    # Lanczos can miss copies of a repeated eigenvalue. It has missed none if the rest of the matrix
    # has no eigenvalue above the least one found, which is when this has a Cholesky factor.
    rest = (vectors * values) @ vectors.T
    rest -= matrix
    rest[np.diag_indices(size)] += values[0] * (1 + TIE)
    has_missed = lapack.dpotrf(rest.T, overwrite_a=True, clean=False)[1]
    return None if has_missed else (values, vectors)
