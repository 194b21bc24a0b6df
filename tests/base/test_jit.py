import os
import subprocess
import sys

import pytest
from jupyter_client.manager import start_new_kernel

NOTICE = "compiling its kernels"
CALL = "import numpy, niceness.stats.betting as b; b.betting_lower(numpy.ones(9), 0.1)"


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_hears_of_compiling_on_the_first_run_only(empty_cache):
    def shown():
        screen, terminal = os.openpty()
        subprocess.run([sys.executable, "-c", CALL], stderr=terminal, check=True)
        os.write(terminal, b".")
        return os.read(screen, 4096).decode()

    assert [shown().count(NOTICE) for _ in range(2)] == [1, 0]


def test_a_log_does_not(empty_cache):
    assert not subprocess.run([sys.executable, "-c", CALL], capture_output=True, check=True).stderr


def test_a_notebook_does(empty_cache):
    manager, client = start_new_kernel()
    messages = []
    try:
        client.execute_interactive(CALL, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(m["content"].get("text", "") for m in messages).count(NOTICE) == 1


def test_kernels_give_the_same_results_uncompiled(capsys):
    program = """if True:
        import numpy as np, niceness
        X = np.random.default_rng(0).normal(size=(150, 6))
        audit = niceness.audit(X, X[:, :3], labels=X[:, 5] > 0, k=3)
        plan = niceness.shrink(X, recall=0.3, k=3, codecs="native:6B")
        print(audit.scores["recall"], audit.reduced.scores, audit.shrunk(2).value.sum())
        print(plan.search(plan.encode(X), X[:5] + 0.1))
    """
    command, env = [sys.executable, "-c", program], os.environ | {"NUMBA_DISABLE_JIT": "1"}
    plain = subprocess.check_output(command, env=env, text=True)
    exec(program, {})
    assert plain == capsys.readouterr().out
