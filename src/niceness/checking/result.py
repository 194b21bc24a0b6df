"""`Check` and `CheckComparison`, the results of `check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from niceness.base.display import Reported
from niceness.base.output import PathLike, write_text
from niceness.base.serialising.schema import deserialise, serialise
from niceness.base.values import Estimate, Scores
from niceness.checking.by_name import ChecksByName
from niceness.checking.fields import CheckFields, is_quantity
from niceness.checking.ranking import paired_gaps, ranking_error, ranking_verdict
from niceness.checking.saved import checks_json
from niceness.checking.verdict import check_verdict
from niceness.data.protocols import AnnData, DataFrame
from niceness.outputs import frames
from niceness.outputs.entries import Entry, read_entry


@dataclass(frozen=True, eq=False, repr=False)
class Check(CheckFields, Reported):
    """The result of `niceness.check`. `docs/check.md` defines its scores and columns.

    `findings` are in the order to fix them. `rows`, `by_label`, `by_part` and `by_threshold` are
    dicts of columns. `twin_threshold` is the distance, or under cosine the similarity, that makes
    near duplicates; unless you gave one, it is the median of the rows' own thresholds.
    `undefined` gives the reason for a score that `scores` lacks although its inputs were given.
    `graph` describes the neighbour graph as in an `Audit`, or is None if all pairs were compared.
    """

    @property
    def verdict(self) -> str:
        """Whether the labels can be learnt, and whether a test score can be believed."""
        return check_verdict(self)

    def to_frame(self) -> DataFrame:
        """Return `rows` as a pandas DataFrame, with the input's index if it had one."""
        return frames.row_frame(self.rows, self._index, self._index_names)

    def annotate(self, adata: AnnData, key: str | None = None) -> None:
        """Write row values to `adata.obs[f"{key}_..."]`, and the rest to `uns["niceness"][key]`.

        `key` defaults to `name`, which is "vectors" unless embeddings were named. Cells are matched
        by name if the input had names.
        """
        key = self.name if key is None else key
        class_columns = () if is_quantity(self) else ("suggested_label",)
        scores = serialise(self.scores, Scores)
        frames.annotate(adata, key, self, self._index, class_columns, scores=scores)

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, checks_json(self, with_rows=True))


class CheckComparison(ChecksByName[Check]):
    """The checks of several embeddings of the same rows, by name, least `nn_error` first."""

    # Both are worked out from the rows, so one that is loaded without rows keeps them as saved.
    _saved_gaps: dict[str, Estimate] | None = None
    _saved_verdict: str | None = None

    def __init__(self, checks: Sequence[Check]) -> None:
        super().__init__(sorted(checks, key=ranking_error))

    @property
    def gaps(self) -> dict[str, Estimate]:
        """Each one's `nn_error` less the first's, with paired intervals that hold together.

        They are for the population behind the rows, and approximate, as rows that are each other's
        neighbours are not quite independent.
        """
        if self._saved_gaps:
            return {name: self._saved_gaps[name] for name in self}
        return paired_gaps(list(self.values()))

    @property
    def verdict(self) -> str:
        """Which embedding suits the labels."""
        return self._saved_verdict or ranking_verdict(list(self.values()))

    def _to_entry(self) -> Entry:
        return super()._to_entry() | {"gaps": self._saved_gaps, "verdict": self._saved_verdict}

    @classmethod
    def _from_entry(cls, entry: Entry) -> Self:
        result = cls(entry["checks"])
        if not all(check.rows for check in result.values()):
            result._saved_gaps, result._saved_verdict = entry["gaps"], entry["verdict"]
        return result


def read_checks(document: Entry) -> Check | CheckComparison:
    checks = [read_entry(entry, Check) for entry in document["checks"]]
    if document["kind"] == "check":
        return checks[0]
    gaps = deserialise(document["gaps"], Scores)
    return CheckComparison._from_entry(document | {"checks": checks, "gaps": gaps})
