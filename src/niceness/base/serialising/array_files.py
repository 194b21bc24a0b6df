"""A file of arrays that can be mapped: a prefix, a JSON header, the arrays, and a checksum of all.

`docs/formats.md` specifies it, under the index.
"""

import hashlib
import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from niceness.base.output import PathLike
from niceness.base.strict_json import dumps
from niceness.base.versions import check_format

PREFIX = struct.Struct("<8sII")  # the magic, the format and the header's length
ALIGNMENT, DIGEST_BYTES = 64, 32

Arrays = dict[str, np.ndarray]


def header_bytes(
    magic: bytes, version: int, header: dict[str, Any], arrays: Arrays, n_spaces: int = 0
) -> bytes:
    """Return all that comes before the arrays, with spaces after the header's text."""
    listed = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    text = dumps(header | {"arrays": listed}).encode() + b" " * n_spaces
    return PREFIX.pack(magic, version, len(text)) + text


def aligned_parts(header: bytes, arrays: Arrays) -> list[memoryview]:
    """Return the file's bytes, less its checksum."""
    parts = [memoryview(header), *(array.reshape(-1).view("u1").data for array in arrays.values())]
    return [piece for part in parts for piece in (part, memoryview(bytes(-len(part) % ALIGNMENT)))]


def length_of_file(header: bytes, arrays: Arrays) -> int:
    sizes = (len(header), *(array.nbytes for array in arrays.values()))
    return sum(size + -size % ALIGNMENT for size in sizes) + DIGEST_BYTES


def with_checksum(parts: Iterable[memoryview]) -> Iterator[memoryview | bytes]:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
        yield part
    yield digest.digest()


def parse_arrays(
    data: np.ndarray, newest: int, path: PathLike
) -> tuple[int, dict[str, Any], Arrays]:
    """Verify the checksum, and return the format's version, the header and views of the arrays."""
    _, version, length = PREFIX.unpack(data[: PREFIX.size].tobytes())
    check_format(version, newest, path)
    if hashlib.sha256(data[:-DIGEST_BYTES].data).digest() != data[-DIGEST_BYTES:].tobytes():
        raise ValueError("it does not match its checksum, so it was cut short or altered")
    end = PREFIX.size + length
    header, arrays = json.loads(data[PREFIX.size : end].tobytes()), {}
    for name, dtype, shape in header["arrays"]:
        start = end + -end % ALIGNMENT
        end = start + int(np.prod(shape)) * np.dtype(dtype).itemsize
        arrays[name] = data[start:end].view(dtype).reshape(shape)
    return version, header, arrays
