"""The stored fields of an `Audit`, apart from its methods so that the verdict can read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from niceness.auditing import parts
from niceness.base.values import EMPTY_DICT, Curve, Estimate, Frozen
from niceness.outputs.finding import Finding

# A convention: a group is judged only through at least this many of its rows, or all of them.
MIN_ANCHORS = 15
WITHIN_GROUPS = "recall_within_groups"


@dataclass(frozen=True, eq=False, repr=False)
class AuditFields(Frozen):
    """`Audit` documents the public ones. Each name is a key in saved files, and cannot change."""

    name: str
    n_rows: int
    k: int
    scale: float
    standardized: bool
    sample: int | None
    confidence_level: float
    approximate: tuple[str, ...]
    scores: dict[str, Estimate]
    undefined: dict[str, str]
    original: parts.SpaceAudit
    reduced: parts.SpaceAudit | None
    transfer_bound: Curve | None
    pca_bound: Curve | None  # Theorem 3.2's bound on `shrunk(2)`, where the reduction is a PCA
    shepard: parts.Shepard | None
    confusions: tuple[parts.Confusion, ...]
    identical_conflicts: int | None  # rows with an identical row of another label
    rows: dict[str, np.ndarray]
    positions: np.ndarray | None  # of `rows`, in a two-dimensional reduction
    notes: tuple[str, ...]
    _shrunk: dict[float, Curve]
    _stretched: dict[float, Curve]
    n_unlabelled: int = 0
    source: str | None = None
    findings: tuple[Finding, ...] = ()
    # Not `default_factory`: old pickles lack these fields, and find the defaults on the class.
    baselines: Mapping[str, Mapping[str, Estimate]] = EMPTY_DICT
    by_label: Mapping[str, np.ndarray] = EMPTY_DICT
    rnx: Curve | None = None
    graph: parts.GraphSummary | None = None
    _neighbors: parts.Neighbors | None = None
    _grouping: parts.Grouping | None = None
    _bystanders: parts.UnsampledNeighbors | None = None
    _index: np.ndarray | None = None  # the input's row names, at `rows`
    _index_names: tuple[object, ...] = (None,)
    _unmet: tuple[str, ...] = ()  # the command's requirements that it fails
    _trimmed_pearson: float | None = None  # without the longest distances, if any stand out
    _lost_labels: tuple[str, ...] = ()  # whose rows lose most neighbours of their own label
    _is_undersampled: bool | None = None  # some group has too few anchors to be judged
    _has_groups: bool = False  # the user passed `groups`


class AuditDetails(NamedTuple):
    """What an audit stores for its verdict and its report, and keeps out of the public API."""

    neighbors: parts.Neighbors | None
    grouping: parts.Grouping | None
    unsampled: parts.UnsampledNeighbors | None
    unmet: tuple[str, ...]
    trimmed_pearson: float | None
    lost_labels: tuple[str, ...]
    is_undersampled: bool
    has_groups: bool


def audit_details(audit: AuditFields) -> AuditDetails:
    if (is_undersampled := audit._is_undersampled) is None:
        # An older file does not say, so go by the mean number of anchors in a group.
        needed = MIN_ANCHORS * len(audit.by_label.get("size", ()))
        is_undersampled = audit.sample is not None and audit.sample < needed
    return AuditDetails(
        audit._neighbors,
        audit._grouping,
        audit._bystanders,
        audit._unmet,
        audit._trimmed_pearson,
        audit._lost_labels,
        is_undersampled,
        # An older file shows its groups only by this score.
        audit._has_groups or "nn_error_ungrouped" in audit.original.scores,
    )
