"""Opening whatever was saved."""

import json
from pathlib import Path
from typing import Any

from niceness.auditing import saved
from niceness.auditing.result import read_audits
from niceness.base.output import PathLike
from niceness.base.versions import check_format, opening
from niceness.shrinking.codes_file import read_codes
from niceness.shrinking.plan import read_plan


def load(path: PathLike) -> Any:
    """The audit, comparison, plan or codes saved at `path`, by this release or an earlier one."""
    path = Path(path).expanduser()
    with opening(path):
        with path.open("rb") as file:
            magic = file.read(2)
        if magic == b"PK":
            return read_plan(path)
        if magic == b"\x93N":
            return read_codes(path)
        document = json.loads(path.read_bytes())
        check_format(document["format"], saved.FORMAT, path)
        return read_audits(document)
