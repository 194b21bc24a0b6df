"""The index that is derived from a collection's rows, its calibration, and its file.

The file is a cache: one that is missing, damaged, of another format or of other rows is ignored.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from niceness.base.serialising.array_files import (
    aligned_parts,
    header_bytes,
    parse_arrays,
    with_checksum,
)
from niceness.collection.database import State
from niceness.collection.segment import Segment

FORMAT, MAGIC = 1, b"\x89NICECOL"
MAX_CERTIFIED_K = 100  # a search for more is exact


class Calibration(NamedTuple):
    """How far searches must scan for a `recall`, as tested at one `version` of the rows."""

    recall: float
    version: int
    n_rows: int  # that its filter allows, if it has one
    is_of_given_queries: bool  # or else of stored rows
    efforts: np.ndarray  # for each k from 1
    # For each k, the highest key of a k-th neighbour among some test queries. A query whose own is
    # higher is unlike them, and is searched exactly.
    max_keys: np.ndarray
    recalls: np.ndarray  # of each test query, at the default k
    numbers: np.ndarray  # each test query's serial, or its position among those given


@dataclass(frozen=True)
class InvertedFile:
    """The rows at one moment. A row's position is its place in the `segment`."""

    token: str
    last_serial: int
    n_deleted: int
    held_out_share: float  # rows with a lower random number took no part in fitting the centroids
    segment: Segment
    serials: np.ndarray  # ascending
    positions: np.ndarray  # of those serials
    serials_by_position: np.ndarray
    calibration: Calibration | None = None

    @property
    def version(self) -> int:
        return self.last_serial + self.n_deleted

    def belongs_to(self, state: State) -> bool:
        return self.token in (state.index_token, state.former_index_token)


_SCALARS = ("token", "last_serial", "n_deleted", "held_out_share")
_ARRAYS = ("serials", "positions", "serials_by_position")


def index_path(path: Path) -> Path:
    return Path(f"{path}-index")


def file_signature(path: Path) -> tuple[int, ...] | None:
    """Return numbers that change when the file is replaced or altered, or None if there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def write_index(index: InvertedFile, path: Path) -> None:
    assert index.calibration is not None
    own = {name: getattr(index, name) for name in (*_SCALARS, *_ARRAYS)}
    entries = own | index.segment._asdict() | index.calibration._asdict()
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    header = {name: value for name, value in entries.items() if name not in arrays}
    parts = aligned_parts(header_bytes(MAGIC, FORMAT, header, arrays), arrays)
    with path.open("wb") as file:
        file.writelines(with_checksum(parts))


def read_index(path: Path) -> InvertedFile | None:
    """Map the file, so that processes share its memory. Return None if it cannot be used."""
    try:
        _, header, arrays = parse_arrays(np.asarray(np.memmap(path, np.uint8, "r")), FORMAT, path)
        entries: dict[str, Any] = header | arrays
        segment = Segment(*(entries[name] for name in Segment._fields))
        index = InvertedFile(segment=segment, **{n: entries[n] for n in (*_SCALARS, *_ARRAYS)})
        return replace(index, calibration=Calibration(*(entries[n] for n in Calibration._fields)))
    except Exception:  # damage can make a parser raise anything
        return None
