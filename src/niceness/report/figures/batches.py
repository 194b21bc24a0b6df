"""The figures of a check of batches."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.data.labels import label_as_text
from niceness.report.figures.canvas import COLORS, GREY, Chart

DRAWN_LABELS, DRAWN_BATCHES, MAX_NAME_LENGTH = 20, 20, 18
MARKERS = "os^D"
NAMED_LABELS = 5


class MixingGrid(NamedTuple):
    """`by_batch` with a row for each label and a column for each batch."""

    labels: list[str]
    batches: list[str]
    sizes: np.ndarray
    mixing: np.ndarray
    unmixed: np.ndarray
    remark: str  # on what is left out


def mixing_grid(check: BatchCheck, most_labels: int, most_batches: int) -> MixingGrid:
    """Return the grid. Of too many labels or batches, those with the lowest mixing are kept."""
    table = check.by_batch
    of_cells = table.get("label", np.full(len(table["batch"]), "all rows"))
    axes, kept, cut = [], np.ones(len(of_cells), bool), []
    limits = {"labels": (of_cells, most_labels), "batches": (table["batch"], most_batches)}
    for noun, (values, most) in limits.items():
        lowest: dict[object, float] = {}
        for name, mixing in zip(values.tolist(), table["mixing"], strict=True):
            lowest[name] = np.fmin(lowest.get(name, np.inf), mixing)
        shown = set(sorted(lowest, key=lowest.__getitem__)[:most])
        places = {name: at for at, name in enumerate(n for n in lowest if n in shown)}
        codes = np.array([places.get(name, -1) for name in values.tolist()])
        axes.append(([label_as_text(name) for name in places], codes))
        kept &= codes >= 0
        cut += [f"{most} of {len(lowest):,} {noun}"] * (len(lowest) > most)
    (labels, rows), (batches, columns) = axes

    def spread(name: str, fill: object) -> np.ndarray:
        grid = np.full((len(labels), len(batches)), fill)
        grid[rows[kept], columns[kept]] = table[name][kept]
        return grid

    remark = f" Only the least mixed {' and '.join(cut)} are shown." if cut else ""
    cells = spread("size", 0), spread("mixing", np.nan), spread("unmixed", False)
    return MixingGrid(labels, batches, *cells, remark)


def _short(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"


def _draw_grid(axes: Axes, check: BatchCheck) -> None:
    grid = mixing_grid(check, DRAWN_LABELS, DRAWN_BATCHES)
    image = axes.imshow(grid.mixing, cmap="cividis", vmin=0, vmax=1, aspect="auto")
    axes.figure.colorbar(image, ax=axes, label="mixing")
    rows, columns = np.nonzero(grid.unmixed)
    axes.scatter(columns, rows, s=22, marker="x", color="white", linewidths=1)
    axes.tick_params(labelsize="x-small")
    is_long = sum(map(len, grid.batches)) > 30
    names = list(map(_short, grid.batches))
    axes.set_xticks(range(len(names)), names, rotation=90 * is_long, parse_math=False)
    axes.set_yticks(range(len(grid.labels)), list(map(_short, grid.labels)), parse_math=False)
    axes.set_xlabel("batch, of the least mixed" if grid.remark else "batch")


def _draw_trade_off(axes: Axes, result: BatchCheck | BatchComparison) -> None:
    if isinstance(result, BatchComparison):
        ranks = result.ranks
        points = {
            f"{ranks[name]}. {name}": (check.scores["mixing"], check.scores["conservation"])
            for name, check in result.items()
        }
    else:
        table = result.by_label
        mixing, kept = table["mixing"], table["conservation"]
        axes.scatter(mixing, kept, s=14, color=GREY, clip_on=False)
        worst = np.argsort(np.minimum(mixing, kept))[: min(NAMED_LABELS, np.isfinite(mixing).sum())]
        points = {
            f" {_short(label_as_text(table['label'][i]))}": (mixing[i], kept[i]) for i in worst
        }
    for at, (name, point) in enumerate(points.items()):
        color, marker = COLORS[at % len(COLORS)], MARKERS[at % len(MARKERS)]
        axes.plot(*map(float, point), marker, color=color, label=name, clip_on=False)
    axes.set(xlabel="mixing of batches", ylabel="conservation of labels")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))


def _has_both_sides(result: BatchCheck | BatchComparison) -> bool:
    check = result if isinstance(result, BatchCheck) else result[result.ranking[0]]
    return "overall" in check.scores


MIXING_GRID = Chart(
    "Mixing by label and batch",
    "Yellow is mixed, and dark blue lies apart. A cross marks a batch that is not mixed, and a "
    "blank one has too few rows to judge.",
    _draw_grid,
    lambda check: "mixing" in check.scores,
)
TRADE_OFF = Chart(
    "Mixing against conservation",
    "The top right is best. To the left the batches lie apart, and lower down the labels overlap.",
    _draw_trade_off,
    _has_both_sides,
)
