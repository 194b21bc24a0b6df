"""The stored fields of a `Check`, apart from its methods so that the verdict can read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from niceness.auditing.parts import GraphSummary
from niceness.base.values import EMPTY_DICT, Curve, Estimate, Frozen
from niceness.outputs.finding import Finding
from niceness.outputs.fingerprint import Fingerprint


@dataclass(frozen=True, eq=False, repr=False)
class CheckFields(Frozen):
    """`Check` documents the public ones. Each name is a key in saved files, and cannot change."""

    name: str
    source: str | None
    n_rows: int
    metric: str
    k: int
    confidence_level: float
    twin_threshold: float
    scores: dict[str, Estimate]
    undefined: dict[str, str]
    findings: tuple[Finding, ...]
    rows: dict[str, np.ndarray]
    by_label: dict[str, np.ndarray]
    pl_conditional: Curve | None
    pl_unary: Curve | None
    notes: tuple[str, ...]
    standardized: bool = False
    by_part: Mapping[str, np.ndarray] = EMPTY_DICT
    by_threshold: Mapping[str, np.ndarray] = EMPTY_DICT
    graph: GraphSummary | None = None
    _has_one_threshold: bool = True  # and not one for each row
    _n_independent: int | None = None  # groups or sets of duplicates, if each has mostly one label
    _index: np.ndarray | None = None  # the input's row names
    _index_names: tuple[object, ...] = (None,)
    _unmet: tuple[str, ...] = ()  # the command's requirements that it fails
    _fingerprint: Fingerprint | None = None  # of the input, for a file of decisions


class CheckDetails(NamedTuple):
    """What a check stores for its verdict and its report, and keeps out of the public API."""

    has_one_threshold: bool
    n_independent: int | None
    unmet: tuple[str, ...]
    fingerprint: Fingerprint | None


def check_details(check: CheckFields) -> CheckDetails:
    return CheckDetails(
        check._has_one_threshold, check._n_independent, check._unmet, check._fingerprint
    )


def is_quantity(check: CheckFields) -> bool:
    """Return whether the labels were judged as a regression target, and not as classes."""
    return "r2" in check.scores
