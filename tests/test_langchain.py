"""The LangChain vector store, under LangChain's own standard suite and against brute force."""

import subprocess
import sys

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_tests.integration_tests import vectorstores
from langsmith import tracing_context

import niceness
from niceness import InputError
from niceness.langchain import NicenessVectorStore

MODEL = DeterministicFakeEmbedding(size=8)
TEXTS = [f"text {i}" for i in range(60)]
METADATA = [{"number": i, "is_even": i % 2 == 0} for i in range(60)]
IDS = [str(i) for i in range(60)]

pytestmark = [pytest.mark.disable_socket, pytest.mark.filterwarnings("error::UserWarning")]


@pytest.fixture(autouse=True)
def no_tracing():
    """Keeps LangSmith off, even where the environment turns it on."""
    with tracing_context(enabled=False):
        yield


@pytest.fixture
def metric():
    return None


@pytest.fixture
def store(tmp_path, metric):
    path = tmp_path / "docs.db"
    store = NicenessVectorStore.from_texts(
        TEXTS, MODEL, METADATA, ids=IDS, path=path, metric=metric
    )
    with store.collection:
        yield store


def ids_of(documents):
    return [document.id for document in documents]


class TestStandardSuite(vectorstores.VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, tmp_path):
        store = NicenessVectorStore(tmp_path / "docs.db", self.get_embeddings())
        with store.collection:
            yield store


@pytest.mark.parametrize("metric", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("where", [None, {}, {"is_even": True, "number": {"$gte": 20}}])
async def test_every_search_matches_brute_force(store, metric, where):
    X, query = np.array(MODEL.embed_documents(TEXTS)), np.array(MODEL.embed_query("a query"))
    cosines = X @ query / np.linalg.norm(X, axis=1) / np.linalg.norm(query)
    distances = np.linalg.norm(X - query, axis=1)
    scores, cost, relevance = {
        "cosine": (cosines, -cosines, cosines.clip(0, 1)),
        "dot": (X @ query, -X @ query, 1 / (1 + np.exp(-X @ query))),
        "euclidean": (distances, distances, 1 / (1 + distances)),
    }[metric]
    rows = [row for row in np.argsort(cost) if not where or (row % 2 == 0 and row >= 20)][:50]
    expected = [Document(TEXTS[row], id=IDS[row], metadata=METADATA[row]) for row in rows]

    asked = {"k": 50, "filter": where}
    assert store.similarity_search("a query", **asked) == expected
    assert store.similarity_search_by_vector(query.tolist(), **asked) == expected
    assert await store.asimilarity_search_by_vector(query.tolist(), **asked) == expected
    assert store.as_retriever(search_kwargs=asked).invoke("a query") == expected
    for pairs, values in [
        (store.similarity_search_with_score("a query", **asked), scores),
        (await store.asimilarity_search_with_score("a query", **asked), scores),
        (store.similarity_search_with_relevance_scores("a query", **asked), relevance),
        (await store.asimilarity_search_with_relevance_scores("a query", **asked), relevance),
    ]:
        assert [document for document, _ in pairs] == expected
        assert [value for _, value in pairs] == pytest.approx(values[rows], abs=1e-5)
    asked["score_threshold"] = float(relevance[rows[2:4]].mean())
    retriever = store.as_retriever(search_type="similarity_score_threshold", search_kwargs=asked)
    assert await retriever.ainvoke("a query") == expected[:3]


@pytest.mark.parametrize("lambda_mult", [0, 0.5, 1])
async def test_marginal_relevance_agrees_with_langchains_own_store(store, lambda_mult):
    reference = InMemoryVectorStore.from_texts(TEXTS[::2], MODEL, METADATA[::2], ids=IDS[::2])
    asked = {"k": 5, "fetch_k": 15, "lambda_mult": lambda_mult}
    expected = reference.max_marginal_relevance_search("a query", **asked)
    assert (expected == reference.similarity_search("a query", 5)) == (lambda_mult == 1)
    asked["filter"] = {"is_even": True}
    assert store.max_marginal_relevance_search("a query", **asked) == expected
    assert await store.amax_marginal_relevance_search("a query", **asked) == expected


def test_marginal_relevance_returns_as_many_as_match(store):
    assert len(store.max_marginal_relevance_search("a query", k=30)) == 30
    assert store.max_marginal_relevance_search("a query", filter={"number": -1}) == []


def test_a_document_is_replaced_whole(store):
    store.add_texts(iter(["new"]), ids=["3"])
    assert store.get_by_ids(["3"]) == [Document("new", id="3")]


def test_deleting_by_a_filter_and_by_no_ids(store):
    assert store.delete(filter={"number": {"$gte": 2}}) and store.delete([])
    assert store.add_texts([]) == []
    assert ids_of(store.get_by_ids(IDS[::-1])) == ["1", "0"]


def test_a_collection_written_without_langchain_keeps_its_metric(tmp_path, store):
    with niceness.Collection(tmp_path / "plain.db") as docs:
        docs.upsert([7], MODEL.embed_documents(["seven"]))
    plain = NicenessVectorStore(tmp_path / "plain.db", MODEL, read_only=True)
    with plain.collection:
        assert (plain.collection.metric, store.collection.metric) == ("euclidean", "cosine")
        assert plain.similarity_search("seven") == plain.get_by_ids(["7"]) == [Document("", id="7")]


def test_langchains_indexing_keeps_it_in_step(tmp_path):
    store = NicenessVectorStore(tmp_path / "docs.db", MODEL)
    records = InMemoryRecordManager("docs")
    with store.collection:
        for texts in (["a", "b"], ["b", "c"]):
            index(map(Document, texts), records, store, cleanup="full", key_encoder="sha256")
        assert sorted(store.collection.get().documents) == ["b", "c"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.add_texts("one text"), "must be lists"),
        (lambda s: s.add_texts(["a", "b"], ids=["1"]), "ids has 1 items for 2"),
        (lambda s: s.add_texts(["a"], []), "metadatas has 0 items for 1"),
        (lambda s: s.add_texts(["a"], metadata=[{}]), "does not take metadata"),
        (lambda s: s.delete(), "pass ids or filter"),
        (lambda s: s.delete(filter={}), "pass ids or filter"),
        (lambda s: s.delete(["1"], where={"number": 2}), "does not take where"),
        (lambda s: s.similarity_search("a", where={"number": 2}), "does not take where"),
        (lambda s: s.similarity_search_by_vector([[1.0] * 8] * 2), "one vector"),
        (lambda s: s.max_marginal_relevance_search("a", lambda_mult=2), "between 0 and 1"),
        (lambda s: s.from_texts(["a"], MODEL), "path="),
        (lambda s: NicenessVectorStore(MODEL, s.collection.path), "LangChain Embeddings"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(store, call, message):
    with pytest.raises(InputError, match=message):
        call(store)
    assert sorted(store.collection.get().documents) == sorted(TEXTS)


def test_without_langchain_the_error_names_the_extra():
    code = "import sys; sys.modules['langchain_core'] = None; import niceness.langchain"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'niceness[langchain]'" in done.stderr.splitlines()[-1]
