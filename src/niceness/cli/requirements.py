"""`--require 'recall>=0.9'`: thresholds that decide the exit status."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from niceness.auditing.result import Audit
from niceness.base.arguments import one_of
from niceness.base.errors import InputError
from niceness.certifying.goal import check_goal
from niceness.certifying.targets.catalog import TARGETS
from niceness.checking.batches.fields import BATCH_SCORES, SCORES_NEEDING_LABELS
from niceness.checking.batches.result import BatchCheck
from niceness.checking.catalog import CHECK_SCORES, SCORES_NEEDING
from niceness.checking.result import Check
from niceness.cli.flags import Arguments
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

    def failure(self, result: Audit | Check | BatchCheck) -> str | None:
        """Return why the result fails, by the unfavourable end of its interval, or None."""
        side, _, name = self.name.rpartition(".")
        score = (getattr(result, side) if side else result).scores.get(name)
        wanted = f"{self.name}{self.comparison}{self.threshold:g} is not met by {result.name}"
        if score is None:
            return f"{wanted}: it is undefined ({result.undefined.get(self.name, 'not measured')})"
        worst = score.low if ">" in self.comparison else score.high
        if _COMPARISONS[self.comparison](worst, self.threshold):
            return None
        return f"{wanted}: it {'is' if score.low == score.high else 'may be'} {worst:.8g}"


def parse_requirement(text: str, has_labels: bool, has_reduction: bool) -> Requirement:
    name, comparison, threshold = _parts(text)
    names = [
        f"{side}{name}"
        for name, score in SCORES.items()
        for side in (("original.", "reduced.") if score.per_space else ("",))
    ]
    name = one_of(name, "score", names)
    if "." in name and not has_labels:
        raise InputError(f"--require {text!r} needs --labels")
    if not name.startswith("original.") and not has_reduction:
        raise InputError(f"--require {text!r} needs --reduce or --reduced")
    return Requirement(name, comparison, threshold)


def parse_check_requirement(text: str, given: Arguments) -> Requirement:
    """Parse a requirement of `check`, and refuse a score that its flags, `given`, rule out."""
    name, comparison, threshold = _parts(text)
    name = one_of(name, "score", BATCH_SCORES if given["batch"] else CHECK_SCORES | BATCH_SCORES)
    needs = SCORES_NEEDING | {"batch": tuple(BATCH_SCORES)}
    needs["labels"] += SCORES_NEEDING_LABELS
    if missing := [flag for flag, names in needs.items() if name in names and not given[flag]]:
        raise InputError(f"--require {text!r} needs --{missing[0]}")
    return Requirement(name, comparison, threshold)


def parse_limits(texts: Sequence[str], given: Arguments) -> dict[str, float]:
    """Return the limits of `certify`: the strictest of its flags', tightened by `--margin`."""
    flagged = {name: given[name] for name in TARGETS}
    limits = check_goal(flagged, 1, given["confidence_level"], is_needed=False).limits
    for text in texts:
        name, comparison, limit = _parts(text)
        target = TARGETS[name := one_of(name, "score", TARGETS)]
        if (">" in comparison) != (target.direction > 0) or not -1 < limit <= 1:
            example = f"{name}>=0.95" if target.direction > 0 else f"{name}<=0.01"
            raise InputError(f"cannot judge --require {text!r}; write it as '{example}'")
        limits[name] = (max if target.direction > 0 else min)(limit, limits.get(name, limit))
    for name in limits:
        if (flag := TARGETS[name].needs) and not given[flag]:
            raise InputError(f"a limit on {name} needs --{flag}")
    if given["margin"]:
        targets = dict.fromkeys(TARGETS) | limits
        return check_goal(targets, 1, given["confidence_level"], given["margin"]).limits
    return limits


def _parts(text: str) -> tuple[str, str, float]:
    if not (match := _FORM.fullmatch(text)):
        raise InputError(
            f"cannot read --require {text!r}; write a score, one of >= <= > <, and a number, "
            "in quotes: 'recall>=0.9'"
        )
    return match[1], match[2], float(match[3])
