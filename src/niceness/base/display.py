"""How results show themselves."""

from typing import Any

from niceness.base.output import PathLike, write_text


def report() -> Any:
    """The one way from a result up to `report`, which is imported when first needed."""
    from niceness.report import views

    return views


class Displayed:
    def __repr__(self) -> str:
        return report().as_text(self)

    def _repr_html_(self) -> str:
        return report().as_fragment(self)


class Plotted(Displayed):
    def plot(self, ax: Any = None, kind: str | None = None) -> Any:
        """Draw a figure of the report, by default the first, and return its Matplotlib axes.

        An unknown `kind` gets an error that lists those of this result.
        """
        return report().as_figure(self, ax, kind)


class Reported(Plotted):
    def to_html(self, path: PathLike) -> None:
        """Write a report in one file, which works offline."""
        write_text(path, report().as_page(self))
