"""Our collection, Chroma and LanceDB, each behind the same few calls.

`python -m benchmarks.collection_stores STORE FOLDER` is the fresh process whose first answer and
memory are measured. So each store imports its library only when it is opened.
"""

import json
import sys
from pathlib import Path

import numpy as np

K = 10
BATCH_ROWS = 1000


def batches(rows):
    """Yield the ids, vectors, documents and metadata of each batch."""
    for start in range(0, len(rows[0]), BATCH_ROWS):
        yield [column[start : start + BATCH_ROWS] for column in rows]


def efforts_of(knob, *values):
    return [{knob: value} for value in values]


class Ours:
    name, efforts = "ours", ()

    def __init__(self, folder):
        import niceness

        self.docs = niceness.Collection(folder / "docs.db", metric="cosine", recall=0.95)

    def add(self, ids, vectors, documents, metadata):
        self.docs.upsert(ids, vectors, documents, metadata)

    def load(self, rows):
        for batch in batches(rows):
            self.add(*batch)

    def set_effort(self, effort):
        """Do nothing, since a collection chooses its own."""

    def search(self, query, where):
        hits = self.docs.search(query, K, where)
        return hits.ids, hits.documents

    def wait(self):
        from niceness.collection.collection import wait_until_idle

        wait_until_idle(self.docs)

    def close(self):
        self.docs.close()

    finish_loading = close


class Peer:
    """A store whose `efforts` are its search settings, from the cheapest to the costliest."""

    def search_many(self, queries, where):
        return [self.search(query, where)[0] for query in queries]

    def wait(self):
        """Do nothing, since a peer has no work to finish."""


class Chroma(Peer):
    """Its default HNSW index. Chroma indexes every metadata key unasked."""

    name = "Chroma"
    efforts = efforts_of("ef_search", 10, 14, *range(20, 80, 5), 80, 100, 130, 200, 300, 1000)

    def __init__(self, folder):
        self.folder = folder
        self.open()

    def open(self):
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        self.client = chromadb.PersistentClient(self.folder, settings)
        self.docs = self.client.get_or_create_collection(
            "docs", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def add(self, ids, vectors, documents, metadata):
        self.docs.add(ids, vectors, metadata, documents)

    def set_effort(self, effort):
        if effort["ef_search"] != self.docs.configuration_json["hnsw"]["ef_search"]:
            self.docs.modify(configuration={"hnsw": effort})
            self.close()  # an index that is in memory keeps the old value
            self.open()

    def search(self, query, where):
        hits = self.query(query, where, ["documents", "distances"])
        return hits["ids"][0], hits["documents"][0]

    def search_many(self, queries, where):
        return self.query(queries, where, [])["ids"]

    def query(self, queries, where, include):
        return self.docs.query(queries, n_results=K, where=where, include=include)

    def close(self):
        self.client.close()

    finish_loading = close


class Lance(Peer):
    """A compacted table, with a scalar index on each column that is filtered."""

    def __init__(self, folder):
        import lancedb

        self.database = lancedb.connect(folder)
        is_loaded = (folder / "docs.lance").exists()
        self.table = self.database.open_table("docs") if is_loaded else None

    def add(self, ids, vectors, documents, metadata):
        import pyarrow as pa

        cells = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        columns = {key: [record[key] for record in metadata] for key in metadata[0]}
        batch = pa.table({"id": ids, "vector": cells, "text": documents, **columns})
        if self.table is None:
            self.table = self.database.create_table("docs", batch)
        else:
            self.table.add(batch)

    def finish_loading(self):
        from lancedb.index import Bitmap, BTree

        self.table.optimize()
        self.table.create_index("vector", config=self.index())
        for key, kind in {"topic": Bitmap, "part_of_speech": Bitmap, "time": BTree}.items():
            self.table.create_index(key, config=kind())
        self.close()

    def set_effort(self, effort):
        self.effort = effort

    def search(self, query, where):
        search = self.table.search(query, vector_column_name="vector").distance_type("cosine")
        search = search.select(["id", "text", "_distance"]).limit(K)
        for name, value in self.effort.items():
            search = getattr(search, name)(value)
        hits = (search.where(as_sql(where), prefilter=True) if where else search).to_arrow()
        return hits["id"].to_pylist(), hits["text"].to_pylist()

    def close(self):
        self.table = self.database = None


class LanceGraph(Lance):
    """LanceDB's graph index, with its default parameters."""

    name = "LanceDB IVF_HNSW_SQ"
    efforts = (
        *efforts_of("ef", 15, 20, 25, 30, 35, 40, 50, 65, 80, 100, 150, 250, 500, 1000),
        {"ef": 1000, "refine_factor": 2},
    )

    def index(self):
        from lancedb.index import HnswSq

        return HnswSq(distance_type="cosine")


class LanceLists(Lance):
    """The index that LanceDB's manual recommends for filtered searches, with its defaults."""

    name = "LanceDB IVF_RQ"
    efforts = (
        *efforts_of("nprobes", *range(2, 30, 2), 64),
        {"nprobes": 64, "refine_factor": 2},  # last, as rescoring costs more than probing does
    )

    def index(self):
        from lancedb.index import IvfRq

        return IvfRq(distance_type="cosine")


def as_sql(where):
    """Return the SQL of one condition, as Chroma writes it."""
    ((key, condition),) = where.items()
    ((operator, value),) = condition.items()
    if operator == "$in":
        return f"{key} IN ({', '.join(map(repr, value))})"
    return f"{key} {({'$eq': '=', '$lt': '<'})[operator]} {value!r}"


STORES = {store.name: store for store in (Ours, Chroma, LanceGraph, LanceLists)}


def serve(name, folder):
    """Answer the queries that the benchmark left in the folder, and print what memory is held.

    The first line is printed as soon as there is an answer.
    """
    job = json.loads((folder / "job.json").read_text())
    queries = np.load(folder / "queries.npy", mmap_mode="r")
    store = STORES[name](folder)
    store.set_effort(job["effort"])
    print(json.dumps(store.search(np.array(queries[0]), None)[0]), flush=True)
    if job["filters"] is None:
        return
    for query in queries:
        store.search(np.array(query), None)
    store.wait()
    for query in queries[:3]:
        for where in job["filters"]:
            store.search(np.array(query), where)
    lines = map(str.split, Path("/proc/self/status").read_text().splitlines())
    print(json.dumps({line[0]: int(line[1]) * 1024 for line in lines if line[0][:3] == "Rss"}))
    store.close()


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
