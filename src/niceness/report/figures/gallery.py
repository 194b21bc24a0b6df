"""Which figures each kind of result has."""

from matplotlib.axes import Axes

from niceness.auditing.profile_result import PairProfile
from niceness.auditing.result import Audit, Comparison
from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.base.values import Curve
from niceness.certifying.certificate import Certificate
from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.checking.learning import LearningCurve
from niceness.checking.result import Check, CheckComparison
from niceness.components.result import ComponentChoice, ComponentCurve
from niceness.indexing.index import Index
from niceness.report.figures import audit, curves, plan, thesis
from niceness.report.figures.batches import MIXING_GRID, TRADE_OFF
from niceness.report.figures.canvas import COLORS, SIZE, Chart
from niceness.report.figures.components import CHOICE_CHARTS, CURVE_CHARTS
from niceness.report.figures.index import INDEX_CHARTS
from niceness.report.figures.tuning import BY_QUERY, TUNING_CHARTS
from niceness.shrinking.plan import Plan
from niceness.thesis.result import Reproduction
from niceness.tuning.result import Tuning


def _learning(axes: Axes, curve: LearningCurve) -> None:
    order = curve.size.argsort()
    axes.semilogx(curve.size[order], curve.error[order], "o-", color=COLORS[0])
    if curve.error_ungrouped is not None:
        axes.lines[-1].set_label("from other groups")
        axes.plot(
            curve.size[order],
            curve.error_ungrouped[order],
            "o--",
            color=COLORS[1],
            label="from any row",
        )
    axes.set(xlabel="training rows", ylabel="expected 1-NN error", ylim=(0, None))


CHARTS: dict[type, dict[str, Chart]] = {
    Audit: audit.ROWS | curves.CURVES,
    Comparison: {"recall": audit.SIZES, "rnx": audit.RNX},
    PairProfile: curves.CURVES,
    Check: curves.CHECK_CURVES,
    CheckComparison: curves.CHECK_CURVES,
    BatchCheck: {"mixing": MIXING_GRID, "trade_off": TRADE_OFF},
    BatchComparison: {"trade_off": TRADE_OFF},
    Plan: plan.FRONTIERS,
    Certificate: {"queries": BY_QUERY},
    Index: INDEX_CHARTS,
    Tuning: TUNING_CHARTS,
    Reproduction: thesis.FIGURES,
    LearningCurve: {"error": Chart("Learning curve", "", _learning)},
    ComponentChoice: CHOICE_CHARTS,
    ComponentCurve: CURVE_CHARTS,
    Curve: {"value": Chart("", "", lambda axes, c: curves.draw_curves(axes, {"": c}, "share"))},
}


def charts_of(result: object) -> dict[str, Chart]:
    charts = next(charts for kind, charts in CHARTS.items() if isinstance(result, kind))
    return {name: chart for name, chart in charts.items() if chart.applies(result)}


def plot(result: object, axes: Axes | None, kind: str | None) -> Axes:
    if not (charts := charts_of(result)):
        is_exact = isinstance(result, Plan | Index | Certificate)
        cause = "nothing was measured" if is_exact else "this result has no curves"
        raise InputError(f"there is nothing to plot: {cause}")
    chart = charts[next(iter(charts)) if kind is None else one_of(kind, "kind of plot", charts)]
    if axes is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(figsize=SIZE, layout="constrained")
    axes.set_title(chart.title, fontsize="medium")
    return chart.draw_on(axes, result)
