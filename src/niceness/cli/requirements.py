"""`--require 'recall>=0.9'`: thresholds that decide the exit status."""

import operator
import re
from dataclasses import dataclass

from niceness.auditing.result import Audit
from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.measures.catalog import SCORES

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(r"\s*([\w.]+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Requirement:
    name: str
    comparison: str
    threshold: float

    @property
    def extra(self) -> str | None:
        """The extra score that must be measured to judge it."""
        name = self.name.rpartition(".")[2]
        return name if SCORES[name].is_extra else None

    def failure(self, audit: Audit) -> str | None:
        """Why the audit falls short, judged by the unfavourable end of the interval."""
        side, _, name = self.name.rpartition(".")
        score = (getattr(audit, side) if side else audit).scores.get(name)
        wanted = f"{self.name}{self.comparison}{self.threshold:g} is not met by {audit.name}"
        if score is None:
            return f"{wanted}: it is undefined ({audit.undefined.get(self.name, 'not measured')})"
        worst = score.low if ">" in self.comparison else score.high
        if _COMPARISONS[self.comparison](worst, self.threshold):
            return None
        return f"{wanted}: it {'is' if score.low == score.high else 'may be'} {worst:.8g}"


def parse_requirement(text: str, has_labels: bool, has_reduction: bool) -> Requirement:
    match = _FORM.fullmatch(text)
    if not match:
        raise InputError(
            f"cannot read --require {text!r}; write a score, one of >= <= > <, and a number, "
            "in quotes: 'recall>=0.9'"
        )
    names = [
        f"{side}{name}"
        for name, score in SCORES.items()
        for side in (("original.", "reduced.") if score.per_space else ("",))
    ]
    name = one_of(match[1], "score", names)
    if "." in name and not has_labels:
        raise InputError(f"--require {text!r} needs --labels")
    if not name.startswith("original.") and not has_reduction:
        raise InputError(f"--require {text!r} needs --reduce or --reduced")
    return Requirement(name, match[2], float(match[3]))
