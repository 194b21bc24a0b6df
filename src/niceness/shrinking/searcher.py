"""A codec's search of a database, as a searcher."""

from dataclasses import dataclass

import numpy as np

from niceness.base.errors import InputError
from niceness.codecs.base import Codec, Encoded
from niceness.data.blocks import Rows
from niceness.engine.search import rescored


@dataclass(frozen=True)
class CodecSearcher:
    """It encodes the database as it goes, so that no codes are kept."""

    codec: Codec
    database: Rows
    rescore: int | None

    def __post_init__(self) -> None:
        if (self.rescore or 0) > (n_rows := self.database.shape[0]):
            raise InputError(
                f"rescore={self.rescore} exceeds the database's {n_rows:,} rows; lower it"
            )

    @property
    def name(self) -> str:
        return self.codec.spec

    def search(self, queries: np.ndarray, k: int) -> np.ndarray:
        found = self.codec.search(Encoded(self.codec, self.database), queries, self.rescore or k)
        if self.rescore:
            return rescored(self.database, queries, self.codec.metric, found, k)
        return found
