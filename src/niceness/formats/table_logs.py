"""Which Parquet files of a versioned table are live. Its folder also holds superseded ones."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow.parquet as pq

from niceness.base.errors import InputError


def live_parts(parts: list[Path]) -> list[Path]:
    """The table's root may lie above the folder that was named, or below it."""
    real = {part: part.parent.resolve() / part.name for part in parts}
    dead: set[Path] = set()
    for root in filter(_is_table, {folder for path in real.values() for folder in path.parents}):
        inside = {path for path in real.values() if path.is_relative_to(root)}
        if (root / "_delta_log").is_dir():
            dead |= inside - _delta_parts(root)
        elif not _holds_only_live_parts(root, inside):
            raise _unreadable(root, "has superseded or deleted rows among its files")
    return [part for part in parts if real[part] not in dead]


def _is_table(root: Path) -> bool:
    markers = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
    return any(next(root.glob(marker), None) for marker in markers)


def _delta_parts(root: Path) -> set[Path]:
    live: set[Path] = set()
    for action in _delta_actions(root / "_delta_log"):
        if added := action.get("add"):
            live.add(root / unquote(added["path"]))
            if added.get("deletionVector"):
                raise _unreadable(root, "marks deleted rows within its files")
        elif removed := action.get("remove"):
            live.discard(root / unquote(removed["path"]))
        elif action.get("sidecar"):
            raise _unreadable(root, "keeps its list of files in sidecars")
    if lost := [path for path in live if not path.is_file()]:
        raise _unreadable(root, f"lacks its part {lost[0].name}")
    return live


def _delta_actions(log: Path) -> Iterator[dict[str, Any]]:
    """Those of the last checkpoint, then of each later commit."""
    checkpoints = sorted(log.glob("*.checkpoint*.parquet"))
    version = int(checkpoints[-1].name[:20]) if checkpoints else -1
    for path in (path for path in checkpoints if int(path.name[:20]) == version):
        kinds = {"add", "sidecar"} & set(pq.read_schema(path).names)
        yield from pq.read_table(path, columns=sorted(kinds)).to_pylist()
    for path in sorted(log.glob("[0-9]" * 20 + ".json")):
        if int(path.stem) > version + 1:
            raise _unreadable(log.parent, f"lacks commit {version + 1} of its log")
        if int(path.stem) == version + 1:
            version += 1
            yield from map(json.loads, path.read_bytes().splitlines())


def _holds_only_live_parts(root: Path, parts: set[Path]) -> bool:
    """An Iceberg table's summary counts its live files; listing them would take its library."""
    versions = [json.loads(path.read_bytes()) for path in root.glob("metadata/*.metadata.json")]
    if not versions:
        return False
    newest = max(versions, key=lambda version: version["last-updated-ms"])
    current = {s["snapshot-id"]: s["summary"] for s in newest.get("snapshots", ())}
    summary = current.get(newest.get("current-snapshot-id"), {})
    n_files = sum(1 for _ in (root / "data").rglob("*.parquet")) or len(parts)
    return int(summary.get("total-data-files", 0)) == n_files


def _unreadable(root: Path, why: str) -> InputError:
    return InputError(
        f"{root} is a versioned table that {why}; export its current rows to one Parquet file"
    )
