"""The data of the index's benchmark, and the settings at which each peer is built for it.

Built peers stay in the benchmarks' cache, about 25 GB in all. Run this module to fill it.
"""

import copy
import sys
from typing import NamedTuple

import numpy as np

from benchmarks import common
from benchmarks.index_peers import Faiss, Hnsw, Lorann, Rabitq, Scann, Symqg
from benchmarks.tokens import CACHE, token_embeddings
from niceness.linalg.unit_rows import unit_rows

N_QUERIES = 6000


class IndexSet(NamedTuple):
    title: str
    rows: np.ndarray  # of unit length under cosine, so that the peers can use Euclidean distances
    queries: np.ndarray
    metric: str
    peers: list

    def opened(self):
        """Yield each peer's variants, one peer at a time."""
        (folder := CACHE / "indexes" / self.title).mkdir(parents=True, exist_ok=True)
        for peer in self.peers:  # copied, so that only those that the caller keeps stay in memory
            yield copy.copy(peer).open(self.rows, folder)


def _unit(rows):
    return np.concatenate([unit_rows(part).astype("f4") for part in np.array_split(rows, 50)])


def wordnet():
    X, _, Q, _ = common.wordnet()
    peers = [Symqg(8, 32), Symqg(4, 32), Symqg(32, 32), Symqg(8, 64)]
    peers += [Lorann(n, width, 64) for n in (512, 1024) for width in (192, 256, None)]
    peers += [Lorann(1024, 256), Lorann(2048, 256)]
    peers += [Scann(n, block, True) for n, block in ((1024, 2), (1024, 4), (2048, 2))]
    peers += [Rabitq(1024, bits) for bits in (4, 5)]
    peers += [Faiss(1024, "{},RaBitQfs4"), Faiss(1024, "{},SQ6"), Hnsw()]
    return IndexSet("WordNet", _unit(X), _unit(Q), "cosine", peers)


def mnist():
    X, _, Q, _ = common.labelled_set("mnist", 60_000)
    Q = Q[np.random.default_rng(0).permutation(len(Q))][:N_QUERIES]
    peers = [Symqg(8, 32), Symqg(4, 32), Symqg(32, 32)]
    peers += [Lorann(n, width) for n in (256, 512, 1024) for width in (64, 96, 128)]
    peers += [Scann(512, block, False) for block in (2, 4)]
    peers += [Rabitq(512, *code) for code in ((3,), (5, 256), (3, 384), (4, 320), (4, 384))]
    peers += [Faiss(512, "PCAR320,{},SQ6"), Hnsw()]
    return IndexSet("MNIST", X, Q, "euclidean", peers)


def million():
    """The last tokens are the queries. Their definitions are not among the rows, bar one."""
    X, Q = np.split(_unit(token_embeddings()[0]), [-N_QUERIES])
    Q = Q[np.random.default_rng(0).permutation(len(Q))]
    peers = [Symqg(8, 32), Lorann(2048, 192), Lorann(4096, 256), Scann(3000, 2, True)]
    peers += [Rabitq(3000, bits) for bits in (4, 5)]
    return IndexSet("A million", X, Q, "cosine", peers)


SETS = {load.__name__: load for load in (wordnet, mnist, million)}

if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        for variants in SETS[name]().opened():
            print(f"{name}: {variants[0].name}, {variants[0].bytes:,.0f} bytes", flush=True)
