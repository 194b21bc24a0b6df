"""`check`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from niceness.auditing.advice import on_columns, on_labels
from niceness.auditing.given import Given, resolved
from niceness.auditing.inputs import Subject, check_subject, with_groups
from niceness.auditing.options import Options, check_options
from niceness.auditing.run import with_context
from niceness.base.errors import WARNING, InputError, warn
from niceness.base.wording import counted
from niceness.base.work import working
from niceness.checking.catalog import CHECK_SCORES
from niceness.checking.findings import findings_of
from niceness.checking.inputs import Split, check_chances, check_split, check_texts, check_threshold
from niceness.checking.measuring import measure
from niceness.checking.result import Check, CheckComparison
from niceness.data.alignment import aligned
from niceness.data.vectors import any_matrix, check_same_rows


def check(
    vectors: Any,
    labels: Any = None,
    *,
    split: Any = None,
    groups: Any = None,
    metric: Any = "euclidean",
    k: int = 10,
    twin_threshold: float | None = None,
    pred_probs: Any = None,
    ids: Any = None,
    show: Any = None,
    standardize: bool = False,
    unlabelled: Any = None,
    use_rep: str | None = None,
    align: bool | None = None,
    confidence_level: float = 0.95,
    client: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """Say whether labels can be learnt and a test score believed, and find what spoils them.

    It returns a `Check`, or for several embeddings a `CheckComparison`. Time grows with the square
    of the rows. `docs/check.md` is the guide, and the arguments not listed are as in `audit`.

    Parameters
    ----------
    vectors : array-like, or dict of them
        Dense, sparse or on disk. A dict names several embeddings of the same rows, to be ranked.
    labels : array-like of shape (n_rows,), optional
        Without them, it looks for twins, leaks, outliers and shift.
    split : array-like of shape (n_rows,), optional
        Each row's part. Those marked "train", or else the largest part, are the training rows.
    groups : array-like of shape (n_rows,), optional
        Each row's patient, batch or speaker. Label errors then use neighbours from other groups.
    twin_threshold : float, optional
        The greatest distance between near twins or, under cosine, their least similarity. The
        default comes from the data.
    pred_probs : array-like of shape (n_rows, n_classes), optional
        Your own model's chances, each made without that row, for the classes in sorted order.
    show : array-like of shape (n_rows,), optional
        A text for each row, for the page.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> y[100] = 7
    >>> rows = check(X, y).rows
    >>> bool(rows["label_issue"][100]), int(rows["suggested_label"][100])
    (True, 4)
    """
    options = check_options(
        metric=metric,
        k=k,
        standardize=standardize,
        unlabelled=unlabelled,
        confidence_level=confidence_level,
        client=client,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    columns = {"split": split, "groups": groups, "pred_probs": pred_probs, "show": show}
    embeddings = (
        _embeddings(vectors, labels, align)
        if isinstance(vectors, Mapping)
        else {"vectors": vectors}
    )
    first = next(iter(embeddings.values()))
    given = resolved(Given(first, {}, labels, ids, columns=columns), use_rep, align)
    embeddings |= {next(iter(embeddings)): given.original}
    checks = run_checks(embeddings, given, twin_threshold, options)
    return CheckComparison(checks) if isinstance(vectors, Mapping) else checks[0]


def _embeddings(vectors: Mapping[Any, Any], labels: Any, align: bool | None) -> dict[str, Any]:
    named = {str(name): matrix for name, matrix in vectors.items()}
    if labels is None or not named or len(named) < len(vectors):
        raise InputError("to rank embeddings, pass labels and a dict of them with distinct names")
    title, first = next(iter(named.items()))
    return {name: aligned(matrix, name, first, title, align) for name, matrix in named.items()}


def run_checks(
    embeddings: dict[str, Any], given: Given, threshold: Any, options: Options
) -> list[Check]:
    if options.metric == "dot":
        raise InputError("check needs distances, which products are not; use cosine or euclidean")
    distance, n_rows = (
        check_threshold(threshold, options.metric),
        any_matrix(given.original, "vectors").shape[0],
    )
    for name, matrix in embeddings.items():
        check_same_rows(any_matrix(matrix, name).shape[0], name, n_rows, next(iter(embeddings)))
    with working(options.n_jobs, executor=options.runner.executor):
        checks = [
            _checked(name, matrix, given, distance, options) for name, matrix in embeddings.items()
        ]
    for note in dict.fromkeys(note for found in checks for note in found.notes):
        if note.startswith(WARNING):
            warn(note.removeprefix(WARNING))
    return checks


def _checked(
    name: str, vectors: Any, given: Given, distance: float | None, options: Options
) -> Check:
    subject = check_subject(vectors, given.labels, options, given.ids, 0, name)
    n_rows, columns = subject.n_rows, {n: c for n, c in given.columns.items() if c is not None}
    subject = with_groups(subject, columns.get("groups"))
    split = check_split(columns["split"], n_rows) if "split" in columns else None
    chances = (
        check_chances(columns["pred_probs"], subject.labels) if "pred_probs" in columns else None
    )
    rows = {"row": np.arange(n_rows)} | ({} if subject.ids is None else {"id": subject.ids})
    if "show" in columns:
        rows["text"] = check_texts(columns["show"], n_rows)
    found = measure(subject, split, chances, distance, options)
    distance = found.twin_distance if distance is None else distance
    result = Check(
        name,
        None,
        n_rows,
        subject.side.metric,
        options.k,
        options.confidence_level,
        round(1 - distance**2 / 2, 15) if options.metric == "cosine" else distance,
        {score: found.scores[score] for score in CHECK_SCORES if score in found.scores},
        found.undefined,
        (),
        rows | found.rows,
        _by_label(subject, found.rows),
        found.curves[0],
        found.curves[1],
        tuple(_notes(subject, split, options)),
    )
    return with_context(replace(result, findings=findings_of(result, subject.groups)), given)


def _by_label(subject: Subject, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if not (labels := subject.labels):
        return {}
    codes = labels.codes[labels.rows]
    sizes, marks = (
        np.bincount(codes),
        {
            "label_issues": rows["label_issue"],
            "near_twins": rows["duplicate_group"] >= 0,
            "outliers": rows["outlier"],
        },
    )
    marks |= {"leaked": rows["leaked"]} if "leaked" in rows else {}
    return {
        "label": labels.names,
        "size": sizes,
        "nn_error": np.bincount(codes, rows["nn_error"][labels.rows]) / sizes,
        **{
            name: np.bincount(codes, marked[labels.rows]).astype(int)
            for name, marked in marks.items()
        },
    }


def _notes(subject: Subject, split: Split | None, options: Options) -> Iterator[str]:
    if split and split.is_guess:
        yield (
            f"No part is called train, so the largest, {split.name!r}, is taken as the training "
            "rows."
        )
    yield from on_columns(subject.side.data.vectors, options)
    if labels := subject.labels:
        yield from on_labels(labels)
        if count := int((np.bincount(labels.codes[labels.rows]) == 1).sum()):
            yield (
                f"{counted(count, 'label')} of one row each cannot be judged: such a row always "
                "counts as an error, and is never called wrong."
            )
