"""`BatchCheck` and `BatchComparison`, the results of `check` with `batch`."""

from collections.abc import Sequence
from dataclasses import dataclass

from niceness.base.display import Reported
from niceness.base.output import PathLike, write_text
from niceness.base.serialising.schema import serialise
from niceness.base.values import Scores
from niceness.checking.batches.fields import BatchFields
from niceness.checking.batches.ranking import rank, ranking_verdict
from niceness.checking.batches.verdict import batch_verdict
from niceness.checking.by_name import ChecksByName
from niceness.checking.saved import checks_json
from niceness.data.protocols import AnnData, DataFrame
from niceness.outputs import frames
from niceness.outputs.entries import Entry, read_entry


@dataclass(frozen=True, eq=False, repr=False)
class BatchCheck(BatchFields, Reported):
    """The result of `niceness.check` with `batch`. `docs/batches.md` defines its scores.

    `findings` name the labels that are merged, and the batches that did not mix. `rows`,
    `by_label` and `by_batch` are dicts of columns; the last has an entry for each batch of each
    label. `batches` has their names, and `undefined` and `graph` are as in a `Check`.
    """

    @property
    def verdict(self) -> str:
        """Whether the batches are mixed within each label, and whether the labels stay apart."""
        return batch_verdict(self)

    def to_frame(self) -> DataFrame:
        """Return `rows` as a pandas DataFrame, with the input's index if it had one."""
        return frames.row_frame(self.rows, self._index, self._index_names)

    def annotate(self, adata: AnnData, key: str | None = None) -> None:
        """Write row values to `adata.obs[f"{key}_..."]`, and the rest to `uns["niceness"][key]`.

        `key` is as in `Check.annotate`.
        """
        key = self.name if key is None else key
        frames.annotate(adata, key, self, self._index, (), scores=serialise(self.scores, Scores))

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, checks_json(self, with_rows=True))


class BatchComparison(ChecksByName[BatchCheck]):
    """The `BatchCheck` of several embeddings of the same rows, by name, best integration first."""

    def __init__(self, checks: Sequence[BatchCheck]) -> None:
        by_name = {check.name: check for check in checks}
        self._ranks = {place.name: place.rank for place in rank(checks)}
        super().__init__([by_name[name] for name in self._ranks])

    @property
    def ranks(self) -> dict[str, int]:
        """Each one's place, from 1. Those that the data cannot tell apart share one."""
        return dict(self._ranks)

    @property
    def verdict(self) -> str:
        """Which embedding integrates the batches best."""
        return ranking_verdict(list(self.values()))


def read_batch_checks(document: Entry) -> BatchCheck | BatchComparison:
    checks = [read_entry(entry, BatchCheck) for entry in document["checks"]]
    return checks[0] if document["kind"] == "batch_check" else BatchComparison(checks)
