"""The error against the number of principal components."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from niceness.components.result import ComponentChoice, ComponentCurve
from niceness.report.figures.canvas import COLORS, GREY, Chart


def _curve(axes: Axes, curve: ComponentCurve) -> None:
    axes.semilogx(curve.radius, curve.value, "o-", color=COLORS[0], markersize=3)
    axes.fill_between(curve.radius, curve.low, curve.high, color=COLORS[0], alpha=0.2, lw=0)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="principal components", ylabel="error")


def _choice(axes: Axes, choice: ComponentChoice) -> None:
    _curve(axes, choice.curve)
    if choice.uses_labels:
        axes.set_ylabel("share of neighbours with another label")
    else:
        axes.set_ylabel("held-out error (random neighbours: 1)")
    if not choice.has_structure:
        axes.axhline(choice.chance, color=GREY, linestyle="--", label="random neighbours")
        return
    axes.axvline(choice.n_components, color=COLORS[1], label=f"chosen: {choice.n_components}")
    if choice.low < choice.high:
        label = f"range: {choice.low} to {choice.high}"
        axes.axvspan(choice.low, choice.high, color=GREY, alpha=0.15, lw=0, label=label)


CHOICE_CHARTS = {"error": Chart("Error by number of components", "", _choice)}
CURVE_CHARTS = {"value": Chart("", "", _curve)}
