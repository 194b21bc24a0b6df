"""Every score's name and meaning. The report and the command line read this list."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    meaning: str
    per_space: bool = False  # found in `original.scores` and `reduced.scores`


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
    "nn_error": Score("share of rows whose nearest row has another label", per_space=True),
    "knn_error": Score("share of rows that a vote of their k nearest mislabels", per_space=True),
    "neighborhood_hit": Score("share of the k nearest with the row's label", per_space=True),
}
