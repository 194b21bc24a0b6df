"""Writing a file whole or not at all."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from niceness.base.drafts import new_draft
from niceness.base.errors import InputError

PathLike = str | os.PathLike[str]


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
def atomic_write(path: PathLike, like: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded.

    It gets the owner and permissions of the file `like`, or else of the one that it replaces.
    """
    target = check_destination(path)
    old = (like or target).stat() if like or target.exists() else None
    with new_draft(target.parent, 0o600 if old else 0o666) as draft:
        yield draft
        with draft.open("r+b") as file:
            if old:
                with suppress(AttributeError, OSError):  # not everyone may give a file away
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(stat.S_IMODE(old.st_mode))
            os.fsync(file.fileno())  # or a power cut could keep the rename and lose the contents
        draft.replace(target)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Put a rename on the disk. Windows opens no folders, and some file systems sync none."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
