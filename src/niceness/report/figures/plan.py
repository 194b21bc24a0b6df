"""A plan's frontier."""

from functools import partial

from matplotlib.axes import Axes

from niceness.report.figures.canvas import COLORS, GREY, Chart, in_bytes
from niceness.results.plan import Plan


def _frontier(score: str, axes: Axes, plan: Plan) -> None:
    groups: dict[str, list[tuple[int, float]]] = {}
    for tried in plan.frontier:
        if tried.stage != "certification":
            name = "baselines" if tried.stage == "baseline" else tried.family
            groups.setdefault(name, []).append((tried.bytes_per_vector, tried.scores[score]))
    colors = {"baselines": GREY} | dict(zip(("native", "faiss", "portable"), COLORS, strict=False))
    for name, points in groups.items():
        axes.plot(*zip(*points, strict=True), "o", ms=4, color=colors.get(name), label=name)
    found = plan.certificate[score]
    axes.plot(plan.bytes_per_vector, found.value, "*", ms=12, color="black", label="certified")
    if 0 < (target := found.low if score == "recall" else found.high) < 1:
        axes.axhline(target, color=GREY, linestyle="--", linewidth=1)
    in_bytes(axes)
    axes.set_ylabel(f"recall@{plan.certificate.k}" if score == "recall" else "accuracy lost")


FRONTIERS = {
    "recall": Chart(
        "Size against recall",
        "Each dot is a codec tried on the pilot queries, and the dashed line is the target. Higher "
        "and further left is better. The star is the certified codec, measured on the other "
        "queries.",
        partial(_frontier, "recall"),
    ),
    "accuracy_loss": Chart(
        "Size against lost accuracy",
        "The same codecs by the k-NN accuracy that they lost; lower is better. A few queries "
        "decide "
        "this, so the dots scatter and the certified codec is larger than the first that looks "
        "good.",
        partial(_frontier, "accuracy_loss"),
        lambda plan: "accuracy_loss" in plan.certificate,
    ),
}
