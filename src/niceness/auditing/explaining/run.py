"""Adding baselines and findings to the audits of one original."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from niceness.auditing.assembly import map_positions
from niceness.auditing.explaining import baselines
from niceness.auditing.explaining.by_label import group_table
from niceness.auditing.explaining.group_distances import GroupDistances
from niceness.auditing.explaining.groups import Fault, Groups, kmeans_groups
from niceness.auditing.explaining.merges import merge_findings
from niceness.auditing.explaining.neighbors import ROWS_PER_GROUP, GroupSample, sample_groups
from niceness.auditing.explaining.splits import GroupPieces, find_pieces, split_finding
from niceness.auditing.fields import MIN_ANCHORS
from niceness.auditing.parts import Grouping, UnsampledNeighbors
from niceness.auditing.result import Audit
from niceness.base.executor import ThreadExecutor
from niceness.base.progress import progress_stage
from niceness.base.values import Estimate
from niceness.base.wording import counted, percent
from niceness.engine.spaces.low_dimensional import LowDimensionalSpace
from niceness.inputs.dataset import Dataset, Representation
from niceness.inputs.options import Options
from niceness.outputs.finding import Finding

# Up to the first many rows, baselines and R_NX are exact. Beyond, they use the second many anchors.
MAX_EXACT_ROWS, N_ANCHORS = 3000, 1000
# With a graph they use this many, since more would take longer than all the rest of the audit.
N_GRAPH_ANCHORS = 250
# A row is misplaced when this fraction of all rows, and this many times k, are nearer to it than
# any of its true neighbours.
MISPLACED_FRACTION, MISPLACED_TIMES_K = 0.02, 5


class Explainer:
    """Explains audits, and caches what several reductions of one original share."""

    def __init__(self, dataset: Dataset, options: Options) -> None:
        self.dataset, self.options = dataset, options
        # By width, metric and whether the scale is fitted.
        self._pca_scores: dict[tuple[int, str, bool], dict[str, Estimate] | None] = {}

    @cached_property
    def clusters(self) -> Groups:
        return kmeans_groups(self.dataset.space, self.options.seed)

    @cached_property
    def groups(self) -> Groups:
        labels = self.dataset.labels
        return Groups(labels.codes, labels.names, are_labels=True) if labels else self.clusters

    @cached_property
    def group_distances(self) -> GroupDistances:
        """The distances between groups, or between clusters if the labels are too few to rank."""
        space, seed = self.dataset.space, self.options.seed
        own = GroupDistances(self.groups, space, seed)
        return own if own.has_enough_groups else GroupDistances(self.clusters, space, seed)

    @cached_property
    def baseline_dataset(self) -> Dataset:
        """The data set with the queries that baselines and R_NX are measured on."""
        dataset, options = self.dataset, self.options
        n_anchors = N_GRAPH_ANCHORS if dataset.uses_graph else N_ANCHORS
        count = MAX_EXACT_ROWS if dataset.n_rows <= MAX_EXACT_ROWS else n_anchors
        estimator = dataset.estimator.at_most(count, options.confidence_level, options.seed)
        is_labelled = dataset.labels and not dataset.labels.n_missing
        return replace(dataset, estimator=estimator, labels=dataset.labels if is_labelled else None)

    def explain(self, audit: Audit, reduced: Representation) -> Audit:
        """Return the audit with baselines and findings, if the options want them for it."""
        if not self.options.explains(reduced.width):
            return audit
        with progress_stage("Measuring baselines"):
            audit = self._add_baselines(audit, reduced)
        with progress_stage("Looking for faults"):
            return self._add_findings(audit, reduced)

    def _add_baselines(self, audit: Audit, reduced: Representation) -> Audit:
        dataset, options = self.baseline_dataset, self.options
        # Unlabelled rows, shuffled as one group, would score no better than chance.
        order = (self.groups if dataset.labels else self.clusters).shuffle_within(options.seed)
        others = [replace(reduced.subset(order), name="clusters")]
        key = (baselines.pca_width(dataset, reduced), reduced.metric, reduced.has_own_unit)
        if key not in self._pca_scores:
            others += filter(None, [baselines.pca_baseline(dataset, reduced, options)])
        scores = baselines.baseline_scores(dataset, others, options)
        if dataset.n_rows > 2:
            curve, areas = baselines.measure_rnx(dataset, [reduced, *others], options)
            audit = replace(audit, scores=audit.scores | {"rnx_auc": areas[0]}, rnx=curve)
            for other, area in zip(others, areas[1:], strict=True):
                scores[other.name]["rnx_auc"] = area
        if pca_scores := self._pca_scores.setdefault(key, scores.get("pca")):
            scores["pca"] = pca_scores
        chance = baselines.chance_scores(dataset.n_rows, options.k, self.groups)
        return replace(audit, baselines={"chance": chance, **scores})

    def _add_findings(self, audit: Audit, reduced: Representation) -> Audit:
        groups, original, seed = self.groups, self.dataset.space, self.options.seed
        sample = sample_groups(audit, original, reduced.space, groups, self.options)
        pieces_of = partial(find_pieces, original=original, reduced=reduced.space, seed=seed)
        pieces = ThreadExecutor().map(pieces_of, groups.members, "Looking for islands")
        faults, harmed = self._merges_and_splits(sample, pieces)
        correlation, global_finding = self.group_distances.compare(reduced.space)
        if self.dataset.groups is not None:  # these distances may only be those between batches
            global_finding = None
        purities = groups.purities(sample.rows, sample.neighbors)
        if not groups.are_labels:
            clusters = groups.names[groups.codes[audit.rows["row"]]]
            audit = replace(audit, rows=audit.rows | {"cluster": clusters})
        misplaced = _misplaced_finding(
            audit, groups, isinstance(reduced.space, LowDimensionalSpace)
        )
        is_undersampled = groups.counts_among(sample.rows) < groups.sizes.clip(max=MIN_ANCHORS)
        return replace(
            audit,
            findings=(*faults, *filter(None, [global_finding, misplaced])),
            by_label=group_table(audit, sample, groups, pieces),
            _is_undersampled=bool(is_undersampled.any()),
            _grouping=Grouping(groups.are_labels, *purities, harmed, correlation),
            _bystanders=_unsampled_neighbors(audit, sample, reduced) if audit.sample else None,
        )

    def _merges_and_splits(
        self, sample: GroupSample, pieces: list[GroupPieces]
    ) -> tuple[list[Finding], float]:
        """Return those findings, most severe first, and the fraction of rows that they harm."""
        groups, names = self.groups, self.groups.names.tolist()
        torn = (code for code, each in enumerate(pieces) if each.is_split)
        splits = [split_finding(names[code], groups.members[code], pieces[code]) for code in torn]
        # The original's clusters may be the user's batches, which a reduction does well to merge.
        judges_clusters = self.dataset.groups is None
        unlabelled = self._unlabelled_merges(sample) if judges_clusters else []
        merges = merge_findings(groups, sample.rows, sample.neighbors)
        ranked = [*(merges if groups.are_labels or judges_clusters else ()), *splits, *unlabelled]
        faults = [finding for _, finding in sorted(ranked, key=lambda pair: -pair[0])]
        named = {name for finding in faults for name in finding.labels}
        harmed = groups.sizes[[name in named for name in names]].sum() / groups.sizes.sum()
        without_label = sum(severity for severity, _ in unlabelled) / self.dataset.n_rows
        return faults, max(float(harmed), min(1, without_label))

    def _unlabelled_merges(self, sample: GroupSample) -> list[Fault]:
        """Return the merges of clusters that have too few labelled rows for labels to show them."""
        if not (labels := self.dataset.labels) or not labels.n_missing:
            return []
        clusters = self.clusters
        needed = np.minimum(ROWS_PER_GROUP, clusters.sizes / 2)
        unlabelled = set(clusters.names[clusters.counts_among(labels.rows) < needed].tolist())
        merges = merge_findings(clusters, sample.rows, sample.neighbors)
        return [(severity, merge) for severity, merge in merges if unlabelled & set(merge.labels)]


def _unsampled_neighbors(
    audit: Audit, sample: GroupSample, reduced: Representation
) -> UnsampledNeighbors | None:
    listed = np.column_stack([sample.rows, sample.listed.original, sample.listed.reduced])
    rows = np.setdiff1d(listed, audit.rows["row"])
    positions = map_positions(reduced, rows)
    return None if positions is None else UnsampledNeighbors(rows, positions)


def _misplaced_finding(audit: Audit, groups: Groups, is_counted: bool) -> Finding | None:
    """`is_counted` says whether `rows_between` is exact even with a graph, as it is in a map."""
    scores = audit.rows["misplaced"]
    min_between = max(MISPLACED_FRACTION * audit.n_rows, MISPLACED_TIMES_K * audit.k)
    far = np.flatnonzero(audit.rows["rows_between"] >= min_between)
    if not (count := len(far)):
        return None
    rows = audit.rows["row"][far[np.argsort(-scores[far], kind="stable")]]
    codes, counts = np.unique(groups.codes[rows][groups.codes[rows] >= 0], return_counts=True)
    names = tuple(groups.names[codes[np.argsort(-counts, kind="stable")]].tolist())
    rows_text = counted(count, "sampled row" if audit.sample else "row")
    verb, own, them = ("lies", "its", "it") if count == 1 else ("lie", "their", "them")
    neighbors = f"{own} true neighbours"
    if audit.graph and audit.graph.recall.low < 1:
        neighbors = f"the neighbours that the graph found for {them}"
    text = f"{rows_text} ({percent(count / len(scores))}) {verb} far from all {neighbors}."
    if audit.graph and not is_counted:
        text = f"About {text}"
    return Finding("misplaced", text, rows, names)
