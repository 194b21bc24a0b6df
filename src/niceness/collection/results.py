"""What `Collection.search` and `Collection.get` return."""

from dataclasses import dataclass

import numpy as np

from niceness.collection.rows import Id, Metadata


@dataclass(frozen=True, eq=False)
class Hits:
    """One query's rows, best first: `k` of them, or all that the filter allows if that is fewer.

    `scores` are exact distances, cosine similarities or dot products. A row that has no document or
    no metadata has None.
    """

    ids: list[Id]
    scores: np.ndarray
    documents: list[str | None]
    metadata: list[Metadata | None]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Records:
    """Stored rows. `vectors` is float32, unless one of them needs float64."""

    ids: list[Id]
    vectors: np.ndarray
    documents: list[str | None]
    metadata: list[Metadata | None]

    def __len__(self) -> int:
        return len(self.ids)
