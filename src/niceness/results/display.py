"""How results show themselves. The report is imported only when one does."""

from typing import Any

from niceness.data.output import PathLike, write_text


class Displayed:
    def __repr__(self) -> str:
        from niceness.report.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from niceness.report.notebook import notebook_html

        return notebook_html(self)


class Plotted(Displayed):
    def plot(self, ax: Any = None, kind: str | None = None) -> Any:
        """Draw a figure of the report, by default the first, and return its Matplotlib axes.

        An unknown `kind` gets an error that lists those of this result.
        """
        from niceness.report.figures.gallery import plot

        return plot(self, ax, kind)


class Reported(Plotted):
    def to_html(self, path: PathLike) -> None:
        """Write a report in one file, which works offline."""
        from niceness.report.page import page_html

        write_text(path, page_html(self))
