"""Drawing the training sample, and fitting all that does not depend on the size of the code."""

import numpy as np

from niceness.certifying.ground_truth import GroundTruth
from niceness.certifying.workload import Workload
from niceness.codecs.training import OUTLIER_FACTOR, TrainingSet, training_size
from niceness.data.blocks import RowSubset, map_blocks
from niceness.indexing.quantization.coarse import ROWS_PER_CENTROID, Normalizer
from niceness.indexing.training.code_size import ByteBudget, CodeSizeSearch
from niceness.indexing.training.lists import choose_lists, max_lists
from niceness.indexing.training.recall_model import RecallModel, cluster_filters
from niceness.indexing.training.residuals import ResidualBasis

NORMALIZER_ROWS = 4096


def training_rows(workload: Workload) -> np.ndarray:
    """Return the rows that may be trained on: no query's own, and one of each set of duplicates."""
    rows = workload.rows_to_fit()
    if workload.groups is None:
        return rows
    # Duplicates would pull centroids onto themselves, and leave residuals unlike a held-out row's.
    return np.sort(rows[np.unique(workload.groups[rows], return_index=True)[1]])


def draw_sample(workload: Workload, seed: int, max_bytes: float) -> tuple[Normalizer, np.ndarray]:
    """Return the normaliser, and the numbers of the sampled training rows in random order."""
    n_rows, width = workload.database.shape
    count = max(training_size(width), max_lists(n_rows, max_bytes) * ROWS_PER_CENTROID)
    drawn = np.random.default_rng(seed).permutation(training_rows(workload))[:count]
    first = RowSubset(workload.database, np.sort(drawn[:NORMALIZER_ROWS]))
    training = TrainingSet(first, workload.metric, seed)
    return Normalizer(workload.metric, training.mean, training.unit), drawn


def train(
    workload: Workload, drawn: np.ndarray, near: GroundTruth, model: RecallModel, budget: ByteBudget
) -> CodeSizeSearch:
    """Fit the lists and the residuals' axes to the `drawn` rows, ready for a code to be chosen."""
    rows, width = model.normalizer.view(workload.database), workload.database.shape[1]
    sample = map_blocks(np.asarray, RowSubset(rows, drawn))
    if (is_outlier := np.einsum("ij,ij->i", sample, sample) > OUTLIER_FACTOR**2).any():
        sample, drawn = sample[~is_outlier], drawn[~is_outlier]
    lists = choose_lists(rows, training_rows(workload), sample, model, budget.per_row)
    drawn = drawn[: training_size(width)]
    residuals = sample[: len(drawn)] - lists.coarse.centroids[lists.of_rows[drawn]]
    masks = cluster_filters(lists.coarse.centroids, lists.of_rows, 4 * near.k)
    filtered = list(filter(None, (model.filtered(near, mask) for mask in masks)))
    basis = ResidualBasis(residuals, masks[-1][drawn], [model, *filtered])
    return CodeSizeSearch(lists, basis, model, filtered, budget)
