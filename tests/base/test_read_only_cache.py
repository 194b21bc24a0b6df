"""A cache that one user filled, as when an image is built, serves another who cannot write."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from niceness.base import jit

pytestmark = pytest.mark.skipif(
    jit.IS_DISABLED or sys.platform == "win32", reason="it needs compiling and POSIX permissions"
)

KERNEL = "from niceness.base.jit import kernel\n@kernel\ndef doubled(x):\n    return 2 * x\n"
# Root may write anywhere, so it becomes nobody, once Numba has imported all that it needs.
SCRIPT = """
import importlib, os, sys
import installed
installed.doubled(1)
for folder, _, _ in os.walk("."):
    os.chmod(folder, 0o555)
if os.geteuid() == 0:
    os.setgid(65534), os.setuid(65534)
for home in sys.argv[1:]:
    os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = home
    doubled = importlib.reload(installed).doubled
    print(doubled(1), len(doubled.stats.cache_hits), doubled(0.25))
"""


@pytest.mark.parametrize("variables", [{}, {"NUMBA_CACHE_DIR": "cache"}])
def test_it_is_read_with_and_without_a_home_folder(variables):
    # Pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as image, tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o777)
        Path(image, "installed.py").write_text(KERNEL)
        env = {n: v for n, v in os.environ.items() if n != "NUMBA_CACHE_DIR"} | variables
        command = [sys.executable, "-c", SCRIPT, f"{image}/no-home", home]
        done = subprocess.run(command, cwd=image, env=env, capture_output=True, text=True)
        assert done.stdout.splitlines() == ["2 1 0.5"] * 2, done.stderr
        assert len(list(Path(home).rglob("*.nbc"))) == 1  # only the new signature
