"""How results show themselves. The report is imported only when one does."""


class Displayed:
    def __repr__(self) -> str:
        from niceness.report.terminal import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from niceness.report.notebook import notebook_html

        return notebook_html(self)
