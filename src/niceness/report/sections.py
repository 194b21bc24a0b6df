"""The parts of a page below its summary."""

from dataclasses import dataclass, field

from niceness.report.pictures import Picture
from niceness.report.summary import Table


@dataclass(frozen=True)
class Listing:
    """A line's mark says what choosing it shows on the maps: a "row" or a "group", and which."""

    title: str
    reading: str
    table: Table
    marks: list[tuple[str, str]] = field(default_factory=list)
    is_folded: bool = False
    is_text: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    pictures: list[Picture] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    more_pictures: list[Picture] = field(default_factory=list)  # folded away
