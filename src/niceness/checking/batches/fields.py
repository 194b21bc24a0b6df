"""The stored fields of a `BatchCheck`, and the meaning of its scores."""

from dataclasses import dataclass

import numpy as np

from niceness.auditing.parts import GraphSummary
from niceness.base.values import Estimate, Frozen
from niceness.outputs.finding import Finding

# scIB's weights for the two sides of an integration.
WEIGHTS = {"mixing": 0.4, "conservation": 0.6}
BATCH_SCORES = {
    "overall": "0.4 x mixing + 0.6 x conservation",
    "mixing": "1 if a label's batches are as mixed as by chance, 0 if apart",
    "conservation": "1 if neighbours always share a label, 0 if only by chance",
    "ilisi": "the effective number of batches around a row, from 0 (one) to 1 (all)",
    "clisi": "the effective number of labels around a row, from 0 (all) to 1 (one)",
    "kbet": "share of rows whose neighbours pass a test for their label's mix of batches",
    "bras": "1 if a row is as near to its label's other batches as to its own",
    "graph_connectivity": "share of a label's rows that the neighbour graph holds together",
    "label_variance": "share of the variance that lies between labels",
    "batch_variance": "share of the variance that lies between the batches of one label",
}
SCORES_NEEDING_LABELS = ("overall", "conservation", "clisi", "graph_connectivity", "label_variance")


@dataclass(frozen=True, eq=False, repr=False)
class RankingEvidence(Frozen):
    """What a ranking needs besides the scores. Each array holds a statistic's jackknife values."""

    overall: np.ndarray
    conservation: np.ndarray
    # Two variances that each lie beside the variance between labels, as a share of the pair's sum.
    between_batches: np.ndarray
    within_batches: np.ndarray
    n_distinct_rows: int
    n_dimensions: int  # that a sample of the rows spans


@dataclass(frozen=True, eq=False, repr=False)
class BatchFields(Frozen):
    """`BatchCheck` documents the public ones. Each name is a key in saved files."""

    name: str
    source: str | None
    n_rows: int
    n_batches: int
    metric: str
    k: int
    confidence_level: float
    scores: dict[str, Estimate]
    undefined: dict[str, str]
    findings: tuple[Finding, ...]
    rows: dict[str, np.ndarray]
    by_label: dict[str, np.ndarray]
    by_batch: dict[str, np.ndarray]
    notes: tuple[str, ...]
    graph: GraphSummary | None = None
    _evidence: RankingEvidence | None = None  # None unless there is an overall score
    _index: np.ndarray | None = None  # the input's row names
    _index_names: tuple[object, ...] = (None,)
    _unmet: tuple[str, ...] = ()  # the command's requirements that it fails


def ranking_evidence(check: BatchFields) -> RankingEvidence | None:
    return check._evidence


def unmet_requirements(check: BatchFields) -> tuple[str, ...]:
    return check._unmet
