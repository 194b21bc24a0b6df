"""Opening whatever was saved."""

import json
from pathlib import Path
from typing import Any

from niceness.data.output import PathLike
from niceness.results import audit_json
from niceness.results.audit import read_audits
from niceness.results.versions import check_format, opening


def load(path: PathLike) -> Any:
    """The audit, comparison, plan or codes saved at `path`, by this release or an earlier one."""
    path = Path(path).expanduser()
    with opening(path):
        with path.open("rb") as file:
            magic = file.read(2)
        if magic == b"PK":
            from niceness.results.plan import read_plan

            return read_plan(path)
        if magic == b"\x93N":
            from niceness.results.codes_file import read_codes

            return read_codes(path)
        document = json.loads(path.read_bytes())
        check_format(document["format"], audit_json.FORMAT, path)
        return read_audits(document)
