"""PyTorch tensors. PyTorch takes gigabytes, so only CI installs it unasked."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import niceness
from tests.checks import values

torch = pytest.importorskip("torch", reason="PyTorch is absent; run make .venv/has-test-tensors")

# Every type below holds these small integers exactly.
X = np.random.default_rng(0).integers(0, 120, (200, 6)).astype(np.float32)
y = np.arange(len(X)) % 3

TENSORS = {
    "plain": lambda rows: torch.tensor(rows),
    "with gradients": lambda rows: torch.tensor(rows, requires_grad=True),
    "bfloat16": lambda rows: torch.tensor(rows, dtype=torch.bfloat16),
    "int8": lambda rows: torch.tensor(rows, dtype=torch.int8),
    "by column": lambda rows: torch.tensor(rows.T.copy()).t(),
    "a list of rows": lambda rows: list(torch.tensor(rows)),
    "a list with gradients": lambda rows: list(torch.tensor(rows, requires_grad=True)),
    "a list in bfloat16": lambda rows: list(torch.tensor(rows, dtype=torch.bfloat16)),
}


@pytest.fixture(params=TENSORS)
def tensor(request):
    return TENSORS[request.param]


def test_an_audit_of_tensors_is_that_of_arrays(tensor):
    found = niceness.audit(tensor(X), tensor(X[:, :3]), labels=tensor(y.astype(np.float32)))
    expected = niceness.audit(X, X[:, :3], labels=y)
    assert values(found.scores) == pytest.approx(values(expected.scores))
    assert values(found.reduced.scores) == pytest.approx(values(expected.reduced.scores))


def test_a_reducer_takes_tensors(tensor):
    expected = niceness.reducer("truncate:3").fit_transform(X)
    assert_array_equal(niceness.reducer("truncate:3").fit_transform(tensor(X)), expected)


def test_a_plan_takes_tensors(tensor):
    plan = niceness.shrink(tensor(X), recall=0.5, queries=tensor(X[:100] + 1), codecs="float16")
    codes = plan.encode(tensor(X))
    assert_array_equal(plan.decode(codes), X)
    assert_array_equal(plan.search(codes, tensor(X[:5]), k=1)[:, 0], np.arange(5))


def test_a_sparse_tensor_is_refused():
    with pytest.raises(niceness.InputError, match="SciPy sparse"):
        niceness.audit(torch.tensor(X).to_sparse(), "pca:2")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a process' maps are not listed")
def test_codes_do_not_replace_the_file_beneath_a_tensor(tmp_path):
    np.save(path := tmp_path / "x.npy", X)
    plan = niceness.shrink(X, recall=0.5, codecs="float16")
    with pytest.raises(niceness.InputError, match="also an input"):
        plan.encode_file(torch.from_numpy(np.load(path, mmap_mode="r+")), path)
