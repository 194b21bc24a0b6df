"""Figures 7.1 to 7.3."""

from functools import partial

from matplotlib.axes import Axes

from niceness.report.figures.canvas import COLORS, Chart
from niceness.thesis.result import Reproduction


def _draw(curve: str, meaning: str, axes: Axes, result: Reproduction, of: str = "curves") -> None:
    for lines, color in zip(getattr(result, of), COLORS, strict=False):
        axes.plot(lines.radius, getattr(lines, curve), color=color, label=lines.set)
    axes.set(xlabel="radius / diameter", ylabel=meaning, xlim=(0, 1))


FIGURES = {
    "7.1": Chart(
        "Figure 7.1: pairs that PCA shrank",
        "The share of all pairs that PCA at least halved and left closer than the radius. "
        "Lower is better; mind the scale.",
        partial(_draw, "shrunk", "f1: share of all pairs"),
    ),
    "7.1-uncentred": Chart(
        "Figure 7.1 without centring",
        "The same, with columns scaled to [0, 1] and the mean left in, as Algorithm 1 is printed. "
        "The mean then takes most of the 98%, and few dimensions are kept.",
        partial(_draw, "shrunk", "f1: share of all pairs", of="uncentred"),
    ),
    "7.2": Chart(
        "Figure 7.2: PL-Conditional",
        "Among pairs closer than the radius, the share with different labels. "
        "Labels are nice where a line stays low.",
        partial(_draw, "pl_conditional", "close pairs with different labels"),
    ),
    "7.3": Chart(
        "Figure 7.3: PL-Unary",
        "The share of rows with a differently labelled row within the radius. "
        "The later a line rises, the wider the gaps between classes.",
        partial(_draw, "pl_unary", "rows with a close row of another label"),
    ),
}
