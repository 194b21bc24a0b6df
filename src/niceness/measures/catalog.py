"""The name and meaning of every score. The API, the reports and the command line read this list.

To add an optional score, write its function and give it an entry in `SCORES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from niceness.base.values import Estimate
from niceness.measures import (
    agreement,
    complexity,
    correlation,
    densities,
    distances,
    rank_errors,
    separation,
    steadiness,
)
from niceness.measures.context import (
    BothDistances,
    BothNeighbors,
    BothSpaces,
    LabelledSpace,
    PerRow,
)


@dataclass(frozen=True)
class Score:
    """A score's description. One with an `of_*` function is an extra, computed only on request.

    The function's field says which input it takes. It may return a string that says why the score
    is undefined.
    """

    meaning: str
    higher_is_better: bool
    per_space: bool = False  # found in `original.scores` and `reduced.scores`
    compares_labels: bool = False
    least: float = 0  # the lowest value that a row can have
    resampled: bool = False  # its interval, if it has one, is approximate
    of_space: Callable[[LabelledSpace], PerRow | str] | None = None
    of_neighbors: Callable[[BothNeighbors], np.ndarray] | None = None
    of_distances: Callable[[BothDistances], Estimate | str] | None = None
    of_spaces: Callable[[BothSpaces], dict[str, Estimate] | str] | None = None  # scores by name

    @property
    def is_extra(self) -> bool:
        return bool(self.of_space or self.of_neighbors or self.of_distances or self.of_spaces)

    @property
    def needs_labels(self) -> bool:
        return self.per_space or self.compares_labels


_high, _low = partial(Score, higher_is_better=True), partial(Score, higher_is_better=False)

SCORES = {
    "recall": _high("share of each row's k nearest neighbours that are kept"),
    "recall_within_groups": _high("recall when only rows of the same group count as neighbours"),
    "trustworthiness": _high("1 minus a penalty for far rows that became neighbours"),
    "continuity": _high("1 minus a penalty for neighbours that were pushed away"),
    "rnx_auc": _high(
        "recall averaged over all k, small k weighing most; a random map scores 0", least=-1
    ),
    "lcmc": _high("recall minus that of a random map", least=-1, of_neighbors=rank_errors.lcmc),
    "mrre_false": _high(
        "1 minus the new neighbours' relative change of rank", of_neighbors=rank_errors.mrre_false
    ),
    "mrre_missing": _high(
        "1 minus the old neighbours' relative change of rank", of_neighbors=rank_errors.mrre_missing
    ),
    "class_trustworthiness": _high(
        "trustworthiness that counts only false neighbours with another label",
        compares_labels=True,
        of_neighbors=rank_errors.class_trustworthiness,
    ),
    "class_continuity": _high(
        "continuity that counts only lost neighbours with the same label",
        compares_labels=True,
        of_neighbors=rank_errors.class_continuity,
    ),
    "shrunk": _low("share of all pairs now at most half as far apart"),
    "stretched": _low("share of all pairs now at least twice as far apart"),
    "contraction": _low("the largest factor by which any distance shrank"),
    "expansion": _low("the largest factor by which any distance grew"),
    "distortion": _low("contraction times expansion"),
    "stress": _low("relative root-mean-square error of the distances", resampled=True),
    "scale_normalized_stress": _low(
        "stress at the best scale", resampled=True, of_distances=distances.scale_normalized_stress
    ),
    "pearson": _high("correlation of the distances before and after", resampled=True),
    "spearman": _high(
        "rank correlation of the distances before and after",
        resampled=True,
        of_distances=correlation.spearman,
    ),
    "non_metric_stress": _low(
        "stress after the best monotone transform of the distances",
        resampled=True,
        of_distances=correlation.non_metric_stress,
    ),
    "kl_divergence": _low(
        "KL divergence of the rows' densities before and after", of_spaces=densities.density_changes
    ),
    "distance_to_measure": _low(
        "the summed change of the rows' densities", of_spaces=densities.density_changes
    ),
    "steadiness": _high(
        "how far the reduction's clusters are clusters in the original",
        resampled=True,
        of_spaces=steadiness.steadiness_and_cohesiveness,
    ),
    "cohesiveness": _high(
        "how far the original's clusters stay together",
        resampled=True,
        of_spaces=steadiness.steadiness_and_cohesiveness,
    ),
    "label_trustworthiness": _high(
        "1 minus the separation that pairs of classes lost",
        compares_labels=True,
        of_spaces=agreement.label_separation,
    ),
    "label_continuity": _high(
        "1 minus the separation that pairs of classes gained",
        compares_labels=True,
        of_spaces=agreement.label_separation,
    ),
    "clustering_agreement": _high(
        "the adjusted Rand index of the labels and one k-means of the reduction",
        compares_labels=True,
        of_spaces=agreement.clustering_agreement,
    ),
    "nn_error": _low("share of rows whose nearest row has another label", per_space=True),
    "nn_error_ungrouped": _low(
        "nn_error when rows of the same group count as neighbours", per_space=True
    ),
    "knn_error": _low("share of rows that a vote of their k nearest mislabels", per_space=True),
    "neighborhood_hit": _high(
        "share of the k nearest neighbours with the row's label", per_space=True
    ),
    "bayes_error_low": _low(
        "Cover and Hart's asymptotic lower bound on any classifier's error; only a guide",
        per_space=True,
    ),
    "bayes_error_high": _low(
        "Cover and Hart's asymptotic upper bound on the best classifier's error", per_space=True
    ),
    "n2": _low(
        "distance to the nearest row of the same label, relative to that of another",
        per_space=True,
        resampled=True,
        of_space=complexity.n2,
    ),
    "lsc": _low(
        "share of rows no closer than a row's nearest row of another label",
        per_space=True,
        of_space=complexity.lsc,
    ),
    "distance_consistency": _high(
        "share of rows nearest their own class' centroid",
        per_space=True,
        of_space=separation.distance_consistency,
    ),
    "silhouette": _high(
        "how much nearer a row's own class is than the next",
        per_space=True,
        least=-1,
        of_space=separation.silhouette,
    ),
}
EXTRAS = {name: score for name, score in SCORES.items() if score.is_extra}
# The scores by what they need from the engine besides the neighbours.
RANK_SCORES = tuple(name for name, score in SCORES.items() if score.of_neighbors)
PAIR_SCORES = (*distances.NAMES, *(name for name, score in SCORES.items() if score.of_distances))
CLASS_SEPARATION_SCORES = tuple(name for name, score in SCORES.items() if score.of_space)
LABEL_SCORES = tuple(name for name, score in SCORES.items() if score.needs_labels)
# These have no estimate from sampled rows.
ALL_PAIRS_SCORES = tuple(n for n, s in SCORES.items() if s.of_spaces is densities.density_changes)
