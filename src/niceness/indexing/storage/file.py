"""An index as one file: a header, arrays that can be mapped, and a checksum of both.

`docs/formats.md` specifies it. Its keys never change, so some differ from the fields they fill.
"""

import os
from pathlib import Path

import numpy as np

from niceness.base.output import PathLike, atomic_write
from niceness.base.serialising.array_files import (
    Arrays,
    aligned_parts,
    header_bytes,
    length_of_file,
    parse_arrays,
    with_checksum,
)
from niceness.base.strict_json import dumps
from niceness.data.memory import allocate_aligned, should_memory_map
from niceness.indexing.fastscan.segment import (
    N_LIVE,
    STOP,
    Segment,
    consecutive_runs,
    segment_shapes,
    serial_bytes,
)
from niceness.indexing.quantization.coarse import Normalizer
from niceness.indexing.quantization.codebook import PLANES, BitCodebook
from niceness.indexing.quantization.encoder import IntegerMatrix, ResidualEncoder
from niceness.indexing.quantization.stopping import StoppingRule
from niceness.indexing.storage.coded_rows import CodedRows, coded_rows
from niceness.indexing.storage.error_budget import UNCALIBRATED
from niceness.indexing.storage.exact_rows import exact_rows
from niceness.indexing.storage.header import Header, read_metadata, upgrade_format_1, write_metadata
from niceness.indexing.storage.ids import ids_from_arrays
from niceness.indexing.storage.rows import packed_storage
from niceness.indexing.storage.state import IndexState

FORMAT = 3
MAGIC = b"\x89NICEIDX"
# The header's counters are padded to this length, so that counting alone never grows the file.
COUNTER_BYTES = 240
_ENCODER_FIELDS = {
    "doubt": "pruning_margin",
    "usual_square": "max_squared_norm",
    "usual_error": "max_key_error",
    "usual_length": "median_norm",
}


def file_parts(state: IndexState) -> list[memoryview]:
    """Return the file's bytes, less its checksum."""
    storage = state.storage.compacted(state.serials)
    exact = storage.exact
    rows = {"exact_places": exact.serials.astype("<u4"), "exact_vectors": exact.vectors}
    if storage.coded:
        packed = storage.coded.segments[0]
        rows["sizes"] = packed.runs[:, N_LIVE].astype("u4")
        rows |= {"blocks": packed.blocks, "tails": packed.tails}
    arrays = _all_arrays(state, rows)
    return aligned_parts(_header_bytes(state, arrays), arrays)


def file_size(state: IndexState) -> int:
    """Return the file's length, without compacting the rows."""
    storage, n_exact = state.storage, len(state.storage.exact.live)
    vectors = _stub(storage.exact.vectors.dtype if n_exact else "<f4", n_exact, storage.width)
    rows = {"exact_places": _stub("<u4", n_exact), "exact_vectors": vectors}
    if coded := storage.coded:
        blocks, tails = segment_shapes(coded.n_rows, coded.encoder, serial_bytes(storage.n_rows))
        rows["sizes"] = _stub("u4", coded.encoder.n_lists)
        rows |= {"blocks": _stub("u1", *blocks), "tails": _stub("u1", *tails)}
    arrays = _all_arrays(state, rows)
    return length_of_file(_header_bytes(state, arrays), arrays)


