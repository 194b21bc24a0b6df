"""Every score's name and meaning. The API, the report and the command line read this list.

A score with a function is an extra, measured only on request. A new one needs a line here.
"""

from collections.abc import Callable
from dataclasses import dataclass

from niceness.measures import complexity
from niceness.measures.context import LabelledSpace, PerRow


@dataclass(frozen=True)
class Score:
    meaning: str
    per_space: bool = False  # found in `original.scores` and `reduced.scores`
    of_space: Callable[[LabelledSpace], PerRow] | None = None

    @property
    def is_extra(self) -> bool:
        return self.of_space is not None


SCORES = {
    "recall": Score("share of each row's k nearest that stay so; 1 is best"),
    "trustworthiness": Score("1 less a penalty for far rows that became neighbours"),
    "continuity": Score("1 less a penalty for neighbours that were pushed away"),
    "shrunk": Score("share of all pairs now at most half as far apart"),
    "stretched": Score("share of all pairs now at least twice as far apart"),
    "contraction": Score("the largest factor by which any distance shrank"),
    "expansion": Score("the largest factor by which any distance grew"),
    "distortion": Score("contraction times expansion; 1 is best"),
    "stress": Score("relative root-mean-square error of the distances; 0 is best"),
    "pearson": Score("correlation of the distances before and after"),
    "nn_error": Score("share of rows whose nearest row has another label", True),
    "knn_error": Score("share of rows that a vote of their k nearest mislabels", True),
    "neighborhood_hit": Score("share of the k nearest with the row's label", True),
    "bayes_error_low": Score("Cover and Hart's floor under any classifier's error", True),
    "bayes_error_high": Score("their ceiling on the best classifier's error", True),
    "n2": Score("own class' nearness against the others'; 0 is easiest", True, complexity.n2),
    "lsc": Score(
        "share of rows beyond the nearest unlike row; lower is easier", True, complexity.lsc
    ),
}
EXTRAS = {name: score for name, score in SCORES.items() if score.is_extra}
