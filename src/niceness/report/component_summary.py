"""The summary of `choose_components`."""

import numpy as np

from niceness.base.wording import counted, number
from niceness.components.result import ComponentChoice
from niceness.report.summary import Summary, Table

# Besides the choice and its range, the short table has these of the numbers tried, and the last.
USUAL_SIZES = (1, 2, 5, 10, 20, 30, 50, 100, 200, 500)


def component_summary(choice: ComponentChoice) -> Summary:
    curve, header = choice.curve, ["components", "error", "above the lowest", ""]
    marks = {choice.best: "lowest", choice.n_components: "chosen"} if choice.has_structure else {}
    rows = {}
    for size, error, high in zip(curve.radius.tolist(), curve.value, curve.high, strict=True):
        excess = f"{error - np.min(curve.value):.4f} ± {high - error:.4f}"
        cells = [f"{size:,}", number(error), "" if size == choice.best else excess]
        rows[size] = [*cells, marks.get(size, "")]
    shown = {*USUAL_SIZES, *marks, choice.low, choice.high, max(rows)}
    meaning = (
        f"the squared error of the mean of a row's {choice.k} nearest neighbours in held-out "
        "columns, where random rows would have 1"
    )
    if choice.uses_labels:
        meaning = (
            f"the share of a row's {choice.k} nearest neighbours that have another label, averaged "
            f"over the classes; random rows would have {number(choice.chance)}"
        )
    source = "the labels" if choice.uses_labels else "held-out columns"
    return Summary(
        f"Principal components of {counted(choice.n_rows, 'row')}, chosen from {source}",
        [choice.verdict],
        Table(header, [row for size, row in rows.items() if size in shown]),
        legend={"error": meaning},
        notes=list(choice.notes),
        all_scores=Table(header, list(rows.values())),
    )
