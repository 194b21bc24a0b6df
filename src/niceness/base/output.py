"""Writing a file whole or not at all."""

import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from niceness.base.errors import InputError

PathLike = str | os.PathLike[str]

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_destination(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """Refuse a path that cannot be written, before any work is spent on its contents."""
    if os.fspath(path) == "-":
        raise InputError("only --json can go to standard output; name a file in place of -")
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only; choose another")
    for source in (source.expanduser().resolve() for source in inputs):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{path} is also an input; choose another name")
        if target.is_relative_to(source) and target.suffix.lower() in (".parquet", ".pq"):
            raise InputError(
                f"{path} would become a part of the input {source.name}; put it outside"
            )
    if target.exists():
        try:
            target.replace(target)  # changes nothing, but fails where a file in use is locked
        except PermissionError:
            raise InputError(f"cannot replace {path}: it is in use; choose another name") from None
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = check_destination(path)
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    old = target.stat() if target.exists() else None
    with _removed_at_the_end(draft):
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        yield draft
        if old:
            with suppress(AttributeError, OSError):  # not everyone may give a file away
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Even by a signal that would end the process at once."""

    def end(number: int, frame: Any) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        number for number in _ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL
    ]
    try:
        for number in taken:
            signal.signal(number, end)
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
