"""The indexes that ours is compared with, each behind the same few calls.

A peer is built once into a file, and loaded from there. Where its search has a second knob, each
of that knob's values makes a variant of it.
"""

import copy

import faiss
import hnswlib
import numpy as np
import rabitqlib

from niceness.indexing.index import index_state


class Contender:
    extra_bytes = 0

    def open(self, X, folder):
        """Load it from the folder, where it is first built if need be, and return its variants."""
        path = folder / self.name
        if not (done := folder / f"{self.name}.done").exists():
            self.build(X, path)
            done.touch()
        self.load(X, path)
        files = path.iterdir() if path.is_dir() else [path]
        self.bytes = (sum(file.stat().st_size for file in files) + self.extra_bytes) / len(X)
        return self.variants()

    def variants(self):
        return [self]

    def variant(self, remark, **settings):
        other = copy.copy(self)
        vars(other).update(settings, name=f"{self.name}, {remark}")
        return other


class Ours(Contender):
    def __init__(self, index, name):
        self.index, self.name, self.family, self.bytes = index, name, name, index.bytes_per_vector
        self.max_effort = index_state(index).storage.coded.encoder.n_lists

    def searcher(self, effort, k, threads):
        self.index.effort = effort
        return lambda queries: self.index.search(queries, k, n_jobs=threads)[0]


class Rabitq(Contender):
    """With a `width`, it comes after a PCA, whose bytes and time then count too."""

    family = "rabitqlib IvfIndex"

    def __init__(self, n_lists, bits, width=None):
        self.max_effort, self.bits, self.width, self.high_accuracy = n_lists, bits, width, None
        self.name = f"{self.family}, {bits} bits" + (f" of PCA {width}" if width else "")

    def fit_projection(self, X):
        self.project = np.asarray
        if self.width:
            axes = np.linalg.eigh(np.cov(X[::3].T))[1][:, ::-1][:, : self.width]
            mean, axes = X.mean(axis=0), axes.astype(np.float32).copy()
            self.project, self.extra_bytes = lambda rows: (rows - mean) @ axes, axes.nbytes

    def build(self, X, path):
        self.fit_projection(X)
        index = rabitqlib.IvfIndex(
            self.width or X.shape[1], self.max_effort, nbits=self.bits, seed=0
        )
        index.set_centroids(self.project(centroids_of(X, self.max_effort, path.parent)))
        index.add(self.project(X))
        index.save(str(path))

    def load(self, X, path):
        self.fit_projection(X)
        self.index = rabitqlib.IvfIndex.load(str(path))

    def variants(self):
        return [self] + [self.variant("plain tables", high_accuracy=False)] * (self.bits > 3)

    def searcher(self, effort, k, threads):
        options = {"num_threads": threads, "high_accuracy": self.high_accuracy}
        return lambda queries: self.index.search(self.project(queries), k, effort, **options)[0]


class Symqg(Contender):
    family, max_effort = "rabitqlib SymqgIndex", 2048

    def __init__(self, bits, degree):
        self.bits, self.degree = bits, degree
        self.name = f"{self.family}, {bits} bits, degree {degree}"

    def build(self, X, path):
        index = rabitqlib.SymqgIndex(X.shape[1], nbits=self.bits, max_degree=self.degree, seed=0)
        index.add(X)
        index.save(str(path))

    def load(self, X, path):
        self.index = rabitqlib.SymqgIndex.load(str(path))

    def searcher(self, effort, k, threads):
        return lambda queries: self.index.search(queries, k, max(k, effort), num_threads=threads)[0]


class Reranking(Contender):
    """A peer that rescores `depth` candidates for each result."""

    def variants(self):
        return [
            self.variant(f"reranks {depth} x k", depth=depth) for depth in (2, 3, 5, 10, 20, 40)
        ]


class Lorann(Reranking):
    family = "LoRANN"

    def __init__(self, n_lists, width, rank=32):
        self.max_effort, self.width, self.rank = n_lists, width, rank
        self.name = f"{self.family}, {n_lists} lists, {width} dimensions, rank {rank}"

    def build(self, X, path):
        import lorann

        index = lorann.LorannIndex(
            X, self.max_effort, self.width, rank=self.rank, distance=lorann.L2
        )
        index.build()
        index.save(str(path))

    def load(self, X, path):
        import lorann

        self.index = lorann.LorannIndex.load(str(path))

    def searcher(self, effort, k, threads):
        return lambda queries: self.index.search(
            queries, k, effort, self.depth * k, n_threads=threads
        )


class Scann(Reranking):
    """On rows of unit length it uses inner products, with anisotropic quantisation and SOAR."""

    family = "ScaNN"

    def __init__(self, n_lists, block, is_unit):
        self.max_effort, self.block, self.is_unit = n_lists, block, is_unit
        self.name = f"{self.family}, {n_lists} lists, {block} dimensions a block"

    def build(self, X, path):
        import scann

        builder = scann.scann_ops_pybind.builder(
            X, 10, "dot_product" if self.is_unit else "squared_l2"
        )
        options = {"spherical": True, "soar_lambda": 1.5} if self.is_unit else {}
        builder = builder.tree(self.max_effort, 10, 120_000, quantize_centroids=True, **options)
        builder = builder.score_ah(self.block, 0.2 if self.is_unit else float("nan"))
        path.mkdir(exist_ok=True)
        builder.reorder(100).build().serialize(str(path), relative_path=True)

    def load(self, X, path):
        import scann

        self.index = scann.scann_ops_pybind.load_searcher(str(path))

    def searcher(self, effort, k, threads):
        return lambda queries: self.index.search_batched(queries, k, self.depth * k, effort)[0]


class Faiss(Contender):
    family = "Faiss"

    def __init__(self, n_lists, spec):
        self.spec = spec.format(f"IVF{n_lists}")
        self.name, self.max_effort = f"Faiss {self.spec}", n_lists

    def build(self, X, path):
        index = faiss.index_factory(X.shape[1], self.spec)
        if not self.spec.startswith("PCA"):
            centroids = centroids_of(X, self.max_effort, path.parent)
            faiss.extract_index_ivf(index).quantizer.add(centroids)
        index.train(X[:: 1 + len(X) // 60_000])
        index.add(X)
        faiss.write_index(index, str(path))

    def load(self, X, path):
        self.index = faiss.read_index(str(path))

    def searcher(self, effort, k, threads):
        faiss.extract_index_ivf(self.index).nprobe = effort
        faiss.omp_set_num_threads(threads)
        return lambda queries: self.index.search(queries, k)[1]


class Hnsw(Contender):
    name, family, max_effort = "hnswlib, M = 16", "hnswlib", 2048

    def build(self, X, path):
        index = hnswlib.Index("l2", X.shape[1])
        index.init_index(len(X), 16, 200)
        index.add_items(X)
        index.save_index(str(path))

    def load(self, X, path):
        self.index = hnswlib.Index("l2", X.shape[1])
        self.index.load_index(str(path))

    def searcher(self, effort, k, threads):
        self.index.set_ef(effort)
        return lambda queries: self.index.knn_query(queries, k, threads)[0]


def centroids_of(X, count, folder):
    if not (path := folder / f"{count} centroids.npy").exists():
        per_centroid = max(40, 120_000 // count)
        means = faiss.Kmeans(X.shape[1], count, niter=10, max_points_per_centroid=per_centroid)
        means.train(X)
        np.save(path, means.centroids)
    return np.load(path)
