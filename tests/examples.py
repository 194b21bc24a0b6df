"""Running the code blocks of a Markdown page, as they are written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
NOT_CODE = ("text", "{eval-rst}", "{toctree}")
# One call of the command, in which a shell would do nothing but split words and remove quotes.
PLAIN_COMMAND = re.compile(r"niceness(?:[\w .:=+/-]|'[^']*')*")


def examples(page):
    blocks = re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)
    return [(language, code) for language, code in blocks if language not in NOT_CODE]


def run_examples(page, tmp_path, monkeypatch, request, uses_shell=True):
    """Run them in order in an empty folder. The Python blocks share their variables.

    Without `uses_shell`, plain commands run in this process, which saves seconds of imports each.
    """
    request.getfixturevalue("cached_tsne")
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
        if not uses_shell and all(map(PLAIN_COMMAND.fullmatch, code.splitlines())):
            for line in code.splitlines():
                status, _, errors = request.getfixturevalue("run")(*shlex.split(line)[1:])
                assert status == 0, errors
            continue
        # `make test` cannot run itself, so make only shows that it knows each target.
        script = f'make() {{ command make --dry-run -C "{ROOT}" "$@"; }}\n{code}'
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
