"""WordNet as a collection's rows, its filters, and recall by brute force."""

import itertools

import numpy as np
import pyarrow.parquet as pq

from benchmarks import common
from benchmarks.collection_stores import K

# The made-up `time` of a row is a multiple of this, so that many limits allow the same rows.
TIME_STEP = 10_000
# Cosines this close count as tied, since WordNet repeats some definitions.
TIE = 1e-6
# A filter, or the share of rows that a limit on `time` allows. That limit differs in every query.
FILTERS = {
    "a repeated wide filter": {"part_of_speech": {"$eq": "noun"}},
    "a repeated middling filter": {"topic": {"$eq": 6}},
    "a repeated narrow filter": {"topic": {"$in": [43, 44]}},
    "a new wide filter": 0.7,
    "a new middling filter": 0.1,
    "a new narrow filter": 0.001,
}


class WordNet:
    """The definitions, and the real queries in three sets that do not overlap."""

    def __init__(self, n_rows=None):
        vectors, ids, queries, _ = common.wordnet()
        rng = np.random.default_rng(0)
        kept = np.sort(rng.permutation(len(ids))[:n_rows])
        keys = ["topic", "part_of_speech"]
        table = pq.read_table(common.DATA / "wordnet_minilm.parquet", columns=["text", *keys])
        table = table.take(kept).append_column("time", [rng.permutation(len(kept)) * TIME_STEP])
        self.ids, self.vectors = ids[kept].tolist(), vectors[kept]
        self.documents = table["text"].to_pylist()
        self.columns = {key: table[key].to_numpy() for key in [*keys, "time"]}
        metadata = table.select(list(self.columns)).to_pylist()
        self.rows = (self.ids, self.vectors, self.documents, metadata)
        self.certifying, self.tuning, self.timed = np.array_split(queries, 3)
        self.row_of = {name: row for row, name in enumerate(self.ids)}
        self.n_limits = itertools.count()

    def take(self, rows):
        ids, vectors, documents, metadata = self.rows
        ids, documents, metadata = ([c[row] for row in rows] for c in (ids, documents, metadata))
        return ids, vectors[rows], documents, metadata

    def documents_of(self, ids):
        return [self.documents[self.row_of[name]] for name in ids]

    def where(self, label):
        where = FILTERS.get(label)
        if not isinstance(where, float):
            return where
        return {"time": {"$lt": round(where * len(self.ids)) * TIME_STEP - next(self.n_limits)}}

    def allowed(self, where):
        if where is None:
            return np.ones(len(self.ids), bool)
        ((key, condition),) = where.items()
        ((operator, value),) = condition.items()
        return self.columns[key] < value if operator == "$lt" else np.isin(self.columns[key], value)

    def truth(self, queries, where):
        return true_neighbours(self.ids, self.vectors, self.allowed(where), queries)


def true_neighbours(ids, vectors, allowed, queries):
    """Return for each query the ids of its `K` nearest allowed rows, and of all tied with them."""
    ids, rows, truth = np.array(ids)[allowed], unit_length(vectors[allowed]), []
    k = min(K, len(ids))
    for block in np.array_split(unit_length(queries), 1 + len(queries) // 200):
        for cosines in block @ rows.T:
            truth.append(set(ids[cosines >= np.partition(cosines, -k)[-k] - TIE].tolist()))
    return truth


def recall_of(found, truth):
    pairs = zip(found, truth, strict=True)
    return np.mean([len(true.intersection(ids)) / min(K, len(true)) for ids, true in pairs])


def unit_length(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
