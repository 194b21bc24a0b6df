"""Whether the labels stayed apart, and in one piece."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from niceness.base.values import Estimate, exact_estimate
from niceness.checking.batches.counts import (
    MIN_ROWS,
    leave_one_out,
    neighbor_counts,
    own_class_shares,
)
from niceness.checking.batches.graph_error import LabelSample
from niceness.checking.batches.neighbors import search_drawn
from niceness.data.groups import rows_by_code
from niceness.engine.spaces.base import Space
from niceness.graphs.knn import Knn
from niceness.inputs.options import Options
from niceness.stats.proportions import binomial_lower

# A convention: two labels are merged if they are neighbours this often, next to how often they
# would be if they were one. So that luck merges none, half of it must be sure at the second level.
MIN_MERGING, MERGING_ALPHA = 0.5, 0.001
# A convention: in one batch, a label is merged if at most this share of its neighbours have it.
MAX_STRAY_SHARE = 0.6
# With the row itself, these are scib-metrics' 15 neighbours.
CONNECTED_NEIGHBORS = 14


@dataclass(frozen=True)
class Conservation:
    score: Estimate
    jackknife: np.ndarray  # the mean over the labels, and then its value without each fold
    by_label: np.ndarray  # NaN for a label that is too small
    by_row: np.ndarray
    # At [a, b], if they are merged and `a` is the smaller: among the neighbours of `a` that have
    # either label, the share that have `b`. It is 0 elsewhere.
    merged: np.ndarray
    # For a label that is merged in one batch only: the label, the batch, and the other label.
    merged_in_batch: list[tuple[int, int, int]]
    own_shares: np.ndarray  # by label and batch: the share of neighbours that have the label


def conservation(
    space: Space,
    knn: Knn,
    labels: np.ndarray,
    batches: np.ndarray,
    folds: np.ndarray,
    options: Options,
) -> Conservation:
    """Return how much more often than by chance neighbours share a label.

    There must be two labels, and one with `MIN_ROWS` rows.
    """
    k, sizes = options.k, np.bincount(labels)
    lists = np.ascontiguousarray(knn.members[:, :k], np.int32)
    by_fold, is_judged = neighbor_counts(lists, labels, k, folds), sizes >= MIN_ROWS
    hits, totals = leave_one_out(by_fold.diagonal(0, 1, 2)), leave_one_out(by_fold.sum(axis=2))
    chance = (sizes - 1) / (len(labels) - 1)
    values = (hits / totals.clip(min=1) - chance) / (1 - chance)
    jackknife = values[:, is_judged].mean(axis=1)
    shares = own_class_shares(lists, np.arange(len(labels)), labels, k)
    score = exact_estimate(max(0, jackknife[0]))
    if not knn.is_exact:
        weights = is_judged / (1 - chance)
        sample = LabelSample(weights, sizes, [options.seed, 29])
        drawn = np.concatenate(rows_by_code(labels))
        drawn = drawn[(sizes.cumsum() - sizes)[sample.labels] + sample.positions]
        exact = search_drawn(space, drawn, lists.shape[1], options)[0]
        sample.errors = own_class_shares(exact, drawn, labels, k) - shares[drawn]
        # The overall score shares its error probability between this and mixing.
        delta = (1 - options.confidence_level) / 2
        score = sample.corrected(jackknife[0], delta, weights.sum() / is_judged.sum())
    merged, cells = (
        _merged(by_fold.sum(axis=0), sizes),
        np.zeros((2, len(sizes), batches.max() + 1)),
    )
    np.add.at(cells[0], (labels, batches), 1)
    np.add.at(cells[1], (labels, batches), np.nan_to_num(shares))
    in_batch = []
    for label, batch in np.argwhere(_strays(*cells) & ~merged.any(axis=1, keepdims=True)).tolist():
        around = labels[lists[(labels == label) & (batches == batch)]]
        in_batch.append((label, batch, int(np.bincount(around[around != label]).argmax())))
    return Conservation(
        score,
        jackknife,
        np.where(is_judged, values[0].clip(min=0), np.nan),
        (shares - chance[labels]) / (1 - chance[labels]),
        merged,
        in_batch,
        cells[1] / cells[0].clip(min=1),
    )


def share_if_merged(size: np.ndarray, other_size: np.ndarray) -> np.ndarray:
    """Return the share of a label's neighbours that would have the other, if they were one."""
    return other_size / (size + other_size - 1)


def _merged(table: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    either = table + table.diagonal()[:, None]
    shares, expected = table / either.clip(min=1), share_if_merged(sizes[:, None], sizes)
    order = np.argsort(np.argsort(sizes, kind="stable"))
    is_pair = (order[:, None] < order) & (sizes >= MIN_ROWS)[:, None]
    # A label that lies among the rows of one other has stray neighbours in a third, and few of its
    # own. So the second label must be at least half as dense around it as its usual neighbour's.
    others = table - np.diag(table.diagonal())
    densities = others / sizes
    usual = (others * densities).sum(axis=1) / others.sum(axis=1).clip(min=1)
    is_pair &= densities >= MIN_MERGING * usual[:, None]
    first, second = np.nonzero(is_pair & (shares >= MIN_MERGING * expected))
    # A row's neighbours go together, so a label gives no more draws than it has rows.
    draws = np.minimum(either[first, second], sizes[first])
    least = binomial_lower(shares[first, second] * draws, draws, MERGING_ALPHA)
    is_sure = least >= MIN_MERGING / 2 * expected[first, second]
    merged = np.zeros(table.shape)
    merged[first, second] = shares[first, second] * is_sure
    return merged


def _strays(sizes: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Mark each batch of a label whose rows have far fewer neighbours of it than the label's other
    rows do. `hits` sums the rows' shares of such neighbours."""
    other_sizes, other_hits = (each.sum(axis=1, keepdims=True) - each for each in (sizes, hits))
    alpha = MERGING_ALPHA / np.count_nonzero(sizes)
    most = 1 - binomial_lower(sizes - hits, sizes.clip(min=1), alpha)
    is_low = (sizes >= MIN_ROWS) & (hits <= MAX_STRAY_SHARE * sizes)
    return is_low & (most < binomial_lower(other_hits, other_sizes.clip(min=1), MERGING_ALPHA))


def connectivity(members: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the share of each label's rows that are in its largest strongly connected part."""
    lists = members[:, :CONNECTED_NEIGHBORS]
    is_kept = labels[lists] == labels[:, None]
    starts = np.append(0, is_kept.sum(axis=1).cumsum())
    edges = csr_array((np.ones(starts[-1]), lists[is_kept], starts), (len(labels),) * 2)
    parts = connected_components(edges, connection="strong")[1]
    largest = np.zeros(labels.max() + 1)
    np.maximum.at(largest, labels, np.bincount(parts)[parts])
    return largest / np.bincount(labels)
