"""What text formats share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from niceness.base.errors import InputError

MOST_BYTES = 2**31


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the 2 GiB limit for text; convert it to Parquet or .npy")
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with the UTF-8 encoding") from None
