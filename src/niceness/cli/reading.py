"""The files that a command's flags name."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from niceness.data.errors import InputError, listing, printable
from niceness.data.files import Source, names_a_file
from niceness.data.labels import check_column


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

    def queries(self, text: str | None, labels: str | None, default: str | None) -> tuple[Any, Any]:
        """A mask or other vectors, and the latter's labels. Read them before the vectors."""
        if text is None:
            return None, self.column(labels)
        if not names_a_file(text):
            name, equals, wanted = text.partition("=")
            if equals:
                return _rows_where(self.column(name), name, wanted.removeprefix("=")), self.column(
                    labels
                )
            if self.source.contents.find(text):
                text = f"{self.source.path}:{text}"
        other = Inputs(text)
        # A second table's labels usually have the same name.
        if labels is None and default and not other.source.path.samefile(self.source.path):
            labels = other.source.contents.find(default)
        values = other.column(labels)
        self.paths += other.paths
        return other.vectors(), values

    def _vectors_of(self, source: Source) -> Any:
        vectors = source.vectors(self._reserved)
        for remark in source.contents.remarks:
            print(printable(remark), file=sys.stderr)
        return vectors


def _rows_where(column: Any, name: str, wanted: str) -> np.ndarray:
    """Letter case, spaces and a number's spelling make no difference."""
    values = check_column(column, len(column), name, name)
    distinct, places = np.unique(values, return_inverse=True)
    spelled = [str(value).strip().lower().removesuffix(".0") for value in distinct.tolist()]
    mask = (np.array(spelled) == wanted.strip().lower().removesuffix(".0"))[places]
    if not mask.any():
        raise InputError(f"no row has {name}={wanted}; choose from {listing(distinct.tolist())}")
    return mask
