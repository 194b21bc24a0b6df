"""`ComponentChoice`, the result of `choose_components`, and its curve."""

from dataclasses import dataclass

from niceness.base.display import Plotted
from niceness.base.serialising.documents import Saved
from niceness.base.values import Curve, Frozen
from niceness.base.wording import counted, percent


@dataclass(frozen=True, eq=False, repr=False)
class ComponentCurve(Curve):
    """The error at each number of components, which is its `radius`.

    `low` and `high` show the uncertainty of each error's difference from the lowest.
    """

    def __repr__(self) -> str:
        return f"Curve(1 to {self.radius[-1]} components, lowest error {self.value.min():.4g})"


@dataclass(frozen=True, eq=False, repr=False)
class ComponentChoice(Frozen, Plotted, Saved):
    """How many principal components to keep, and the range from `low` to `high` that does as well.

    `best` had the lowest error. In `curve`, `radius` holds the numbers tried and `value` their
    errors, with limits for the difference from the lowest. `chance` is the error of random
    neighbours. If no number clearly beat that, `has_structure` is False and `n_components` is
    the largest tried. If `tolerance` is not 0, the range was widened to numbers that give up at
    most this share of the gain over chance. `n_possible` is the largest number that could have
    been tried, and `n_rows` the rows that were used.
    """

    n_components: int
    low: int
    high: int
    best: int
    curve: ComponentCurve
    chance: float
    has_structure: bool
    tolerance: float
    uses_labels: bool
    n_possible: int
    n_rows: int
    n_tested: int
    k: int
    confidence_level: float
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """The choice and how firm it is, in a few sentences."""
        largest = int(self.curve.radius[-1])
        target = "the labels" if self.uses_labels else "held-out columns"
        if not self.has_structure:
            return (
                f"No structure was found: with up to {counted(largest, 'component')}, the nearest "
                f"neighbours predict {target} no better than random rows, as far as "
                f"{counted(self.n_tested, 'row')} can tell. Nothing shows which components to "
                f"drop, so n_components is {largest}, the largest number tried."
            )
        sentences = [f"Keep {counted(self.n_components, 'component')}.", self._range_sentence()]
        if self.best == largest or (self.tolerance and self.n_components < self.high == largest):
            where = "is lowest at" if self.best == largest else "falls until close to"
            more = "raise max_components to try more"
            if largest == self.n_possible:
                more = "these data allow no more" + ("" if self.uses_labels else " to be tested")
            sentences.append(f"The error {where} {largest}, the largest number tried; {more}.")
        return " ".join(sentences)

    def _range_sentence(self) -> str:
        confidence = f"{percent(self.confidence_level)} confidence"
        if self.low == self.high:
            return f"Every other number tried has a higher error, with {confidence}."
        if self.tolerance:
            return (
                f"From {self.low} to {self.high}, the gain over random neighbours is at least "
                f"{percent(1 - self.tolerance)} of the best, or cannot be told from it."
            )
        return f"The best number lies between {self.low} and {self.high}, with {confidence}."
