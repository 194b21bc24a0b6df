"""The stored fields of a `BatchCheck`, and the meaning of its scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from niceness.auditing.parts import GraphSummary
from niceness.base.values import EMPTY_DICT, Estimate, Frozen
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
class BatchFields(Frozen):
    """`BatchCheck` documents the public ones. Each name is a key in saved files."""

    name: str
    source: str | None
    n_rows: int
    batches: tuple[str, ...]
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
    _jackknife: np.ndarray | None = None  # of the overall score, if there is one
    _below: Mapping[str, str] = EMPTY_DICT  # the embeddings that it must rank below, and why
    _index: np.ndarray | None = None  # the input's row names
    _index_names: tuple[object, ...] = (None,)
    _unmet: tuple[str, ...] = ()  # the command's requirements that it fails


class BatchDetails(NamedTuple):
    """What a check stores for its ranking and its report, and keeps out of the public API."""

    jackknife: np.ndarray | None
    below: Mapping[str, str]
    unmet: tuple[str, ...]


def batch_details(check: BatchFields) -> BatchDetails:
    return BatchDetails(check._jackknife, check._below, check._unmet)
