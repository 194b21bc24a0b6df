"""Every example in the README and the manual runs as written, a page at a time."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import niceness

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_CODE = ("text", "{eval-rst}", "{toctree}")


def examples(page):
    blocks = re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)
    return [(language, code) for language, code in blocks if language not in NOT_CODE]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    if 'environ["DATABASE_URL"]' in page.read_text():
        request.getfixturevalue("database")
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres_url"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in examples(page):
        assert language in ("python", "sh")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        # `make test` cannot run itself, so make only shows that it knows each target.
        script = f'make() {{ command make --dry-run -C "{ROOT}" "$@"; }}\n{code}'
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_the_reference_covers_every_public_name():
    listed = re.findall(r"auto\w+:: niceness\.(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert sorted(listed) == sorted(niceness.__all__)
