"""All that results ask of this package. Matplotlib is imported only for a figure or a page."""

from typing import Any

from niceness.report.notebook import notebook_html
from niceness.report.terminal import plain_text


def as_text(result: Any) -> str:
    return plain_text(result)


def as_fragment(result: Any) -> str:
    return notebook_html(result)


def as_figure(result: Any, axes: Any, kind: str | None) -> Any:
    from niceness.report.figures.gallery import plot

    return plot(result, axes, kind)


def as_page(result: Any) -> str:
    from niceness.report.page import page_html

    return page_html(result)
