"""A slow reader and searcher of a saved index, in float64, by `docs/formats.md` alone."""

import json
from pathlib import Path

import numpy as np


class SavedIndex:
    def __init__(self, path):
        data = Path(path).read_bytes()
        end = 16 + int.from_bytes(data[12:16], "little")
        self.header, arrays = json.loads(data[16:end]), {}
        for name, kind, shape in self.header["arrays"]:
            start = -(-end // 64) * 64
            arrays[name] = np.frombuffer(data, kind, np.prod(shape), start).reshape(shape)
            end = start + arrays[name].nbytes
        self.arrays, self.metric, self.unit = arrays, self.header["metric"], self.header["unit"]
        matrix = arrays["lines"] * arrays["steps"][:, None].astype(float)
        self.centroids, self.axes = np.split(matrix, [len(arrays["sizes"])])
        lists = np.repeat(np.arange(len(self.centroids)), arrays["sizes"])
        serials, residuals, biases = zip(*map(self._row, range(len(lists))), strict=True)
        order = np.argsort(serials)
        self.lists, self.residuals, self.biases = (
            lists[order],
            np.array(residuals)[order],
            np.array(biases)[order],
        )

    def _row(self, slot):
        front = self.arrays["blocks"][slot // 16, :, slot % 16].tobytes()
        back, order = self.arrays["tails"][slot].tobytes(), self.arrays["order"].tolist()
        end = 4 + max(0, len(order) // 8 - len(front[:-4]))
        code = int.from_bytes(front[:-4] + back[4:end], "little")
        bits = {divmod(name, 9): code >> at & 1 for at, name in enumerate(order)}
        inputs, weights, levels = [0] * 5, iter(self.arrays["weights"].tolist()), []
        for component, depth in enumerate(self.arrays["depths"].tolist()):
            bits[component, 0] = inputs[-3]
            inputs.append(bits[component, 1] ^ inputs[-2] ^ inputs[-5])
            signs = [2 * bits[component, plane] - 1 for plane in range(depth + 1)]
            levels.append(sum(sign * next(weights) for sign in signs))
        scale, bias = np.frombuffer(b"\0\0" + front[-4:-2] + back[:4], "<f4").tolist()
        return int.from_bytes(back[end:], "little"), scale * (levels @ self.axes), bias

    def normalize(self, vectors):
        vectors = np.asarray(vectors, float)
        if self.metric == "cosine":
            vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
        return (vectors - self.arrays["mean"]) / self.unit

    def rows_by_rule(self, query, k, effort, lag):
        """The rows that the stopping rule scans, if it sees the k-th best of `lag` lists ago."""
        constant, *powers, floor, _ = self.header["stopping"]
        point, budget = self.normalize(query), effort * len(self.lists) / len(self.centroids)
        squares = ((self.centroids - point) ** 2).sum(1)
        keys = squares[self.lists] + self.biases - 2 * self.residuals @ point
        order = np.argsort(squares + self.arrays["handicaps"])
        for place in range(1, len(order)):
            n_rows = np.isin(self.lists, order[:place]).sum()
            known = np.sort(keys[np.isin(self.lists, order[: max(1, place - lag)])])
            distances = [squares[order[place]], squares[order[0]], [*known, *[1e30] * k][k - 1]]
            factor = np.exp(min(9, constant + powers @ np.log(np.array(distances).clip(0) + floor)))
            if n_rows >= budget * np.clip(factor, 1 / 8, 4):
                return n_rows
        return len(self.lists)

    def search(self, query, k, effort, allowed=None):
        """Row numbers and scores, with no stopping rule."""
        allowed = np.ones(len(self.lists), bool) if allowed is None else allowed
        is_dot = self.metric == "dot"
        point = query / np.linalg.norm(query) if is_dot else self.normalize(query)
        list_keys = (
            -2 * self.centroids @ point if is_dot else ((self.centroids - point) ** 2).sum(1)
        )
        keys = list_keys[self.lists] + self.biases - 2 * self.residuals @ point
        budget, seen = max(k, effort * len(keys) / len(self.centroids)), []
        for chosen in np.argsort(list_keys + self.arrays["handicaps"]):
            if len(seen) < budget:
                seen += np.flatnonzero((self.lists == chosen) & allowed).tolist()
        best = sorted(seen, key=lambda row: (keys[row], row))[:k]
        if is_dot:
            rows = self.arrays["mean"] + self.unit * (self.centroids[self.lists] + self.residuals)
            return best, rows[best] @ query
        squares = keys[best].clip(min=0) * self.unit**2
        return best, np.sqrt(squares) if self.metric == "euclidean" else 1 - squares / 2
