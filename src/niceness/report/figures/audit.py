"""An audit's figures, other than its curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from niceness.auditing.result import Audit, Comparison
from niceness.report.figures.canvas import COLORS, GREY, Chart, in_bytes

MOST_POINTS = 60_000


def mapped_rows(audit: Audit) -> np.ndarray:
    """Places in `rows`, in drawing order: at random, so that no colour hides the others."""
    return np.random.default_rng(0).permutation(len(audit.rows["row"]))[:MOST_POINTS]


def _has_rows(audit: Audit) -> bool:
    return "recall" in audit.rows


def _map(axes: Axes, audit: Audit) -> None:
    assert audit.positions is not None
    rows = mapped_rows(audit)
    size, recalls = np.clip(15_000 / len(rows), 1.5, 40), audit.rows["recall"][rows]
    top = max(1 / audit.k, float(np.quantile(recalls, 0.999, method="higher")))
    x, y = audit.positions[rows].T
    dots = axes.scatter(
        x, y, size, recalls, cmap="viridis", vmin=0, vmax=top, lw=0, rasterized=True
    )
    axes.figure.colorbar(dots, ax=axes, label=f"recall@{audit.k}", shrink=0.7)
    axes.set_aspect("equal", "datalim")


def _recalls(axes: Axes, audit: Audit) -> None:
    steps = min(audit.k, 20)
    counts = np.bincount(np.rint(audit.rows["recall"] * steps).astype(int), minlength=steps + 1)
    axes.bar(np.arange(steps + 1) / steps, counts / counts.sum(), 0.8 / steps, color=COLORS[0])
    axes.set(xlabel=f"recall@{audit.k}", ylabel="share of rows")


def _shepard(axes: Axes, audit: Audit) -> None:
    assert audit.shepard
    x, y = (
        np.minimum(edges, 1.1 * edges[np.isfinite(edges)].max() or 1)
        for edges in (audit.shepard.original_edges, audit.shepard.reduced_edges)
    )
    counts = np.ma.masked_equal(audit.shepard.counts.T, 0)
    norm = LogNorm(1, max(10, counts.max()))
    cells = axes.pcolormesh(x, y, counts, norm=norm, cmap="viridis_r", rasterized=True)
    axes.figure.colorbar(cells, ax=axes, label="pairs")
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    axes.set(
        xlabel="original distance", ylabel="reduced distance", xlim=(0, x[-1]), ylim=(0, y[-1])
    )


def _sizes(axes: Axes, comparison: Comparison) -> None:
    for place, audit in enumerate(comparison.values()):
        assert audit.reduced
        recall, size = audit.scores["recall"], audit.reduced.bytes_per_vector
        errors = [[recall.value - recall.low], [recall.high - recall.value]]
        marker, color = "osD^v"[place // len(COLORS) % 5], COLORS[place % len(COLORS)]
        axes.errorbar(size, recall.value, errors, fmt=marker, color=color, label=f" {audit.name}")
    in_bytes(axes)
    axes.set(ylabel=f"recall@{audit.k}")


ROWS = {
    "map": Chart(
        "Where the picture misleads",
        "Each dot is a row, coloured by the share of its true neighbours that are also its "
        "neighbours here. Dark dots sit among rows that they were not nearest to.",
        _map,
        lambda audit: audit.positions is not None,
    ),
    "shepard": Chart(
        "Distances before and after (Shepard diagram)",
        "Darker cells hold more pairs. Pairs on the dashed line kept their distance; those below "
        "shrank, and those above grew.",
        _shepard,
        lambda audit: audit.shepard,
    ),
    "recall": Chart(
        "Recall by row",
        "How many rows kept each share of their neighbours. A tail on the left shows rows that "
        "fare much worse than the mean.",
        _recalls,
        _has_rows,
    ),
}
SIZES = Chart(
    "Size against recall",
    "Each point is a reduction. Higher and further left is better.",
    _sizes,
    lambda comparison: all(audit.reduced for audit in comparison.values()),
)
