"""The public functions `audit` and `compare`, and the driver that they share with the command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from niceness.auditing.assembly import measure_audits
from niceness.auditing.defaults import default_name
from niceness.auditing.explaining.run import Explainer
from niceness.auditing.extras import check_wanted_scores
from niceness.auditing.graph_rows import graph_scorer
from niceness.auditing.measuring import Reductions
from niceness.auditing.partly_labelled import measure_partly_labelled, without_labels
from niceness.auditing.reductions import apply_reduction, check_reduction, default_metric
from niceness.auditing.result import Audit, Comparison
from niceness.auditing.within_groups import with_groups
from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.types import ColumnLike, DaskClient, MatrixLike, Metric, RandomState, Unlabelled
from niceness.inputs.dataset import Dataset, check_dataset
from niceness.inputs.notes import emit_warnings
from niceness.inputs.options import FACTORS, Options, check_options
from niceness.inputs.raw import RawInputs, resolve_inputs
from niceness.measures.catalog import ALL_PAIRS_SCORES, LABEL_SCORES
from niceness.measures.estimates import Estimator
from niceness.outputs.rows import provenance

# A batch of reductions shares one pass over the original. The limits are heuristics that trade
# passes against the memory of the reduced vectors held at once.
MAX_BATCH_BYTES, MAX_BATCH_SIZE = 2**29, 6


def audit(
    original: MatrixLike,
    reduced: object = None,
    *,
    labels: ColumnLike | None = None,
    ids: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    unlabelled: Unlabelled = None,
    use_rep: str | None = None,
    align: bool | None = None,
    metric: Metric | None = None,
    reduced_metric: Metric | None = None,
    k: int = 10,
    factors: Sequence[float] = FACTORS,
    radii: ArrayLike | None = None,
    scale: float | Literal["auto", "fit"] = "auto",
    standardize: bool = False,
    scores: Sequence[str] | None = None,
    extra: Sequence[str] = (),
    explain: bool | Literal["auto"] = "auto",
    exact: bool | None = None,
    graph: object = None,
    sample: int | None = None,
    confidence_level: float = 0.95,
    client: "DaskClient | None" = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> Audit:
    """Measure what a reduction did to neighbours, distances and labels.

    Up to 100,000 rows, all pairs are compared, and every number is exact. Beyond that, each row's
    values come from a neighbour graph, and scores have intervals; see `docs/scale.md`.
    `docs/measures.md` defines each score and its rule for ties.

    Parameters
    ----------
    original : array-like of shape (n_rows, n_columns)
        Dense, sparse or on disk. With an AnnData, `reduced` and `labels` may be its keys.
    reduced : spec, array-like, transformer, Plan or None
        A spec such as ``"pca:50"``, the reduced vectors, or a scikit-learn transformer. A fitted
        transformer is applied, and any other is copied and fitted. For a plan, the decoded
        vectors are measured. None judges the labels alone.
    labels : array-like of shape (n_rows,), optional
        Each row's class. Rows with None, NaN or empty text are left out of the label scores.
    ids : array-like of shape (n_rows,), optional
        Each row's name, for `rows` and the report.
    groups : array-like of shape (n_rows,), optional
        Each row's patient, batch or speaker. `nn_error`, `knn_error` and `neighborhood_hit` then
        take neighbours from other groups only, and `nn_error_ungrouped` is the plain error.
        The verdict then rests on that `nn_error` and on `recall_within_groups`.
    unlabelled : value or list, optional
        Further labels that mean none, such as ``-1`` or ``"NA"``.
    use_rep : str, optional
        With an AnnData, the key of `obsm` or the layer to take as the original. The default is
        what Scanpy made the map from, and otherwise `X`.
    align : bool, optional
        False matches rows by position. By default, pandas objects whose index names the same rows
        are matched by it. True insists on that.
    metric, reduced_metric : str or callable
        ``"euclidean"``, ``"cosine"`` and ``"dot"`` are fast; the last gives neighbour and label
        scores only. SciPy's metrics, a function of two rows and ``"precomputed"`` work too. The
        first defaults to ``"euclidean"``, or to what a plan or Scanpy recorded. The second defaults
        to the first or, for a map, to ``"euclidean"``.
    k : int
        How many neighbours each row has.
    factors : sequence of float
        The ratios at which a distance counts as shrunk or stretched. 2 is always measured.
    radii : array-like, optional
        Where curves are measured, in the original's units. The default is a geometric grid.
    scale : float, "fit" or "auto"
        Multiplies reduced distances. ``"fit"`` matches the two mean squared distances. The default
        does so for a map, or any reduction with a unit of its own, and is otherwise 1.
    standardize : bool
        Z-score the original's columns first.
    scores : sequence of str, optional
        Run only the passes that these need, as in ``["recall"]``. Recall always comes, as does any
        score that costs nothing more. `explain` needs every pass, so its default is then False.
    extra : sequence of str
        Further scores by name, such as ``"n2"``. Most cost another pass.
    explain : bool or "auto"
        Add findings, baselines, R_NX and each row's neighbours; see `docs/explain.md`. The default
        does so for reductions to three dimensions or fewer.
    exact : bool, optional
        True compares all pairs, in a time that grows with the square of the rows. False uses a
        neighbour graph. The default goes by the number of rows.
    graph : NeighborGraph, sparse matrix, integer array or str, optional
        The original's neighbours, if you have them already. Text is a key of an AnnData's `obsp`.
        Their recall is measured, and the intervals allow for it.
    sample : int, optional
        Score only this many random rows, each against all rows, and give intervals. With
        ``exact=False`` or a `graph`, all rows are scored, and the intervals rest on this many.
    confidence_level : float
        The confidence level of those intervals.
    client : dask.distributed.Client, optional
        Where the pairs are computed. The default is this machine's cores.
    random_state : int
        Seeds the sample, and the reducers that specs name.
    n_jobs : int, optional
        Threads to use. The default is every core that this process may use.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> result = audit(X, "pca:16", labels=y)
    >>> round(result.scores["recall"].value, 2)
    0.79
    """
    reductions = {} if reduced is None else {default_name(reduced): reduced}
    raw = RawInputs(original, reductions, labels, ids, columns={"groups": groups}, graph=graph)
    raw = resolve_inputs(raw, use_rep, align)
    options = check_options(
        metric=default_metric(metric, raw.reductions, raw.metric),
        reduced_metric=reduced_metric,
        k=k,
        factors=factors,
        radii=radii,
        scale=scale,
        standardize=standardize,
        scores=scores,
        extra=extra,
        explain=explain,
        exact=exact,
        sample=sample,
        confidence_level=confidence_level,
        client=client,
        random_state=random_state,
        n_jobs=n_jobs,
        unlabelled=unlabelled,
    )
    return run_audits(raw, options)[0]


def compare(
    original: MatrixLike,
    reductions: Mapping[str, object] | Sequence[str],
    *,
    labels: ColumnLike | None = None,
    ids: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    use_rep: str | None = None,
    align: bool | None = None,
    exact: bool | None = None,
    graph: object = None,
    **options: Any,
) -> Comparison:
    """Audit several reductions of one original, sharing the work on it.

    `reductions` maps names to anything that `audit` takes, or is a list of specs. The other
    arguments are `audit`'s. The result maps each name to its `Audit`.

    >>> from sklearn.datasets import load_digits
    >>> results = compare(load_digits().data, ["pca:8", "int4"])
    >>> {name: result.reduced.bytes_per_vector for name, result in results.items()}
    {'pca:8': 32, 'int4': 32}
    """
    if isinstance(reductions, list | tuple) and all(isinstance(r, str) for r in reductions):
        reductions = {spec: spec for spec in reductions}
    if not isinstance(reductions, Mapping) or not reductions:
        raise InputError("reductions must be a dict from names to reductions, or a list of specs")
    named = {str(name): reduction for name, reduction in reductions.items()}
    if len(named) < len(reductions):
        raise InputError("two reductions have the same name as text; rename one")
    raw = RawInputs(original, named, labels, ids, columns={"groups": groups}, graph=graph)
    raw = resolve_inputs(raw, use_rep, align)
    options["metric"] = default_metric(options.get("metric"), raw.reductions, raw.metric)
    return Comparison(run_audits(raw, check_options(exact=exact, **options)))


def run_audits(raw: RawInputs, options: Options) -> list[Audit]:
    """Return an audit of each reduction in the resolved inputs or, if none, of the labels."""
    if not raw.reductions and raw.labels is None:
        raise InputError("there is nothing to audit; give a reduction, labels or both")
    check_wanted_scores(options, raw.labels is not None, bool(raw.reductions))
    if options.exact is None and raw.graph is None and set(options.extra) & set(ALL_PAIRS_SCORES):
        options = replace(options, exact=True)
    with call_context(options.n_jobs, executor=options.runner.executor):
        dataset = check_dataset(raw, options, len(raw.reductions))
        if dataset.uses_graph:  # every row is scored, and `sample` only sets the anchors
            dataset = replace(dataset, estimator=Estimator(dataset.n_rows))
        checked = {n: check_reduction(r, n, dataset, options) for n, r in raw.reductions.items()}
        scored = dataset if options.wants(*LABEL_SCORES) else replace(dataset, labels=None)
        is_partial = scored.labels and scored.labels.n_missing
        measure = measure_partly_labelled if is_partial else measure_audits
        whole = without_labels(scored, options) if is_partial else (scored, options)
        graph, explainer = graph_scorer(*whole), Explainer(dataset, options)
        audits: list[Audit] = []
        for batch in _batches(checked, dataset, options):
            measured = with_groups(measure(scored, batch, options, graph), dataset, batch, options)
            audits += map(explainer.explain, measured, batch) if batch else measured
    audits = [replace(each, **provenance(raw, each.rows["row"], each.notes)) for each in audits]
    emit_warnings(note for each in audits for note in each.notes)
    return audits


def _batches(
    checked: dict[str, object], dataset: Dataset, options: Options
) -> Iterator[Reductions]:
    """Apply the reductions, and yield them in batches. With none, yield one empty batch."""
    batch: Reductions = []
    for name, reduction in checked.items():
        n_bytes = sum(reduced.data.memory for reduced in batch)
        if n_bytes > MAX_BATCH_BYTES or len(batch) == MAX_BATCH_SIZE:
            yield batch
            batch = []
        batch.append(apply_reduction(reduction, name, dataset, options))
    yield batch
