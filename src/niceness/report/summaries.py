"""Which summary belongs to which result, and the summaries that take only a few lines."""

from functools import singledispatch
from statistics import fmean
from typing import Any

import numpy as np

from niceness.auditing.profile_result import PairProfile
from niceness.auditing.result import Audit, Comparison
from niceness.base.wording import counted, number, percent
from niceness.certifying.certificate import Certificate
from niceness.checking.learning import LearningCurve
from niceness.report.audit_summary import audit_summary
from niceness.report.plan_summary import certificate_summary, plan_summary
from niceness.report.summary import Summary, Table, estimate
from niceness.shrinking.plan import Plan
from niceness.thesis.result import Cell, Reproduction


@singledispatch
def summarize(result: Any) -> Summary:
    raise TypeError(f"there is no summary of a {type(result).__name__}")


summarize.register(Audit, lambda audit: audit_summary([audit]))
summarize.register(Comparison, lambda comparison: audit_summary(list(comparison.values())))
summarize.register(Plan, plan_summary)
summarize.register(Certificate, certificate_summary)


@summarize.register
def _(profile: PairProfile) -> Summary:
    lines = [[name, estimate(score)] for name, score in profile.scores.items()]
    for name, side in (("original", profile.original), ("reduced", profile.reduced)):
        if side and (curve := side.pl_conditional) and np.isfinite(curve.value).any():
            at = int(curve.high.argmin())
            limits = f"({number(curve.low[at])} to {number(curve.high[at])})"
            where = f"{name} pl_conditional at {curve.radius[at]:.3g}"
            lines.append([where, f"{number(curve.value[at])} {limits}"])
    title = f"{counted(profile.n_pairs, 'random pair')} of {counted(profile.n_rows, 'row')}"
    sentence = (
        f"Intervals hold on this data set with {percent(profile.confidence_level)} confidence."
    )
    return Summary(title, Table(["", "share of pairs"], lines), [sentence])


@summarize.register
def _(curve: LearningCurve) -> Summary:
    points = list(zip(curve.size.tolist(), curve.error.tolist(), strict=True))
    lines = [[f"{size:,}", number(error)] for size, error in points]
    sentences = []
    if len(distinct := sorted(set(points))) > 1:
        (few, before), (many, after) = distinct[-2:]
        sentences.append(
            f"From {few:,} to {many:,} labelled rows, the error goes from {percent(before)} to "
            f"{percent(after)}. The curve says nothing of sizes beyond the data."
        )
    return Summary("Expected 1-NN error", Table(["training rows", "error"], lines), sentences)


@summarize.register
def _(result: Reproduction) -> Summary:
    def both(ours: float, printed: float) -> str:
        return f"{ours:.2f} ({printed:.2f})"

    def cells(name: str, kind: str) -> list[Cell]:
        return [cell for cell in result.table if (cell.set, cell.input) == (name, kind)]

    lines, sentences = [], []
    for curves in result.curves:
        before, after = cells(curves.set, "original"), cells(curves.set, "pca")
        pairs = list(zip(before, after, strict=True))
        gap = both(
            fmean(a.accuracy - b.accuracy for a, b in pairs),
            fmean(a.thesis - b.thesis for a, b in pairs),
        )
        for name, row, last in (
            (f"{curves.set} {curves.dimensions}", before, ""),
            (f"  pca {curves.pca_dimensions}", after, gap),
        ):
            lines.append([name, *(both(cell.accuracy, cell.thesis) for cell in row), last])
    near = sum(abs(cell.accuracy - cell.thesis) <= 1 for cell in result.table)
    peaks = ", ".join(f"{curves.set} {number(curves.shrunk[-1])}" for curves in result.curves)
    sentences = [
        f"{near} of {len(result.table)} cells are within one point of the printed value.",
        f"Figure 7.1 peaks at: {peaks}. The thesis reports up to 0.25. --figures DIR draws "
        "Figures 7.1 to 7.3.",
    ]
    header = ["set, dimensions", *dict.fromkeys(c.classifier for c in result.table), "mean gap"]
    title = "Table 7.1: test accuracy in per cent, with the thesis' in brackets"
    return Summary(title, Table(header, lines), sentences, list(result.notes))
