"""The recall of each row's neighbours within its own group, such as its batch or patient.

Moving whole groups together or apart changes the plain recall, and leaves this one as it was.
"""

from dataclasses import replace

import numpy as np

from niceness.auditing.fields import WITHIN_GROUPS
from niceness.auditing.measuring import Reductions
from niceness.auditing.result import Audit
from niceness.base.values import Estimate
from niceness.data.groups import rows_by_code
from niceness.engine.scoring.pipeline import NeighborPipeline
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options
from niceness.measures.rows import RowScorer

# A row's neighbours are at most one in this many of its group's other rows, so that chance alone
# keeps no more than a tenth of them. A group too small for one such neighbour is left out.
MIN_ROWS_PER_NEIGHBOR = 10
# Where all pairs are too many, this many rows give an interval of about a percentage point.
MAX_ANCHORS = 2000


def with_groups(
    audits: list[Audit], dataset: Dataset, reductions: Reductions, options: Options
) -> list[Audit]:
    """Return the audits with their recall within groups, if the data set has groups."""
    if dataset.groups is None:
        return audits
    audits = [replace(audit, _has_groups=True) for audit in audits]
    if not reductions or not options.wants(WITHIN_GROUPS):
        return audits
    recalls = _recalls(dataset, dataset.groups, reductions, options)
    if isinstance(recalls, str):
        return [replace(a, undefined=a.undefined | {WITHIN_GROUPS: recalls}) for a in audits]
    return [
        replace(audit, scores=audit.scores | {WITHIN_GROUPS: recall})
        for audit, recall in zip(audits, recalls, strict=True)
    ]


def _recalls(
    dataset: Dataset, groups: np.ndarray, reductions: Reductions, options: Options
) -> list[Estimate] | str:
    """Return each reduction's mean recall within groups, or the reason why it has none."""
    eligible = np.flatnonzero(np.bincount(groups)[groups] > MIN_ROWS_PER_NEIGHBOR)
    if not eligible.size:
        return f"no group has more than {MIN_ROWS_PER_NEIGHBOR} rows"
    estimator = dataset.estimator.among(eligible)
    if dataset.uses_graph:
        estimator = estimator.at_most(MAX_ANCHORS, options.confidence_level, options.seed)
    if len(queries := eligible[estimator.queries]) < 2:
        return f"too few sampled rows are in groups of more than {MIN_ROWS_PER_NEIGHBOR} rows"
    is_query = np.zeros(dataset.n_rows, bool)
    is_query[queries] = True
    recalls = np.empty((len(reductions), dataset.n_rows))
    for rows in rows_by_code(groups):
        if (own := np.flatnonzero(is_query[rows])).size:
            recalls[:, rows[own]] = _group_recalls(dataset, reductions, rows, own, options)
    return [estimator.mean(values[queries]) for values in recalls]


def _group_recalls(
    dataset: Dataset,
    reductions: Reductions,
    rows: np.ndarray,
    queries: np.ndarray,
    options: Options,
) -> list[np.ndarray]:
    """Return for each reduction the recall of these queries, as if `rows` were all the data."""
    k = min(options.k, (len(rows) - 1) // MIN_ROWS_PER_NEIGHBOR)
    pipeline = NeighborPipeline(
        options.runner,
        dataset.original.subset(rows).space,
        queries,
        k,
        RowScorer(len(rows), k, None, ranked=()),
        codes=np.zeros(len(rows), np.int32),
        ranks_reduced=False,
        ranks_original=False,
    )
    scored, _ = pipeline.run([reduced.subset(rows).space for reduced in reductions], [])
    return [values["recall"] for values in scored]