def _stub(dtype: np.dtype | str, *shape: int) -> np.ndarray:
    """Return an array that takes no memory, to stand for one of that type and shape."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def _all_arrays(state: IndexState, rows: Arrays) -> Arrays:
    """Return the arrays of the rows together with those of the model and the ids, in file order."""
    ids = state.storage.ids.to_arrays(state.serials)
    if not state.storage.coded:
        return rows | ids
    encoder = state.storage.coded.encoder
    model = {
        "mean": encoder.normalizer.mean,
        "lines": encoder.centroids_and_axes.integers,
        "steps": encoder.centroids_and_axes.steps,
        "handicaps": encoder.centroid_bias,
        "depths": encoder.codebook.depths.astype("u1"),
        "weights": encoder.codebook.weights[encoder.codebook.has_plane],
        "stakes": encoder.codebook.distortion_weights,
        "order": encoder.bit_order.astype("u4"),
        "head_weights": encoder.head_weights,
    }
    return model | rows | ids | {"removed_codes": state.metadata.error_budget.removed}


def _header_bytes(state: IndexState, arrays: Arrays) -> bytes:
    """Return all that comes before the arrays."""
    settled, counters = write_metadata(state.metadata)
    header: Header = {"kind": "index", "metric": state.storage.metric}
    if coded := state.storage.coded:
        header["unit"] = coded.encoder.normalizer.unit
        header |= {key: getattr(coded.encoder, name) for key, name in _ENCODER_FIELDS.items()}
        header["stopping"] = list(coded.encoder.stopping)
    n_spaces = COUNTER_BYTES - len(dumps(counters))
    return header_bytes(MAGIC, FORMAT, header | settled | counters, arrays, n_spaces)


def write_file(state: IndexState, path: PathLike) -> None:
    parts = file_parts(state)
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines(with_checksum(parts))


def is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_file(path: Path, mmap: bool | None) -> IndexState:
    if should_memory_map(path, mmap):
        return read_state(np.asarray(np.memmap(path, np.uint8, "r")), path)
    with path.open("rb") as file:
        data = allocate_aligned((os.fstat(file.fileno()).st_size,), np.uint8)
        file.readinto(data.data)
    return read_state(data, path)


def read_state(data: np.ndarray, path: PathLike) -> IndexState:
    """Return the index in these bytes. Its arrays stay views of them."""
    version, header, arrays = parse_arrays(data, FORMAT, path)
    if version == 1:
        vectors, serials = np.zeros((0, len(arrays["mean"]))), np.zeros(0, int)
    else:
        vectors, serials = arrays["exact_vectors"], arrays["exact_places"].astype(int)
    exact = exact_rows(header["metric"], vectors, serials)
    n_rows = exact.count + len(arrays.get("tails", ()))
    ids = ids_from_arrays(arrays, n_rows)
    if not len(exact.vectors) == exact.count <= ids.count == n_rows:
        raise ValueError("its arrays do not fit together")
    if version == 1:
        header = upgrade_format_1(header, ids.of(np.arange(n_rows)))
    coded = _read_coded_rows(header, arrays, n_rows) if "tails" in arrays else None
    metadata = read_metadata(header, arrays.get("removed_codes", UNCALIBRATED.removed))
    return IndexState(packed_storage(ids, coded, exact), metadata)


def _read_coded_rows(header: Header, arrays: Arrays, n_rows: int) -> CodedRows:
    depths = arrays["depths"].astype(int)
    codebook = BitCodebook(depths, np.zeros((len(depths), PLANES), np.float32), arrays["stakes"])
    codebook.weights[codebook.has_plane] = arrays["weights"]
    encoder = ResidualEncoder(
        Normalizer(header["metric"], arrays["mean"].copy(), header["unit"]),
        IntegerMatrix(arrays["lines"], arrays["steps"]),
        arrays["handicaps"],
        codebook,
        arrays["order"].astype(int),
        arrays["head_weights"],
        **{name: header[key] for key, name in _ENCODER_FIELDS.items()},
        stopping=StoppingRule(*header.get("stopping", ())),  # none before format 3
    )
    blocks, runs = arrays["blocks"], consecutive_runs(arrays["sizes"].astype(int))
    segment = Segment(blocks, arrays["tails"], runs, np.full(len(blocks), 0xFFFF, np.uint16))
    # The kernels check no bounds, so every shape is checked here.
    shapes = [segment_shapes(runs[-1, STOP], encoder, n_bytes) for n_bytes in (1, 2, 3, 4)]
    if not (
        (blocks.shape, segment.tails.shape) in shapes
        and blocks.shape[1] % 4 == 0
        and len(runs) == encoder.n_lists
        and arrays["lines"].shape == (encoder.n_lists + len(depths), encoder.width)
        and len(arrays["steps"]) == len(arrays["lines"])
        and len(encoder.bit_order) == depths.sum()
    ):
        raise ValueError("its arrays do not fit together")
    return coded_rows(encoder, segment, n_rows)
