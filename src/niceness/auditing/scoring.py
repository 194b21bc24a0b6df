"""Scores in the shapes that scikit-learn expects."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from niceness.auditing.inputs import check_reduction, check_subject, reduced_side
from niceness.auditing.options import check_options
from niceness.auditing.run import audit
from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.base.threads import using_threads
from niceness.engine.survey import Survey
from niceness.measures.catalog import SCORES
from niceness.measures.neighbors import undefined_scores
from niceness.measures.rows import RowScorer


def trustworthiness(
    X: Any,
    X_embedded: Any,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    *,
    reduced_metric: Any = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """scikit-learn's `trustworthiness`, with no n x n array and with ties averaged.

    As there, `metric` is that of `X` alone. `audit` instead applies it to both spaces.

    >>> trustworthiness([[0], [1], [3], [7], [15]], [[0], [1], [3], [7], [6]], n_neighbors=1)
    0.8
    """
    options = check_options(metric=metric, reduced_metric=reduced_metric, k=n_neighbors)
    with using_threads(n_jobs):
        subject = check_subject(X, None, options)
        if reason := undefined_scores(subject.n_rows, options.k).get("trustworthiness"):
            raise InputError(f"n_neighbors is too large: {reason}")
        checked = check_reduction(X_embedded, "X_embedded", subject, options)
        side = reduced_side(checked, "X_embedded", subject, options)
        scorer = RowScorer(subject.n_rows, options.k, None)
        survey = Survey(
            options.runner, subject.side.space, subject.estimator.queries, options.k, scorer
        )
        (rows,), _ = survey.run([side.space], [])
    return float(rows["trustworthiness"].mean())


@dataclass(frozen=True)
class Scorer:
    name: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        score = SCORES[self.name]
        if score.needs_labels and y is None:
            raise InputError(f"the score {self.name} needs labels; pass y")
        if isinstance(estimator, Pipeline) and not hasattr(estimator, "transform"):
            estimator = estimator[:-1]
        labels, extra = y if score.needs_labels else None, [self.name] * score.is_extra
        options: dict[str, Any] = self.options | {"extra": extra}
        result = audit(X, estimator.transform(X), labels=labels, **options)
        scores = result.reduced.scores if score.per_space and result.reduced else result.scores
        if self.name not in scores:
            reason = result.undefined[f"reduced.{self.name}" if score.per_space else self.name]
            raise InputError(f"{self.name} is undefined: {reason}")
        return scores[self.name].value * (1 if score.higher_is_better else -1)


def scorer(name: str = "recall", **options: Any) -> Scorer:
    """A `scoring=` argument that audits a fitted reducer on the held-out rows.

    `options` are `audit`'s. Label scores are those of the reduced space. A score for which lower is
    better is negated, since scikit-learn maximises.

    >>> from sklearn.datasets import load_digits
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.model_selection import GridSearchCV
    >>> search = GridSearchCV(PCA(), {"n_components": [2, 20]}, scoring=scorer("recall"))
    >>> search.fit(load_digits().data).best_params_
    {'n_components': 20}
    """
    check_options(**options)
    name = name.removeprefix("reduced.") if isinstance(name, str) else name
    return Scorer(one_of(name, "score", SCORES), options)
