"""The file that `niceness clean` writes. Labels and a split from other files become its columns."""

import itertools

import numpy as np

from niceness.base.errors import InputError
from niceness.checking.cleaning.cleaned import Cleaned
from niceness.cli.flags import Arguments
from niceness.cli.reading import Inputs
from niceness.data.column import nullable_column
from niceness.formats.contents import OneArray
from niceness.formats.rewriting.arrays import VECTORS
from niceness.formats.rewriting.copy import check_copy, usual_ending
from niceness.formats.rewriting.edits import Edits
from niceness.inputs.raw import RawInputs

NEW_NAMES = {"labels": "label", "split": "split"}


class CleanCopy:
    """`own` and `added` map the flags `labels` and `split` to the names of their columns."""

    def __init__(self, inputs: Inputs, labels: str | None, split: str | None) -> None:
        self.inputs, self.source = inputs, inputs.source
        given = {"labels": labels, "split": split}
        names = {flag: inputs.own_column(text) for flag, text in given.items() if text}
        self.own = {flag: name for flag, name in names.items() if name}
        self.added = {flag: self._unused(NEW_NAMES[flag]) for flag in names if not names[flag]}

    def check(self, output: str) -> None:
        """Refuse an output that cannot hold the copy."""
        check_copy(self.source, output)
        try:
            check_copy(self.source, output, adds_columns=bool(self.added))
        except InputError as error:
            moved = " and ".join(f"--{flag}" for flag in self.added)
            reason = f"the other file's rows would no longer match, so {moved} must go into OUT"
            raise InputError(f"{reason}, but {error}") from None

    def usual_ending(self) -> str | None:
        """Return an ending for the copy's name, or None if there can be no copy."""
        try:
            return usual_ending(self.source, bool(self.added))
        except InputError:
            return None

    def edits(self, cleaned: Cleaned, raw: RawInputs) -> Edits:
        columns, cells, review = {}, {}, cleaned.review
        if name := self.own.get("labels"):
            cells[name] = review.new_labels
        elif labels := review.labels:
            values = np.array([*labels.names.tolist(), None], object)[labels.codes]
            columns[self.added["labels"]] = (
                values if labels.n_missing else labels.names[labels.codes]
            )
        if name := self.added.get("split"):
            columns[name] = nullable_column(raw.columns["split"], len(cleaned.keep), name, "DATA")
        return Edits(cleaned.keep, columns, cells)

    def flags(self, output: str) -> Arguments:
        """Return the values of `DATA`, `--labels`, `--split` and `--id` that read the copy."""
        is_archived = isinstance(self.source.contents, OneArray) and self.added
        name = VECTORS if is_archived else self.source.name
        ids = self.inputs.id_text and self.inputs.own_column(self.inputs.id_text)
        data = f"{output}:{name}" if name else output
        return {"data": data, "id_column": ids, **self.own, **self.added}

    def _unused(self, name: str) -> str:
        names = itertools.chain([name], (f"{name}_{count}" for count in itertools.count(2)))
        return next(free for free in names if not self.source.contents.find(free))
