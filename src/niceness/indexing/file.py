"""An index as one file: a header, arrays that can be mapped, and a checksum of both."""

import hashlib
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.output import PathLike, replacing
from niceness.base.strict_json import attributes, dumps, entries
from niceness.base.versions import check_format
from niceness.indexing import names
from niceness.indexing.bit_book import PLANES, BitBook
from niceness.indexing.coder import FACTOR_BYTES, Coder, Rounded
from niceness.indexing.collection import Collection
from niceness.indexing.partition import Frame
from niceness.indexing.shelf import Shelf, runs_of
from niceness.indexing.vector_ops import BLOCK

FORMAT = 1
MAGIC = b"\x89NICEIDX"
OPENING = struct.Struct("<8sII")  # the magic, the format and the header's length
ALIGNMENT, DIGEST_BYTES = 64, 32
_CODER_KEYS = ("doubt", "usual_square", "usual_error")


def model_bytes(n_lists: int, n_axes: int, width: int, line_bytes: int, code_bytes: int) -> int:
    """At most, for the arrays that do not grow with the rows, and their padding."""
    lines, axes = (n_lists + n_axes) * (line_bytes + 4), n_axes * (1 + 4 + 4)
    bits = 8 * code_bytes * (4 + 4) + 32 * max(4, min(code_bytes, 256))
    return 8 * width + lines + 8 * n_lists + axes + bits + BLOCK * (code_bytes + 8) + 16 * ALIGNMENT


def parts_of(collection: Collection, header: dict[str, Any]) -> Iterator[Any]:
    """The file's bytes, less its checksum. The collection must be packed."""
    coder, shelf = collection.coder, collection.view.shelves[0]
    arrays = {
        "mean": coder.frame.mean,
        "lines": coder.lines.integers,
        "steps": coder.lines.steps,
        "handicaps": coder.handicaps,
        "depths": coder.bits.depths.astype("u1"),
        "weights": coder.bits.weights[coder.bits.has_plane],
        "stakes": coder.bits.stakes,
        "order": coder.order.astype("u4"),
        "head_weights": coder.head_weights,
        "sizes": shelf.runs[:, 2].astype("u4"),
        "blocks": shelf.blocks,
        "tails": shelf.tails,
        **names.stored(collection.view.table, collection.are_text),
    }
    listed = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    own = attributes(coder.frame, ("metric", "unit")) | attributes(coder, _CODER_KEYS)
    text = dumps({"kind": "index", **own, **header, "arrays": listed}).encode()
    for part in (OPENING.pack(MAGIC, FORMAT, len(text)) + text, *arrays.values()):
        flat = np.frombuffer(part, "u1") if isinstance(part, bytes) else part.reshape(-1).view("u1")
        yield flat
        yield bytes(-len(flat) % ALIGNMENT)


def size_of(parts: list[Any]) -> int:
    return sum(map(len, parts)) + DIGEST_BYTES


def sealed(parts: list[Any]) -> Iterator[Any]:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
        yield part
    yield digest.digest()


def write_parts(parts: list[Any], path: PathLike) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(sealed(parts))


def is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_parts(data: np.ndarray, path: PathLike) -> tuple[Collection, dict[str, Any]]:
    """The arrays stay views of `data`."""
    _, found, length = OPENING.unpack(data[: OPENING.size].tobytes())
    check_format(found, FORMAT, path)
    if hashlib.sha256(data[:-DIGEST_BYTES].data).digest() != data[-DIGEST_BYTES:].tobytes():
        raise ValueError("it does not match its checksum, so it was cut short or altered")
    header, arrays = json.loads(data[OPENING.size :][:length].tobytes()), {}
    end = OPENING.size + length
    for name, kind, shape in header["arrays"]:
        start = end + -end % ALIGNMENT
        end = start + int(np.prod(shape)) * np.dtype(kind).itemsize
        arrays[name] = data[start:end].view(kind).reshape(shape)
    depths = arrays["depths"].astype(int)
    bits = BitBook(depths, np.zeros((len(depths), PLANES), np.float32), arrays["stakes"])
    bits.weights[bits.has_plane] = arrays["weights"]
    coder = Coder(
        Frame(header["metric"], arrays["mean"].copy(), header["unit"]),
        Rounded(arrays["lines"], arrays["steps"]),
        arrays["handicaps"],
        bits,
        arrays["order"].astype(int),
        arrays["head_weights"],
        **entries(header, _CODER_KEYS),
    )
    blocks, runs = arrays["blocks"], runs_of(arrays["sizes"].astype(int))
    shelf = Shelf(blocks, arrays["tails"], runs, np.full(len(blocks), 0xFFFF, np.uint16))
    _check_shapes(coder, shelf)
    return Collection(coder, shelf, names.from_stored(arrays), "id_text" in arrays), header


def _check_shapes(coder: Coder, shelf: Shelf) -> None:
    """The kernels check no bounds."""
    n_rows, front, n_axes = (
        shelf.runs[-1, 1],
        coder.head_bytes + FACTOR_BYTES,
        len(coder.bits.depths),
    )
    if not (
        shelf.blocks.shape == (-(-n_rows // BLOCK), front, BLOCK)
        and front % 4 == 0
        and (len(shelf.runs), len(shelf.tails)) == (coder.n_lists, n_rows)
        and 1 <= shelf.tails.shape[1] + front - coder.record_bytes <= 4
        and coder.lines.integers.shape == (coder.n_lists + n_axes, coder.width)
        and len(coder.lines.steps) == coder.n_lists + n_axes
        and len(coder.order) == coder.bits.depths.sum()
    ):
        raise ValueError("its arrays do not fit together")
