"""Opening whatever was saved."""

import json
from pathlib import Path
from typing import Any

from niceness.data.errors import InputError, first_line
from niceness.data.output import PathLike
from niceness.results import audit_json


def load(path: PathLike) -> Any:
    """The `Audit` or comparison that `save` wrote to `path`, in this release or an earlier one."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
        check_format(document["format"], audit_json.FORMAT, path)
        return audit_json.read_audits(document)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or niceness did not save it "
            f"({type(error).__name__}: {first_line(error)})"
        ) from None


def check_format(found: int, newest: int, path: PathLike) -> None:
    if not 1 <= found <= newest:
        raise InputError(
            f"{path} has format {found}, and this release reads up to {newest}; upgrade niceness"
        )
