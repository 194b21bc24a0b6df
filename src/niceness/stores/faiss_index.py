"""A Faiss index, however it is wrapped."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from niceness.base.errors import InputError
from niceness.base.threads import openmp_held
from niceness.certifying.searcher import Searcher, SearchRequest, efforts_between
from niceness.stores.knobs import temporarily_set

METRICS = {faiss.METRIC_L2: "euclidean", faiss.METRIC_INNER_PRODUCT: "dot"}


class FaissIndex(Searcher):
    def __init__(self, index: Any) -> None:
        if not isinstance(index, faiss.Index) or index.metric_type not in METRICS:
            raise InputError("this Faiss index is not Euclidean or by product; certify a function")
        self.index, self.dimensions = index, index.d
        layers = list(_layers(index))
        self.core, self.name = layers[-1], f"Faiss' {type(layers[-1]).__name__}"
        self.metric = "cosine" if _normalises(layers) else METRICS[index.metric_type]
        self.can_filter = not any(isinstance(layer, faiss.IndexRefine) for layer in layers)
        self.holder = getattr(self.core, "hnsw", self.core)
        self.knob = next((n for n in ("nprobe", "efSearch") if hasattr(self.holder, n)), None)

    def search(self, request: SearchRequest) -> np.ndarray:
        queries = np.ascontiguousarray(request.queries, np.float32)
        with temporarily_set(self.holder, self.knob or "", request.effort), openmp_held():
            if request.allowed is None:
                return self.index.search(queries, request.k)[1]
            # Faiss keeps a bare pointer to the selector, so it needs a name here.
            selector = faiss.IDSelectorBatch(np.ascontiguousarray(request.allowed, np.int64))
            kinds = {"nprobe": faiss.SearchParametersIVF, "efSearch": faiss.SearchParametersHNSW}
            kind: Any = kinds.get(self.knob or "", faiss.SearchParameters)
            return self.index.search(
                queries, request.k, params=kind(sel=selector, **self.settings(None))
            )[1]

    def ids(self) -> np.ndarray:
        return np.arange(self.index.ntotal)

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, self.core.nlist) if self.knob == "nprobe" else super().efforts(k)

    def current_effort(self) -> int | None:
        return getattr(self.holder, self.knob) if self.knob else None

    def instruction(self, request: SearchRequest) -> str:
        setting = f'"{self.knob}", {request.effort}'
        return f"call faiss.ParameterSpace().set_index_parameter(index, {setting})"


def _layers(index: Any) -> Iterator[Any]:
    yield (layer := faiss.downcast_index(index))
    for name in ("index", "base_index"):
        if isinstance(inner := getattr(layer, name, None), faiss.Index):
            yield from _layers(inner)


def _normalises(layers: list[Any]) -> bool:
    chains = (layer.chain for layer in layers if isinstance(layer, faiss.IndexPreTransform))
    firsts = (faiss.downcast_VectorTransform(chain.at(0)) for chain in chains if chain.size())
    return isinstance(next(firsts, None), faiss.NormalizationTransform)


def read_index(path: Path, metric: str | None, width: int) -> Any:
    return faiss.read_index(str(path))
