"""A result's summary, in a form that the terminal, a notebook and a page can each lay out."""

import math
from dataclasses import dataclass, field

from niceness.base.values import Estimate
from niceness.base.wording import number


@dataclass(frozen=True)
class Table:
    header: list[str]
    lines: list[list[str]]


@dataclass(frozen=True)
class Summary:
    title: str
    table: Table
    sentences: list[str]
    notes: list[str] = field(default_factory=list)
    next_step: str = ""
    terms: dict[str, str] = field(default_factory=dict)  # that a page explains
    answers: list[str] = field(default_factory=list)  # that come before the table
    findings: list[str] = field(default_factory=list)


def estimate(score: Estimate | None) -> str:
    if score is None:
        return "-"
    if score.low == score.high:
        return number(score.value)
    if score.high == math.inf and score.low == score.value:
        return f"at least {number(score.low)}"
    return f"{number(score.value)} ({number(score.low)} to {number(score.high)})"
