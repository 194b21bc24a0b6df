"""The ids that users give their rows: integers or text."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from niceness.base.errors import InputError
from niceness.data.column import check_column
from niceness.data.id_lookup import IdLookup, whole_id

NO_ID = -1


def check_ids(given: Any, n_rows: int, are_text: bool | None = None) -> np.ndarray:
    """Distinct ids, as int64 or as objects. `are_text` is that of the ids they will join."""
    ids = check_column(listed(given), n_rows, "ids", "vectors")
    if are_text or (are_text is None and ids.dtype.kind == "U"):
        ids = np.array([as_text(name) for name in ids.tolist()])
    elif ids.dtype.kind != "i":
        wholes = [whole_id(name, -(2**63), 2**64 - 1) for name in ids.tolist()]
        if None in wholes or ids.dtype == bool:
            wrong = ids[wholes.index(None) if None in wholes else 0].item()
            kinds = (
                "whole numbers, like the index's others" if are_text is False else "whole or text"
            )
            raise InputError(f"ids must be {kinds}, not {wrong!r}")
        ids = np.array(
            wholes, np.int64 if max(map(abs, filter(None, wholes)), default=0) < 2**63 else object
        )
    if ids.dtype.kind != "U" and (ids == NO_ID).any():
        raise InputError(f"the id {NO_ID} marks a short answer; give that row another")
    if ids.dtype == object and ids.min() < 0:
        raise InputError("ids must fit in 64 bits, with or without a sign; pass them as text")
    IdLookup(ids.astype(np.uint64) if ids.dtype == object else ids)
    return ids.astype(np.int64 if ids.dtype.kind == "i" else object)


def check_beside(ids: np.ndarray, table: np.ndarray | None) -> None:
    """Whole ids must fit one type with those that an index has."""
    if table is not None and object in (ids.dtype, table.dtype):
        low, high = min(ids.min(), table.min(initial=0)), max(ids.max(), table.max(initial=0))
        if low < 0 and high >= 2**63:
            raise InputError("ids cannot be both negative and beyond 63 bits; build with text ids")


def listed(given: Any) -> Any:
    """One id may stand alone."""
    if (
        isinstance(given, str | bytes)
        or not isinstance(given, Iterable)
        or getattr(given, "ndim", 1) == 0
    ):
        return np.ravel(given) if isinstance(given, np.ndarray) else [given]
    return given if hasattr(given, "shape") or hasattr(given, "to_pylist") else list(given)


def as_text(name: Any) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def with_gaps(table: np.ndarray | None, serials: np.ndarray) -> np.ndarray:
    """The ids of these rows. Where there is none, integers have -1 and objects None."""
    if table is None:
        return serials
    is_objects = table.dtype == object
    if not len(table):
        return np.full(serials.shape, None if is_objects else NO_ID)
    ids = table[serials] if is_objects else table[serials].astype(np.int64)
    ids[serials < 0] = None if is_objects else NO_ID
    return ids


def stored(table: np.ndarray | None, are_text: bool) -> dict[str, np.ndarray]:
    """In as few bytes as hold them."""
    if table is None:
        return {}
    if not are_text:
        return {"ids": _narrowest(table)}
    texts = [name.encode(errors="surrogatepass") for name in table]
    return {
        "id_lengths": _narrowest(np.array([len(text) for text in texts], int)),
        "id_text": np.frombuffer(b"".join(texts), np.uint8),
    }


def from_stored(arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    if "id_text" in arrays:
        text, ends = arrays["id_text"].tobytes(), arrays["id_lengths"].cumsum().tolist()
        spans = zip([0, *ends], ends, strict=False)
        return np.array([text[a:b].decode(errors="surrogatepass") for a, b in spans], object)
    ids = arrays.get("ids")
    return ids.astype(object) if ids is not None and ids.dtype == np.uint64 else ids


def _narrowest(values: np.ndarray) -> np.ndarray:
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    kinds = ("u1", "<u2", "<u4", "<i4", "<i8", "<u8")
    return values.astype(
        next(k for k in kinds if np.iinfo(k).min <= low <= high <= np.iinfo(k).max)
    )
