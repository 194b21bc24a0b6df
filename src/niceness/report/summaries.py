"""Which summary belongs to which result, and the summaries that take only a few rows."""

from functools import singledispatch

import numpy as np

from niceness.auditing.profile_result import PairProfile
from niceness.auditing.result import Audit, Comparison
from niceness.base.wording import counted, number, percent
from niceness.certifying.certificate import Certificate
from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.checking.learning import LearningCurve
from niceness.checking.result import Check, CheckComparison
from niceness.components.result import ComponentChoice
from niceness.graphs.result import NeighborGraph
from niceness.indexing.index import Index
from niceness.labelling.result import PropagatedLabels
from niceness.outputs.label_certificate import LabelCertificate
from niceness.report.audit_summary import audit_summary
from niceness.report.batch_summary import batch_summary
from niceness.report.certificate_summary import certificate_summary, tuning_summary
from niceness.report.check_summary import check_summary
from niceness.report.component_summary import component_summary
from niceness.report.graph_summary import graph_summary
from niceness.report.index_summary import index_summary
from niceness.report.label_summary import label_certificate_summary, propagated_summary
from niceness.report.plan_summary import plan_summary
from niceness.report.split_summary import split_summary
from niceness.report.summary import Summary, Table, format_estimate
from niceness.report.thesis_summary import reproduction_summary
from niceness.shrinking.plan import Plan
from niceness.splitting.run import Split
from niceness.thesis.result import Reproduction
from niceness.tuning.result import Tuning


@singledispatch
def summarize(result: object) -> Summary:
    raise TypeError(f"there is no summary of a {type(result).__name__}")


summarize.register(Audit, lambda audit: audit_summary([audit]))
summarize.register(Comparison, lambda comparison: audit_summary(list(comparison.values())))
summarize.register(Reproduction, reproduction_summary)
summarize.register(Plan, plan_summary)
summarize.register(Check, check_summary)
summarize.register(CheckComparison, check_summary)
summarize.register(ComponentChoice, component_summary)
summarize.register(BatchCheck, batch_summary)
summarize.register(BatchComparison, batch_summary)
summarize.register(Index, index_summary)
summarize.register(NeighborGraph, graph_summary)
summarize.register(PropagatedLabels, propagated_summary)
summarize.register(LabelCertificate, label_certificate_summary)
summarize.register(Split, split_summary)
summarize.register(Tuning, tuning_summary)
summarize.register(Certificate, certificate_summary)


@summarize.register
def _(profile: PairProfile) -> Summary:
    rows = [[name, format_estimate(score)] for name, score in profile.scores.items()]
    for name, side in (("original", profile.original), ("reduced", profile.reduced)):
        if side and (curve := side.pl_conditional) and np.isfinite(curve.value).any():
            at = int(curve.high.argmin())
            limits = f"({number(curve.low[at])} to {number(curve.high[at])})"
            where = f"{name} pl_conditional at {curve.radius[at]:.3g}"
            rows.append([where, f"{number(curve.value[at])} {limits}"])
    title = f"{counted(profile.n_pairs, 'random pair')} of {counted(profile.n_rows, 'row')}"
    sentence = (
        f"Intervals hold on this data set with {percent(profile.confidence_level)} confidence."
    )
    if profile.reduced:
        sentence += f" Reduced distances are multiplied by {profile.scale:.4g}."
    return Summary(title, [sentence], Table(["", "share of pairs"], rows))


@summarize.register
def _(curve: LearningCurve) -> Summary:
    points = list(zip(curve.size.tolist(), curve.error.tolist(), strict=True))
    rows = [[f"{size:,}", number(error)] for size, error in points]
    sentences = []
    if len(distinct := sorted(set(points))) > 1:
        (few, before), (many, after) = distinct[-2:]
        sentences.append(
            f"From {few:,} to {many:,} labelled rows, the error goes from {percent(before)} to "
            f"{percent(after)}. The curve says nothing of sizes beyond the data."
        )
    header = ["training rows", "error"]
    if curve.error_ungrouped is not None:
        header = ["training rows", "from other groups", "from any row"]
        rows = [[*row, number(e)] for row, e in zip(rows, curve.error_ungrouped, strict=True)]
    return Summary(
        "Expected 1-NN error, with each label taken as a class",
        sentences,
        Table(header, rows),
        notes=list(curve.notes),
    )
