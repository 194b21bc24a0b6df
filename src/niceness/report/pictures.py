"""Figures as data for a page."""

import base64
import io
import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from niceness.auditing.result import Audit
from niceness.base.errors import printable
from niceness.report.figures.audit import mapped_rows
from niceness.report.figures.canvas import Chart

MAP_SIZE, DPI = (7, 5.2), 150
# The bytes that a page may spend on naming the rows under its maps' pointers.
NAME_BYTES = 800_000


@dataclass(frozen=True)
class Picture:
    chart: Chart
    source: str
    points: dict[str, str] | None = None  # of a map


def picture(chart: Chart, result: Any) -> Picture:
    return Picture(
        chart, _embedded(chart.figure(result), "svg", "svg+xml", dpi=DPI, metadata={"Date": None})
    )


def map_picture(chart: Chart, audit: Audit, n_maps: int) -> Picture:
    """With each dot's place as a share of the picture's width and height."""
    assert audit.positions is not None
    figure, rows = chart.figure(audit, MAP_SIZE), mapped_rows(audit)
    # Several crowded maps share the page's bytes, in smaller pictures and coarser places.
    is_crowded = n_maps * len(rows) > 100_000
    dpi = DPI / n_maps**0.5 if is_crowded else DPI
    source = _embedded(figure, "webp", "webp", dpi=dpi, pil_kwargs={"quality": 80})
    places = (figure.axes[0].transData - figure.transFigure).transform(audit.positions[rows])
    kind, full = ("u1", 2**8 - 1) if is_crowded else ("<u2", 2**16 - 1)
    shares = np.column_stack([places, audit.rows["recall"][rows]]).clip(0, 1)
    points = {"shares": _base64(np.rint(shares * full).astype(kind).tobytes()), "full": str(full)}
    return Picture(chart, source, points)


def row_names(audit: Audit) -> dict[str, Any]:
    """What the pointer shows of each dot, the same for every map of one page."""
    rows = mapped_rows(audit)
    names = {"rows": _base64(audit.rows["row"][rows].astype("<u4").tobytes())}
    columns = [column for column in ("label", "id") if column in audit.rows]
    return names | {c: _shortened(audit.rows[c][rows], NAME_BYTES // len(columns)) for c in columns}


def _shortened(values: np.ndarray, budget: int) -> str:
    """As compressed lines, cut short if they must be."""
    texts = [printable(str(value)) for value in values.tolist()]
    for most in (200, 80, 40, 24, 16, 8, 4, 1):
        lines = (text if len(text) <= most else f"{text[:most]}…" for text in texts)
        if len(packed := _base64(zlib.compress("\n".join(lines).encode()))) <= budget:
            break
    return packed


def _embedded(figure: Figure, kind: str, media: str, **options: Any) -> str:
    buffer = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text
        figure.savefig(buffer, format=kind, **options)
    return f"data:image/{media};base64,{_base64(buffer.getvalue())}"


def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
