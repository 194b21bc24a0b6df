"""A codec as a reducer: encode, then decode."""

from typing import Any

import numpy as np

from niceness.base.arguments import seed_from
from niceness.base.errors import InputError
from niceness.codecs.families import fit_codec
from niceness.codecs.training import Training
from niceness.engine.search import check_searchable
from niceness.reducers.base import Reducer


class Recoding(Reducer):
    def __init__(
        self, spec: str = "native:3B", metric: str = "euclidean", random_state: Any = 0
    ) -> None:
        self.spec = spec
        self.metric = metric
        self.random_state = random_state

    @property
    def bytes_per_vector_(self) -> int:
        return self.codec_.bytes_per_vector

    def _learn(self, vectors: np.ndarray) -> int:
        if "RaBitQ" in self.spec:
            raise InputError(
                f"{self.spec} cannot be audited, because RaBitQ's decode drops what its search "
                "uses; measure it with shrink (--codecs)"
            )
        self._inspect(vectors)
        training = Training(vectors, self.metric, seed_from(self.random_state))
        self.codec_ = fit_codec(self.spec, training)
        return vectors.shape[1]

    def _inspect(self, vectors: np.ndarray) -> None:
        check_searchable(vectors, f"the input of {self.spec}", self.metric)

    def _reduce(self, block: np.ndarray) -> np.ndarray:
        codes, _ = self.codec_.encode_block(np.ascontiguousarray(block))
        return self.codec_.decode_block(np.ascontiguousarray(codes))
