"""`niceness compile`. All of it takes too long for this suite, so one short command stands in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import niceness
from niceness.base.jit import IS_DISABLED
from niceness.cli import compiling
from niceness.cli.main import app

pytestmark = pytest.mark.skipif(IS_DISABLED, reason="nothing is compiled")

SHORT_COMPILE = """
from niceness.cli import compiling, main
compiling.DTYPES, compiling.FOR_EACH_FLOAT, compiling.ONCE = ("float32",), (), ()
compiling.FOR_EACH_DTYPE = ("neighbors {tiny} -k 2 --metric cityblock",)
main.main(["compile"])
"""
# Root may write anywhere, unless it gives up that capability. Another user may not see our Python.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def test_its_commands_are_valid_and_cover_all_that_have_kernels(tmp_path):
    commands, seen = get_command(app).commands, set()
    for name, *words in map(str.split, compiling._command_lines(tmp_path)):
        given = commands[name].make_context(name, words).params
        read = (given.get(flag) for flag in ("data", "queries", "labels", "split"))
        assert all((tmp_path / text[1:]).exists() for text in read if text and text[-3:] != ".db")
        seen.add(name)
    # `tune` has the kernels of `certify`, and `reproduce` those of `audit`.
    assert set(commands) - seen == {"compile", "recipe", "reproduce", "tune"}


def test_a_second_process_compiles_nothing(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SHORT_COMPILE]
    first, second = (subprocess.check_output(command, env=env, text=True) for _ in range(2))
    assert first.startswith("Compiled ") and f"in {tmp_path}," in first
    assert second.startswith("Every kernel was already cached")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX permissions")
def test_a_read_only_installation(tmp_path):
    script = """
import numpy, niceness
from niceness.cli.main import main
rows = numpy.load("rows.npy")
graph = niceness.neighbor_graph(rows, k=1, metric="cityblock")
print(niceness.__file__, graph.indices.ravel().tolist())
print([hits.ids[0] for hits in niceness.load("docs.db").search(rows, 1)])
main(["compile"])
"""
    prefix = UNPRIVILEGED if os.geteuid() == 0 else []
    if prefix and not shutil.which(prefix[0]):
        pytest.skip("root needs setpriv to be denied a write")
    ignored = shutil.ignore_patterns("*.nbc")
    shutil.copytree(Path(niceness.__file__).parent, tmp_path / "niceness", ignore=ignored)
    np.save(tmp_path / "rows.npy", rows := np.outer([0, 1, 3], np.ones(16, np.float32)))
    with niceness.Collection(tmp_path / "docs.db") as docs:
        docs.upsert(["a", "b", "c"], rows)
    for path in (paths := [tmp_path, *tmp_path.rglob("*")]):
        path.chmod(0o555)
    command, env = [*prefix, sys.executable, "-c", script], {"HOME": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    for path in paths:
        path.chmod(0o755)
    expected = [f"{tmp_path}/niceness/__init__.py [1, 0, 1]", "['a', 'b', 'c']"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert done.returncode == 2 and "set NUMBA_CACHE_DIR" in done.stderr
