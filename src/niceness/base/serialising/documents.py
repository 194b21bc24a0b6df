"""Entries as JSON documents. `docs/formats.md` describes them."""

from niceness.base.output import PathLike, write_text
from niceness.base.serialising.checksums import dumps_with_checksum
from niceness.base.serialising.kinds import class_of, kind_of
from niceness.base.serialising.schema import Entry, deserialise, serialise

# Adding a key needs no new format, since readers ignore it, and give a missing one its default.
FORMAT = 1


def document_json(kind: str, contents: Entry) -> str:
    return dumps_with_checksum({"format": FORMAT, "kind": kind, **contents})


class Saved:
    """A base for a result whose document is just its entry, under the name of its kind."""

    def save(self, path: PathLike) -> None:
        """Write it as JSON, for `niceness.load`."""
        write_text(path, saved_json(self))


def saved_json(result: Saved) -> str:
    kind = kind_of(type(result))
    assert kind is not None
    return document_json(kind, {kind: serialise(result)})


def read_saved(document: Entry) -> object:
    kind = document["kind"]
    return deserialise(document[kind], class_of(kind))
