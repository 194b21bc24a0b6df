"""A collection as a LangChain vector store. It needs the extra `langchain`.

LangChain derives the asynchronous methods from these, by running them on threads.
"""

import math
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError, import_extra, join_names
from niceness.base.output import PathLike
from niceness.base.types import SearchMetric
from niceness.collection.collection import Collection
from niceness.collection.database import is_collection
from niceness.collection.results import Hits, Records

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ImportError:
    import_extra("langchain_core", "langchain")
    raise

__all__ = ["NicenessVectorStore"]

Filter = Mapping[str, Any] | None

# LangChain wants a relevance between 0 and 1 that is higher for a better match.
RELEVANCE: dict[str, Callable[[float], float]] = {
    "cosine": lambda cosine: min(max(cosine, 0.0), 1.0),
    "dot": lambda product: (1 + math.tanh(product / 2)) / 2,  # logistic, and never overflows
    "euclidean": lambda distance: 1 / (1 + distance),
}


class NicenessVectorStore(VectorStore):
    """Keeps LangChain's documents in a `Collection`, which is its attribute `collection`.

    Every search takes `filter`, which is the collection's `where`.

    Parameters
    ----------
    path
        The collection's file, which is created if there is none.
    embedding
        The model that turns texts into vectors.
    metric
        By default an existing collection's own, and "cosine" for a new one.
    recall, read_only
        As for `Collection`.
    """

    def __init__(
        self,
        path: PathLike,
        embedding: Embeddings,
        *,
        metric: SearchMetric | None = None,
        recall: float | None = None,
        read_only: bool = False,
    ) -> None:
        if not isinstance(embedding, Embeddings):
            raise InputError(
                f"embedding must be a LangChain Embeddings, not {type(embedding).__name__}"
            )
        if metric is None and not is_collection(path):
            metric = "cosine"
        self.collection = Collection(path, metric, recall, read_only=read_only)
        self._embedding = embedding

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        path: PathLike | None = None,
        **kwargs: Any,
    ) -> Self:
        """Open or create the collection at `path`, and add the texts to it.

        Other arguments go to the constructor.
        """
        if path is None:
            raise InputError("a collection is kept in a file; name it, as in path='docs.db'")
        store = cls(path, embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Add the texts in one transaction, and return their ids.

        A text without an id gets a random one. One whose id exists replaces that document whole.
        """
        kwargs.pop("batch_size", None)  # LangChain's `index` passes the size of its own batches
        _refuse_unknown(kwargs)
        if isinstance(texts, str) or isinstance(ids, str):
            raise InputError("texts and ids must be lists; put a single one in brackets")
        texts = list(texts)
        for name, given in {"metadatas": metadatas, "ids": ids}.items():
            if given is not None and len(given) != len(texts):
                raise InputError(f"{name} has {len(given):,} items for {len(texts):,} texts")
        if not texts:
            return []
        given_ids = [None] * len(texts) if ids is None else ids
        names = [str(uuid.uuid4()) if name is None else name for name in given_ids]
        vectors = np.array(self._embedding.embed_documents(texts))
        self.collection.upsert(names, vectors, texts, metadatas or [{}] * len(texts))
        return [str(name) for name in names]

    def delete(self, ids: list[str] | None = None, *, filter: Filter = None, **kwargs: Any) -> bool:
        """Delete documents by their ids or by a filter. Unknown ids are ignored."""
        _refuse_unknown(kwargs)
        if ids is None and not filter:
            raise InputError("say which documents to delete; pass ids or filter")
        self.collection.delete(ids, where=filter)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """Return the documents in the order asked for, without those that do not exist."""
        return _documents(self.collection.get(ids))

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        """Return the `k` documents nearest to a text, the nearest first."""
        return self.similarity_search_by_vector(self._embedding.embed_query(query), k, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        """Return the `k` documents nearest to a vector, the nearest first."""
        return _documents(self._search(embedding, k, **kwargs))

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Return the documents nearest to a text, each with its cosine, dot product or distance."""
        vector = self._embedding.embed_query(query)
        return self.similarity_search_with_score_by_vector(vector, k, **kwargs)

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Return the documents nearest to a vector, each with its score."""
        hits = self._search(embedding, k, **kwargs)
        return list(zip(_documents(hits), hits.scores.tolist(), strict=True))

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        """Return `k` of the `fetch_k` documents nearest to a text, chosen to differ."""
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, **kwargs
        )

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        **kwargs: Any,
    ) -> list[Document]:
        """Return `k` of the `fetch_k` documents nearest to a vector, in the order of their choice.

        LangChain chooses them by cosines, whatever the metric. A `lambda_mult` of 1 weighs only
        the query, and 0 only the differences between the documents.
        """
        if not 0 <= lambda_mult <= 1:
            raise InputError(f"lambda_mult must be between 0 and 1, not {lambda_mult}")
        n_fetched = max(whole_number(k, "k"), whole_number(fetch_k, "fetch_k"))
        records = self.collection.get(self._search(embedding, n_fetched, **kwargs).ids)
        vectors, documents = records.vectors.tolist(), _documents(records)
        chosen = maximal_marginal_relevance(np.array(embedding), vectors, lambda_mult, k)
        return [documents[place] for place in chosen]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return RELEVANCE[self.collection.metric]

    def _search(self, vector: list[float], k: int, filter: Filter = None, **kwargs: object) -> Hits:
        _refuse_unknown(kwargs)
        hits = self.collection.search(np.asarray(vector), k, filter or None)
        if isinstance(hits, list):
            raise InputError("embedding must be one vector, not a list of them")
        return hits


def _documents(rows: Hits | Records) -> list[Document]:
    """Return rows as documents. Those written without LangChain may lack a text or metadata."""
    return [
        Document(text or "", id=str(name), metadata=metadata or {})
        for name, text, metadata in zip(rows.ids, rows.documents, rows.metadata, strict=True)
    ]


def _refuse_unknown(arguments: Mapping[str, object]) -> None:
    """Raise for arguments of other stores, since ignoring a filter would give wrong answers."""
    if arguments:
        raise InputError(
            f"NicenessVectorStore does not take {join_names(arguments)}; "
            "a condition on metadata is passed as filter"
        )
