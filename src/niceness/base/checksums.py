"""A JSON document's checksum. It lists the keys that it covers, so that others may be added."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from niceness.base.strict_json import dumps


def with_checksum(document: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(dumps(document))
    keys = sorted(set(_keys_in(plain)))
    return plain | {"checksum": {"keys": keys, "sha256": _digest(plain, set(keys))}}


def verify_checksum(document: dict[str, Any]) -> None:
    """The first documents of format 1 have none."""
    stated = document.get("checksum")
    if stated and stated["sha256"] != _digest(document, set(stated["keys"])):
        raise ValueError("it does not match its checksum")


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from _keys_in(item)


def _digest(document: dict[str, Any], keys: set[str]) -> str:
    def covered(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: covered(value[key]) for key in sorted(keys & set(value))}
        return [covered(item) for item in value] if isinstance(value, list) else value

    return hashlib.sha256(dumps(covered(document)).encode()).hexdigest()
