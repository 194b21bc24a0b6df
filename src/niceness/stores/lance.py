"""A table in an embedded LanceDB."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError, first_line, import_extra, listing
from niceness.base.progress import announce
from niceness.certifying.searcher import MOST_EFFORT, Searcher, SearchRequest, efforts_between
from niceness.data.arrow import list_matrix
from niceness.stores.store import Store, as_bits, chosen, null_vector, stacked

METRICS = {"l2": "euclidean", "cosine": "cosine", "dot": "dot", "hamming": "hamming"}
REFINE_FACTORS = (None, 2, 4, 8, 16, 32, 64)
ROW_ID = "_rowid"


class LanceStore(Store):
    def __init__(
        self,
        url: str,
        table: str,
        column: str | None,
        id_column: str | None,
        refine_factor: int | None,
    ) -> None:
        self._folder, self.table = Path(url.removeprefix("lancedb://")).expanduser(), table
        self._refine_factor = refine_factor
        schema = self._open().schema
        vectors = [f.name for f in schema if pa.types.is_fixed_size_list(f.type)]
        self.column = chosen(column, vectors, "vector column", "column (--column)", table)
        keys = [
            f.name for f in schema if b"lance-schema:unenforced-primary-key" in (f.metadata or {})
        ]
        usual = keys[0] if len(keys) == 1 else "id" if "id" in schema.names else ROW_ID
        names = [*schema.names, ROW_ID]
        self.id_column = chosen(id_column or usual, names, "column", "id_column (--id)", table)

    @contextmanager
    def open(self, metric: str | None, where: str | None) -> Iterator[Searcher]:
        table = self._open()
        table.checkout(table.version)
        with _refusals():
            yield LanceSnapshot(self, table, metric, where, self._refine_factor)

    def _open(self) -> Any:
        # Connecting would create a folder that is not there.
        if not (self._folder / f"{self.table}.lance").is_dir():
            tables = sorted(path.stem for path in self._folder.glob("*.lance"))
            choices = f"choose from {listing(tables)}" if tables else "check the path"
            raise InputError(f"{self._folder} has no LanceDB table {self.table!r}; {choices}")
        library = import_extra("lancedb", "lancedb")
        with _refusals():
            return library.connect(self._folder).open_table(self.table)


class LanceSnapshot(Searcher):
    def __init__(
        self,
        store: Store,
        table: Any,
        metric: str | None,
        where: str | None,
        refine_factor: int | None,
    ) -> None:
        self.store, self.table, self.where, self.refine_factor = store, table, where, refine_factor
        self.name = f"LanceDB's table {store.table}"
        self.is_bits = table.schema.field(store.column).type.value_type == pa.uint8()
        indexes = [i for i in table.list_indices() if i.columns == [store.column]]
        self.index: Any = table.index_stats(indexes[0].name) if indexes else None
        self.knob = "nprobes" if indexes else None
        usual = (
            "hamming"
            if self.is_bits
            else METRICS[self.index.distance_type]
            if self.index
            else "euclidean"
        )
        if ((metric := metric or usual) == "hamming") != self.is_bits:
            raise InputError(
                f"the column {store.column!r} cannot be searched by {metric}; leave metric out"
            )
        self.distance = next(name for name, ours in METRICS.items() if ours == metric)
        self.metric = metric

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        n_rows = self.table.count_rows(self.where)
        vectors, ids = stacked(self._batches(), n_rows, self.store.table)
        self.dimensions = vectors.shape[1]
        return vectors, ids

    def prepare_queries(self, queries: Any) -> Any:
        return as_bits(queries, self.dimensions or 0) if self.is_bits else queries

    def search(self, request: SearchRequest) -> list[list[Any]]:
        found: list[list[Any]] = []
        where = self._filter(request.allowed)
        for query in request.queries:
            announce(f"Searching {self.store.table}", len(found) / len(request.queries))
            found.append(
                self._query(query, request, where).to_arrow()[self.store.id_column].to_pylist()
            )
        return found

    def efforts(self, k: int) -> Sequence[int]:
        """LanceDB does not tell how many lists an index has, and ignores probes beyond them."""
        return efforts_between(1, min(MOST_EFFORT, 4 * math.isqrt(self.index.num_indexed_rows)))

    def variants(self) -> Sequence[Searcher]:
        if self.refine_factor or "FLAT" in self.index.index_type:
            return [self]
        copies = [copy.copy(self) for _ in REFINE_FACTORS]
        for variant, factor in zip(copies, REFINE_FACTORS, strict=True):
            variant.refine_factor = factor
        return copies

    def settings(self, effort: Any) -> dict[str, Any]:
        refined = {"refine_factor": self.refine_factor} if self.refine_factor else {}
        return super().settings(effort) | refined

    def instruction(self, request: SearchRequest) -> str:
        calls = "".join(
            f".{name}({value})" for name, value in self.settings(request.effort).items()
        )
        return f"add {calls} to each query"

    def notes(self, request: SearchRequest) -> Iterator[str]:
        query = self._query(request.queries[0], request, self._filter(request.allowed))
        if "ANN" not in query.explain_plan():
            yield (
                "LanceDB used no index for this search, and scanned every row. The recall is that "
                "of an exact search and says nothing of an index; it may fall once one is used."
            )
        elif waiting := self.index.num_unindexed_rows:
            yield f"{waiting:,} rows are not indexed yet; searching them exactly flatters recall."

    def _query(self, vector: np.ndarray, request: SearchRequest, where: str | None) -> Any:
        vector = np.packbits(vector) if self.is_bits else vector
        query = self.table.search(vector, vector_column_name=self.store.column)
        query = self._selecting(query, "_distance").distance_type(self.distance).limit(request.k)
        for name, value in self.settings(request.effort).items():
            query = getattr(query, name)(whole_number(value, name))
        return query.where(where, prefilter=True) if where else query

    def _selecting(self, query: Any, column: str) -> Any:
        if self.store.id_column == ROW_ID:
            return query.select([column]).with_row_id(True)
        return query.select([self.store.id_column, column])

    def _filter(self, allowed: np.ndarray | None) -> str | None:
        if allowed is None:
            return self.where
        quoted = (
            f"'{i.replace(chr(39), chr(39) * 2)}'" if isinstance(i, str) else str(i)
            for i in allowed.tolist()
        )
        only = f"`{self.store.id_column.replace('`', '``')}` IN ({', '.join(quoted)})"
        return f"({self.where}) AND {only}" if self.where else only

    def _batches(self) -> Iterator[tuple[list[Any], np.ndarray]]:
        store, query = self.store, self._selecting(self.table.search(), self.store.column)
        query = query.where(self.where) if self.where else query
        for batch in filter(len, query.limit(None).to_batches(2048)):
            ids, cells = batch[store.id_column].to_pylist(), batch[store.column]
            if cells.null_count:
                raise null_vector(
                    store.table, store.column, ids[cells.is_null().index(True).as_py()]
                )
            block = list_matrix([cells], len(cells), store.column)
            yield (
                ids,
                np.unpackbits(block, axis=1)
                if self.is_bits
                else block.astype(np.result_type(block, "f4")),
            )


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"LanceDB refused: {first_line(error):.300}") from None
