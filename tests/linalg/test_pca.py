import numpy as np
import pytest
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import niceness
from niceness.linalg.lanczos import leading_eigenpairs

DATA = {
    "noise": lambda X: X,
    "falling spectrum, far from the origin": lambda X: X / np.arange(1, X.shape[1] + 1) + 1e4,
    "one huge column": lambda X: X * np.r_[1e6, np.ones(X.shape[1] - 1)],
    "rank 3": lambda X: X[:, :3] @ X[:3],
    "repeated eigenvalues": lambda X: np.eye(X.shape[1])[np.arange(len(X)) % 20],
    "constant": np.ones_like,
}


@pytest.mark.parametrize("shape", [(600, 520), (520, 600)])
@pytest.mark.parametrize("name", DATA)
def test_few_components_hold_the_variance_that_an_svd_finds(rng, name, shape):
    X = DATA[name](rng.normal(size=shape))
    centred = X - X.mean(axis=0)
    roots = np.linalg.svd(centred, compute_uv=False)
    pca = niceness.reducer("pca:8").fit(X)
    axes = pca.components_
    assert_allclose(axes @ axes.T, np.eye(8), atol=1e-12)
    assert_allclose(np.linalg.norm(centred @ axes.T, axis=0), roots[:8], rtol=1e-6, atol=1e-9)
    if roots.any():
        shares = roots[:8] ** 2 / np.sum(roots**2)
        assert_allclose(pca.explained_variance_ratio_, shares, atol=1e-12)


@pytest.mark.parametrize("shape", [(600, 520), (520, 600)])
def test_they_are_its_directions_and_need_no_full_decomposition(monkeypatch, rng, shape):
    def svd_of_few(rows, **options):
        assert len(rows) == 2
        return svd(rows, **options)

    X, svd = rng.normal(size=shape), np.linalg.svd
    expected = svd(X - X.mean(axis=0))[2][:2]
    monkeypatch.delattr(np.linalg, "eigh")
    monkeypatch.setattr(np.linalg, "svd", svd_of_few)
    found, again = (niceness.reducer("pca:2").fit(X).components_ for _ in range(2))
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-10)
    assert_array_equal(found, again)


def test_a_missed_eigenvalue_is_noticed(monkeypatch):
    values = np.r_[np.linspace(0, 1, 598), 2, 2]
    for found, is_right in (([598, 599], True), ([597, 599], False)):
        pairs = values[found], np.eye(600)[:, found]
        monkeypatch.setattr(scipy.sparse.linalg, "eigsh", lambda *_, pairs=pairs, **__: pairs)
        assert (leading_eigenpairs(np.diag(values), 2) is not None) == is_right
