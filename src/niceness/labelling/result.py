"""`PropagatedLabels`, the result of `propagate_labels`."""

from dataclasses import dataclass

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.display import Displayed
from niceness.base.errors import InputError, join_names
from niceness.base.output import PathLike, write_text
from niceness.base.serialising.documents import document_json
from niceness.base.types import ColumnLike
from niceness.base.values import Frozen
from niceness.base.wording import counted, percent
from niceness.data.column import check_column
from niceness.data.ids import IdMap, as_collection
from niceness.data.labels import label_as_text
from niceness.data.names import has_default_index, row_names
from niceness.data.protocols import AnnData, DataFrame
from niceness.outputs import frames
from niceness.outputs.entries import Entry, read_entry, write_entry
from niceness.outputs.finding import Finding
from niceness.outputs.label_certificate import LabelCertificate, rows_needed, sample_order


@dataclass(frozen=True, eq=False, repr=False)
class PropagatedLabels(Frozen, Displayed):
    """A label for every row: the given one, or else a predicted one. `docs/label.md` is the guide.

    `rows` is a dict of columns: `assigned_label`, `confidence` and `propagated`, as in the three
    properties.
    """

    source: str | None
    n_rows: int
    metric: str
    k: int
    confidence_level: float
    rows: dict[str, np.ndarray]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    _seed: int
    _index: np.ndarray | None = None  # the input's row names
    _index_names: tuple[object, ...] = (None,)

    @property
    def labels(self) -> np.ndarray:
        return self.rows["assigned_label"]

    @property
    def confidence(self) -> np.ndarray:
        """The estimated probability that each label is right, or 1 if it was given."""
        return self.rows["confidence"]

    @property
    def propagated(self) -> np.ndarray:
        """Whether each label was predicted, and not given."""
        return self.rows["propagated"]

    @property
    def verdict(self) -> str:
        """How many labels were propagated, and what the models expect of them."""
        if not (count := int(self.propagated.sum())):
            return "Every row has a label already, so none was propagated."
        return (
            f"{counted(count, 'row')} got a propagated label, from "
            f"{counted(self.n_rows - count, 'given label')}. The models expect "
            f"{percent(self._expected_accuracy)} of them to be right. That is an estimate with no "
            "guarantee: only a person's check of a random sample can bound it."
        )

    def sample(self, n: int = 300) -> np.ndarray:
        """Return the numbers of `n` random rows with propagated labels, or of all of them.

        The same result always gives the same rows in the same order.
        """
        return sample_order(np.flatnonzero(self.propagated), self._seed)[: whole_number(n, "n")]

    def certify(self, true_labels: ColumnLike) -> LabelCertificate:
        """Bound the accuracy of the propagated labels, from the true ones of `sample`'s rows.

        Give a label for every row of the sample, in its order. A pandas Series may be in any order
        if its index holds just those rows' names, or their numbers if they have none.
        """
        given, n_propagated = as_collection(true_labels), int(self.propagated.sum())
        if not 0 < len(given) <= n_propagated:
            raise InputError(
                f"true_labels has {len(given):,} values, and {n_propagated:,} labels were "
                "propagated; pass the labels of the rows from sample, in that order"
            )
        checked, rows = (
            check_column(given, len(given), "true_labels", "the sample"),
            self.sample(len(given)),
        )
        if not has_default_index(true_labels):
            names = rows if self._index is None else self._index[rows]
            places = IdMap(np.asarray(row_names(true_labels))).rows(names)
            if np.array_equal(np.sort(places), np.arange(len(rows))):
                checked = checked[places]
        truth = [*map(label_as_text, checked.tolist())]
        assigned = map(label_as_text, self.labels[rows].tolist())
        n_right = sum(ours == theirs for ours, theirs in zip(assigned, truth, strict=True))
        known = set(map(label_as_text, self.labels[~self.propagated].tolist()))
        if len(unknown := sorted(set(truth) - known)) == len(set(truth)) and len(truth) > 10:
            raise InputError(
                f"true_labels has none of the classes ({join_names(sorted(known), 5)}), but "
                f"{join_names(unknown, 5)}; spell them as in labels"
            )
        note = f"No given label is {join_names(map(repr, unknown), 5)}, so those count as wrong."
        level = self.confidence_level
        return LabelCertificate(
            n_propagated, len(truth), n_right, level, (note,) if unknown else ()
        )

    def rows_needed(self, accuracy: float) -> int | None:
        """Return how many rows `sample` needs to certify `accuracy`, if `confidence` is right.

        Such a sample succeeds four times in five. It is None if the models expect a lower accuracy.
        """
        count = int(self.propagated.sum())
        return rows_needed(accuracy, self._expected_accuracy, count, self.confidence_level)

    def to_frame(self) -> DataFrame:
        """Return `rows` as a pandas DataFrame, with the input's index if it had one."""
        return frames.row_frame(self.rows, self._index, self._index_names)

    def annotate(self, adata: AnnData, key: str = "labels") -> None:
        """Write the columns to `adata.obs[f"{key}_..."]`, and more to `uns["niceness"][key]`."""
        frames.annotate(adata, key, self, self._index, ("assigned_label",))

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, propagated_json(self, with_rows=True))

    @property
    def _expected_accuracy(self) -> float:
        return float(self.confidence[self.propagated].mean()) if self.propagated.any() else 1.0


def propagated_json(result: PropagatedLabels, with_rows: bool) -> str:
    return document_json("propagated_labels", {"labels": write_entry(result, with_rows)})


def read_propagated(document: Entry) -> PropagatedLabels:
    return read_entry(document["labels"], PropagatedLabels)
