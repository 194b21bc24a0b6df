"""The files that a command's flags name."""

import sys
from pathlib import Path
from typing import Any

from niceness.data.errors import printable
from niceness.data.files import Source, names_a_file


class Inputs:
    """The vectors of one `DATA`, and the columns that go with them."""

    def __init__(self, data: str) -> None:
        self.source = Source(data)
        self.paths: list[Path] = [self.source.path]
        self._reserved: list[str | None] = []

    def column(self, text: str | None) -> Any:
        """A name in the same file, or another `DATA`. Read columns before the vectors."""
        if text is None:
            return None
        source: Source = self.source
        name: str | None = text
        if source.contents.find(text) is None and names_a_file(text):
            source = Source(text)
            name = source.name
            self.paths.append(source.path)
        if source.path.samefile(self.source.path):
            self._reserved.append(name)
        return source.column(name)

    def vectors(self) -> Any:
        return self._vectors_of(self.source)

    def beside(self, data: str) -> tuple[str, Any]:
        """The title and vectors of another `DATA` with the same rows."""
        source = Source(data)
        self.paths.append(source.path)
        return source.title, self._vectors_of(source)

    def _vectors_of(self, source: Source) -> Any:
        vectors = source.vectors(self._reserved)
        for remark in source.contents.remarks:
            print(printable(remark), file=sys.stderr)
        return vectors
