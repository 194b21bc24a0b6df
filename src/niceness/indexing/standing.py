"""What an index knows of itself beside its rows, and the form in which that is saved."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from niceness.base.strict_json import attributes, entries
from niceness.base.wording import counted
from niceness.certifying.certificate import Certificate, read_certificate
from niceness.certifying.measured import Measured, read_frontier, write_frontier
from niceness.certifying.saved import write_certificate
from niceness.indexing.sizes import Forecast

_PLAIN_KEYS = ("effort", "certified_effort", "recall", "next_id", "n_given", "n_added", "n_removed")
_FORECAST_KEYS = ("code_bytes", "bytes_per_vector", "rows_scanned", "cost")
# With the frontier and the forecasts cut to these lengths, a header keeps within its bytes.
MOST_MEASURED, MOST_FORECASTS, HEADER_BYTES = 20, 12, 8000


@dataclass(frozen=True)
class Standing:
    certificate: Certificate
    effort: int
    certified_effort: int
    recall: float  # the target
    frontier: tuple[Measured, ...]
    forecasts: tuple[Forecast, ...]
    columns: tuple[str, ...] | None
    next_id: int | None  # if the index numbers its rows itself
    n_given: int  # rows that it was built from, with any marked as queries
    n_added: int = 0  # since it was certified
    n_removed: int = 0

    def is_in_order(self, count: int, n_rows: int) -> bool:
        """Whether a table of `count` rows follows the index's order, and not its row numbers."""
        return count == n_rows and (
            self.next_id is None or count not in (self.n_given, self.next_id)
        )

    def changes(self) -> list[str]:
        return [
            *[f"{counted(self.n_added, 'row')} added"] * bool(self.n_added),
            *[f"{counted(self.n_removed, 'row')} removed"] * bool(self.n_removed),
            *[f"its effort set to {self.effort}"] * (self.effort != self.certified_effort),
        ]

    def shown_certificate(self) -> Certificate:
        if not (changes := self.changes()):
            return self.certificate
        note = (
            f"The index has changed, with {' and '.join(changes)}. This certificate speaks of the "
            "rows it was built on or last certified on, at the effort it had then; index.certify "
            "or index.tune renews it."
        )
        return replace(self.certificate, notes=(note, *self.certificate.notes))

    def renewed(self, certificate: Certificate, effort: int, **more: Any) -> "Standing":
        fresh = replace(self, effort=effort, certified_effort=effort, n_added=0, n_removed=0)
        return replace(fresh, certificate=certificate, **more)


def thinned(items: tuple[Any, ...], most: int, kept: int) -> tuple[Any, ...]:
    """Evenly spaced ones, with the first, the last and that at `kept`."""
    places = {kept % len(items), *np.linspace(0, len(items) - 1, most - 1).round().astype(int)}
    return tuple(items[place] for place in sorted(places))


def write_standing(standing: Standing) -> dict[str, Any]:
    return attributes(standing, (*_PLAIN_KEYS, "columns")) | {
        "certificate": write_certificate(standing.certificate),
        "frontier": write_frontier(standing.frontier),
        "forecasts": [attributes(forecast, _FORECAST_KEYS) for forecast in standing.forecasts],
    }


def read_standing(header: dict[str, Any]) -> Standing:
    return Standing(
        certificate=read_certificate(header["certificate"]),
        frontier=read_frontier(header["frontier"]),
        forecasts=tuple(Forecast(**entries(f, _FORECAST_KEYS)) for f in header["forecasts"]),
        columns=header["columns"] and tuple(header["columns"]),
        **entries(header, _PLAIN_KEYS),
    )
