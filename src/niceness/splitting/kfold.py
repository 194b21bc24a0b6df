"""`LeakFreeKFold`, a cross-validator for scikit-learn."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from niceness.base.arguments import whole_number
from niceness.base.types import ColumnLike, MatrixLike, Metric, RandomState
from niceness.inputs.notes import emit_warnings
from niceness.inputs.options import check_options, check_switch
from niceness.inputs.raw import RawInputs, resolve_inputs
from niceness.splitting.run import split_rows


class LeakFreeKFold(BaseCrossValidator):
    """Shuffled, stratified folds that keep near duplicates, and any `groups`, in one fold.

    The near duplicates are those that `check` finds in the same `X` and `y`, so each `split` takes
    as long as a check. A `y` that is a quantity is stratified by its deciles, and one with several
    columns is ignored. The arguments after `n_splits` are as in `check`.

    >>> X = [[0], [0], [5], [5], [9], [9]]
    >>> sorted(test.tolist() for _, test in LeakFreeKFold(3).split(X))
    [[0, 1], [2, 3], [4, 5]]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        metric: Metric = "euclidean",
        twin_threshold: float | None = None,
        standardize: bool | Literal["auto"] = "auto",
        exact: bool | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_splits, self.metric = whole_number(n_splits, "n_splits", least=2), metric
        self.twin_threshold, self.standardize, self.exact = twin_threshold, standardize, exact
        self.random_state, self.n_jobs = random_state, n_jobs

    def split(
        self, X: MatrixLike, y: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold. Rows are matched by position."""
        standardizes = check_switch(self.standardize, "standardize")
        options = check_options(
            metric=self.metric,
            standardize=standardizes,
            exact=self.exact,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        labels = None if np.shape(y)[1:] not in ((), (1,)) else y  # type: ignore[arg-type]
        raw = resolve_inputs(RawInputs(X, {}, labels, columns={"groups": groups}), None, False)
        shares = dict.fromkeys(range(self.n_splits), 1 / self.n_splits)
        found = split_rows(raw, shares, self.twin_threshold, standardizes is None, options)
        emit_warnings(found.notes)
        for fold in range(self.n_splits):
            yield np.flatnonzero(found.parts != fold), np.flatnonzero(found.parts == fold)

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds. The arguments are ignored."""
        return self.n_splits
