"""`load`, which recognises any saved file by its first bytes or its `kind`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from niceness.auditing.result import read_audits
from niceness.base.errors import InputError
from niceness.base.output import PathLike
from niceness.base.serialising.checksums import verify_checksum
from niceness.base.serialising.documents import FORMAT, read_saved
from niceness.base.serialising.schema import Entry
from niceness.base.versions import check_format, reading_saved
from niceness.certifying.certificate import read_certificate
from niceness.checking.batches.result import read_batch_checks
from niceness.checking.result import read_checks
from niceness.collection.collection import Collection
from niceness.collection.database import is_collection
from niceness.formats.npz import is_saved_graph
from niceness.graphs.result import read_graph
from niceness.indexing.index import read_index
from niceness.indexing.storage.file import is_index
from niceness.labelling.result import read_propagated
from niceness.shrinking.codes_file import read_codes
from niceness.shrinking.plan import read_plan
from niceness.tuning.result import read_tuning

READERS: dict[str, Callable[[Entry], object]] = {
    "audit": read_audits,
    "comparison": read_audits,
    "check": read_checks,
    "checks": read_checks,
    "batch_check": read_batch_checks,
    "batch_checks": read_batch_checks,
    "certificate": lambda document: read_certificate(document["certificate"]),
    "tuning": read_tuning,
    "pair_profile": read_saved,
    "learning_curve": read_saved,
    "component_choice": read_saved,
    "propagated_labels": read_propagated,
    "label_certificate": read_saved,
}


def load(path: PathLike, *, mmap: bool | None = None) -> Any:
    """Return the result, graph, plan, index or codes that this or an earlier release saved.

    An index or codes are read into memory, unless the file is over 512 MiB or `mmap` is True. Never
    overwrite a mapped file in place, as `cp` does; `save` and `mv` replace it safely. A
    collection is opened as by ``Collection(path)``.
    """
    path = Path(path).expanduser()
    if is_collection(path):  # first, since closing the file would drop SQLite's locks on it
        return Collection(path)
    with reading_saved(path):
        with path.open("rb") as file:
            magic = file.read(2)
        if magic == b"PK":
            return read_graph(path) if is_saved_graph(path) else read_plan(path)
        if magic == b"\x93N":
            return read_codes(path, mmap=mmap)
        if is_index(path):
            return read_index(path, mmap)
        document = json.loads(path.read_bytes())
        # First, so that a damaged kind or format is not taken for a later release's.
        verify_checksum(document)
        if (kind := document.get("kind", "audit")) not in READERS:
            remedy = "load the .npz that -o wrote" if kind == "plan" else "upgrade niceness"
            raise InputError(f"{path} describes a {kind}, which cannot be loaded from it; {remedy}")
        check_format(document["format"], FORMAT, path)
        return READERS[kind](document)
