"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from niceness.base.errors import InputError

PathLike = str | os.PathLike[str]


def check_destination(path: PathLike) -> Path:
    """Refuse a path that cannot be written, before any work is spent on its contents."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only; choose another")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = check_destination(path)
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
