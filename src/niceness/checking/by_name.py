"""What the checks of several embeddings have in common, whichever question they answer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, Self, TypeVar

from niceness.base.display import Reported
from niceness.base.output import PathLike, write_text
from niceness.base.serialising.pickles import Pickled
from niceness.base.values import Scores
from niceness.checking.saved import checks_json
from niceness.data.protocols import AnnData, DataFrame
from niceness.outputs import frames
from niceness.outputs.entries import Entry


class NamedCheck(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def scores(self) -> Scores: ...
    def annotate(self, adata: AnnData) -> None: ...


SomeCheck = TypeVar("SomeCheck", bound=NamedCheck)


class ChecksByName(Mapping[str, SomeCheck], Reported, Pickled):
    """A mapping from each embedding's name to its check, best first."""

    def __init__(self, checks: Sequence[SomeCheck]) -> None:
        self._checks = {check.name: check for check in checks}

    def __getitem__(self, name: str) -> SomeCheck:
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    @property
    def ranking(self) -> list[str]:
        """The embeddings' names, best first."""
        return list(self)

    def to_frame(self) -> DataFrame:
        """Return the scores as a pandas DataFrame, with a row for each embedding, best first."""
        return frames.score_frame({name: check.scores for name, check in self.items()})

    def annotate(self, adata: AnnData) -> None:
        """Call each embedding's `annotate`, with its name as the key."""
        for check in self.values():
            check.annotate(adata)

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, for `niceness.load`."""
        write_text(path, checks_json(self, with_rows=True))

    def _to_entry(self) -> Entry:
        return {"checks": list(self.values())}

    @classmethod
    def _from_entry(cls, entry: Entry) -> Self:
        return cls(entry["checks"])
