"""An index's metadata, and the state that pairs it with the rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from niceness.base.wording import counted
from niceness.certifying.candidate import Candidate
from niceness.certifying.certificate import Certificate
from niceness.certifying.workload import ANY_QUERY
from niceness.indexing.fastscan.scanner import ScanBudget
from niceness.indexing.storage.error_budget import UNCALIBRATED, ErrorBudget
from niceness.indexing.storage.rows import RowStorage
from niceness.indexing.training.code_size import SizeEstimate

# Once this share of the rows has come or gone, searches are adaptive until the next `tune`.
ADAPTIVE_AFTER = 0.02


@dataclass(frozen=True)
class IndexMetadata:
    """All that an index holds beside its rows. Most fields' names are keys of the file's header."""

    certificate: Certificate
    effort: int
    certified_effort: int
    recall: float  # the target, or 0 if the only targets are `loss_limits`
    built_recall: float  # the recall that the code was sized for
    max_bytes: float | None
    tuned_rows: int  # the number of coded rows when the effort was last chosen
    columns: tuple[str, ...] | None
    loss_limits: dict[str, float]  # the targets other than recall
    frontier: tuple[Candidate, ...] = ()
    forecasts: tuple[SizeEstimate, ...] = ()
    error_budget: ErrorBudget = UNCALIBRATED
    labels: int | None = None  # not classes: a checksum of the index of the frame it was built from
    next_id: int | None = None  # None unless its ids are row numbers
    n_added: int = 0  # since it was certified
    n_removed: int = 0
    n_changes: int = 0  # rows added or removed since the effort was last chosen
    has_grown: bool = False  # ever
    has_shrunk: bool = False  # ever, or its ids have gaps or were added out of order

    @property
    def targets(self) -> dict[str, float]:
        """The limit on each score, as `Certificate.verdict` takes them."""
        return ({"recall": self.recall} if self.recall else {}) | self.loss_limits

    def changes(self) -> list[str]:
        """Return phrases for what has happened that the certificate does not cover."""
        if self.certificate.covers == ANY_QUERY:  # an exact search stays exact whatever changes
            return []
        happened = {
            f"{counted(self.n_added, 'row')} added": self.n_added,
            f"{counted(self.n_removed, 'row')} removed": self.n_removed,
            f"its effort set to {self.effort}": self.effort != self.certified_effort,
        }
        return [text for text, has_happened in happened.items() if has_happened]

    def with_certificate(self, certificate: Certificate, effort: int) -> "IndexMetadata":
        reset = replace(self, effort=effort, certified_effort=effort, n_added=0, n_removed=0)
        return replace(reset, certificate=certificate)

    def with_targets(self, targets: dict[str, float]) -> "IndexMetadata":
        losses = {name: limit for name, limit in targets.items() if name != "recall"}
        return replace(self, recall=targets.get("recall", 0.0), loss_limits=losses)


class IndexState(NamedTuple):
    """All that an index is. A change replaces it in one assignment."""

    storage: RowStorage
    metadata: IndexMetadata

    @property
    def certificate(self) -> Certificate:
        """The last certificate, with a first note on any change since, and then no `targets`."""
        certificate = self.metadata.certificate
        if certificate.covers == ANY_QUERY:
            return replace(certificate, database_rows=self.storage.n_rows)
        if not (changes := self.metadata.changes()):
            return certificate
        note = (
            f"The index has changed, with {' and '.join(changes)}. This certificate speaks of the "
            "rows it was built on or last certified on, at the effort it had then; index.certify "
            "or index.tune renews it."
        )
        return replace(certificate, notes=(note, *certificate.notes), targets=None)

    @property
    def is_certified(self) -> bool:
        certificate, targets = self.metadata.certificate, self.metadata.targets
        is_current = not self.metadata.changes() and set(targets) <= set(certificate)
        return is_current and certificate.verdict(**targets) == "met"

    @property
    def serials(self) -> np.ndarray:
        """The serials of the live rows, in the order of `Index.ids`."""
        if self.metadata.next_id is None or self.storage.ids.values is None:
            return self.storage.serials
        return self.storage.serials[self.storage.live_ids.argsort(kind="stable")]


def scan_budget(
    storage: RowStorage, metadata: IndexMetadata | None, effort: int, is_filtered: bool
) -> ScanBudget:
    """Return how far a search goes at that effort. An index that is being built has no metadata.

    Removing rows does not reduce the number that are scanned. A filter, or many changes, can spread
    a query's neighbours over more lists than the effort was chosen for, so the search then adapts.
    """
    if not (coded := storage.coded):
        return ScanBudget(0, is_adaptive=False)
    n_rows, n_lists, is_adaptive = coded.n_rows, coded.encoder.n_lists, is_filtered
    if metadata:
        n_rows = max(n_rows, metadata.tuned_rows)
        is_adaptive |= metadata.n_changes > ADAPTIVE_AFTER * metadata.tuned_rows
    may_stop = not is_adaptive and effort < n_lists
    return ScanBudget(-(-min(effort, n_lists) * n_rows // n_lists), is_adaptive, may_stop)
