"""A Faiss index, however it is wrapped."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from niceness.base.errors import InputError
from niceness.base.threads import openmp_held
from niceness.stores.backend import Backend, Search, efforts_between, turned

METRICS = {faiss.METRIC_L2: "euclidean", faiss.METRIC_INNER_PRODUCT: "dot"}


class FaissIndex(Backend):
    def __init__(self, index: Any) -> None:
        if not isinstance(index, faiss.Index) or index.metric_type not in METRICS:
            raise InputError("this Faiss index is not Euclidean or by product; certify a function")
        self.index, self.n_rows, self.width = index, index.ntotal, index.d
        layers = list(_layers(index))
        self.core, self.name = layers[-1], f"Faiss' {type(layers[-1]).__name__}"
        self.metric = "cosine" if _normalises(layers) else METRICS[index.metric_type]
        self.can_filter = not any(isinstance(layer, faiss.IndexRefine) for layer in layers)
        self.holder = getattr(self.core, "hnsw", self.core)
        self.knob = next((n for n in ("nprobe", "efSearch") if hasattr(self.holder, n)), None)

    def find(self, search: Search) -> np.ndarray:
        queries = np.ascontiguousarray(search.queries, np.float32)
        with turned(self.holder, self.knob or "", search.effort), openmp_held():
            if search.allowed is None:
                return self.index.search(queries, search.k)[1]
            # Faiss keeps a bare pointer to the selector, so it needs a name here.
            selector = faiss.IDSelectorBatch(np.ascontiguousarray(search.allowed, np.int64))
            kinds = {"nprobe": faiss.SearchParametersIVF, "efSearch": faiss.SearchParametersHNSW}
            kind: Any = kinds.get(self.knob or "", faiss.SearchParameters)
            return self.index.search(
                queries, search.k, params=kind(sel=selector, **self.settings(None))
            )[1]

    def efforts(self, k: int) -> Sequence[int]:
        return efforts_between(1, self.core.nlist) if self.knob == "nprobe" else super().efforts(k)

    def current_effort(self) -> int | None:
        return getattr(self.holder, self.knob) if self.knob else None

    def instruction(self, effort: Any) -> str:
        return f'call faiss.ParameterSpace().set_index_parameter(index, "{self.knob}", {effort})'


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
