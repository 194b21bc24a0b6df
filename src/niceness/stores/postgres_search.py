"""Reading and searching one snapshot of a pgvector table."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError, import_extra, listing
from niceness.base.progress import announce
from niceness.certifying.searcher import Searcher, SearchRequest, efforts_between
from niceness.stores.store import as_bits, null_vector, stacked, uneven

psycopg = import_extra("psycopg", "pgvector")

# By the middle word of an operator class, as in vector_cosine_ops.
CLASSES = {"l2": "euclidean", "cosine": "cosine", "ip": "dot", "hamming": "hamming"}
OPERATORS = {"euclidean": "<->", "cosine": "<=>", "dot": "<#>", "hamming": "<~>"}
KNOBS = {"hnsw": "hnsw.ef_search", "ivfflat": "ivfflat.probes"}
MOST_EF_SEARCH, USUAL_LISTS = 1000, 100
BATCH_ROWS = 2000

_INDEXES = """
SELECT am.amname, split_part(o.opcname, '_', 2), pg_get_indexdef(i.indexrelid, 1, true),
    i.indkey[0] = 0, c.reloptions, ARRAY(SELECT relname FROM pg_class WHERE oid = c.oid
        OR oid IN (SELECT relid FROM pg_partition_tree(c.oid)))::text[]
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam
JOIN pg_opclass o ON o.oid = i.indclass[0]
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = $2
WHERE i.indrelid = $1::regclass AND i.indisvalid AND am.amname IN ('hnsw', 'ivfflat')
AND (i.indkey[0] = a.attnum OR i.indkey[0] = 0 AND EXISTS (
    SELECT FROM pg_depend d WHERE d.objid = c.oid AND d.refobjid = i.indrelid
    AND d.refobjsubid = a.attnum
))
ORDER BY 4, c.relname
"""


class Layout(NamedTuple):
    table: str
    relation: str  # quoted
    column: str
    id_column: str
    types: dict[str, str]


class Index(NamedTuple):
    method: str
    operator_class: str
    expression: str  # the column, or a cast or quantisation of it
    is_derived: bool
    options: list[str] | None
    names: list[str]  # with those of its partitions


class PostgresSnapshot(Searcher):
    def __init__(
        self, connection: Any, layout: Layout, metric: str | None, where: str | None
    ) -> None:
        self.connection, self.layout = connection, layout
        self.name, self.kind = f"pgvector's table {layout.table}", layout.types[layout.column]
        self.column, self.id = (
            psycopg.sql.Identifier(name).as_string(connection)
            for name in (layout.column, layout.id_column)
        )
        is_whole = layout.types[layout.id_column] in ("int2", "int4", "int8")
        self.id, self.id_type = (self.id, "bigint") if is_whole else (f"{self.id}::text", "text")
        # The line break ends any comment in the filter.
        self.rows = f"FROM {layout.relation} WHERE ({where or 'true'}\n)"
        self.indexes = [Index(*row) for row in self._rows(_INDEXES, layout.relation, layout.column)]
        self._choose_metric(metric)
        import_extra("pgvector.psycopg", "pgvector").register_vector(connection)
        self.index = self.indexes[0] if self.indexes else None

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        ((n_rows,),) = self._rows(f"SELECT count(*) {self.rows}")
        vectors, ids = stacked(self._batches(), n_rows, self.layout.table)
        self.dimensions = vectors.shape[1]
        # Of an HNSW and an IVFFlat index, the planner's choice is the one to tune.
        self.index = (
            self._used_index(SearchRequest(vectors[:1], 10, None, None, ids[:1])) or self.index
        )
        self.knob = KNOBS[self.index.method] if self.index else None
        self.effort_found = self.knob and int(
            self._rows("SELECT current_setting($1)", self.knob)[0][0]
        )
        return vectors, ids

    def prepare_queries(self, queries: Any) -> Any:
        return as_bits(queries, self.dimensions or 0) if self.kind == "bit" else queries

    def search(self, request: SearchRequest) -> list[list[Any]]:
        self._turn(request.effort)
        statement = self._statement(request)
        found: list[list[Any]] = []
        for query in request.queries:
            announce(f"Searching {self.layout.table}", len(found) / len(request.queries))
            found.append([name for (name,) in self._rows(statement, *self._values(query, request))])
        return found

    def efforts(self, k: int) -> Sequence[int]:
        assert self.index
        if self.index.method == "hnsw":
            return efforts_between(k, MOST_EF_SEARCH)
        options = dict(option.split("=") for option in self.index.options or ())
        return efforts_between(1, int(options.get("lists", USUAL_LISTS)))

    def current_effort(self) -> Any:
        return self.effort_found

    def instruction(self, request: SearchRequest) -> str:
        return f"run SET {self.knob} = {request.effort}"

    def notes(self, request: SearchRequest) -> Iterator[str]:
        self._turn(request.effort)
        if not self._used_index(request):
            cause = (
                "The planner does not use the index"
                if self.index
                else "No index serves this metric"
            )
            yield (
                f"{cause}, so PostgreSQL scanned every row. The recall is that of an exact search "
                "and says nothing of an index; it may fall once one is used."
            )

    def _choose_metric(self, metric: str | None) -> None:
        if self.kind == "bit":
            wanted = self.metric = "hamming"
            if metric not in (None, "hamming"):
                raise InputError(
                    f"a bit column is searched by hamming, not {metric}; leave metric out"
                )
        else:
            offered = {CLASSES.get(index.operator_class, "") for index in self.indexes}
            if metric is None and self.indexes and len(offered := offered - {"hamming", ""}) != 1:
                known = (
                    f"indexes for {listing(sorted(offered))}"
                    if offered
                    else "no index that names a known metric"
                )
                raise InputError(f"{self.layout.table!r} has {known}; pass metric (--metric)")
            wanted = self.metric = metric or next(iter(offered), "euclidean")
        exact = [i for i in self.indexes if CLASSES.get(i.operator_class) == wanted]
        if self.kind == "bit" and self.indexes and not exact:
            raise InputError(
                f"{self.layout.table!r} is indexed by jaccard, which cannot be certified"
            )
        quantised = [i for i in self.indexes if i.operator_class == "hamming"]
        self.indexes = exact or quantised
        self.operator = OPERATORS["hamming" if self.indexes is quantised and quantised else wanted]

    def _batches(self) -> Iterator[tuple[list[Any], np.ndarray]]:
        column = f"{self.column}::text" if self.kind == "bit" else self.column
        with psycopg.RawServerCursor(self.connection, "niceness") as cursor:
            cursor.execute(f"SELECT {self.id}, {column} {self.rows} ORDER BY 1", binary=True)
            while batch := cursor.fetchmany(BATCH_ROWS):
                lines = [self._decoded(*row) for row in batch]
                if len(set(map(len, lines))) > 1:
                    raise uneven(self.layout.table)
                yield (
                    [name for name, _ in batch],
                    np.array(lines, "u1" if self.kind == "bit" else "f4"),
                )

    def _decoded(self, name: Any, value: Any) -> np.ndarray:
        if value is None:
            raise null_vector(self.layout.table, self.layout.column, name)
        if self.kind == "bit":
            return np.frombuffer(value.encode(), np.uint8) - ord("0")
        return value.to_numpy() if hasattr(value, "to_numpy") else value

    def _statement(self, request: SearchRequest) -> str:
        cast = f"bit({request.queries.shape[1]})" if self.kind == "bit" else self.kind
        left, right = self.column, f"$1::{cast}"
        if self.index and self.index.is_derived:
            left = f"({self.index.expression})"
            right = f"(SELECT {left} FROM (SELECT {right} AS {self.column}) AS asked)"
        only = f" AND {self.id} = ANY($2::{self.id_type}[])" * (request.allowed is not None)
        order = f"ORDER BY {left} {self.operator} {right}"
        return f"SELECT {self.id} {self.rows}{only} {order} LIMIT {request.k}"

    def _values(self, query: np.ndarray, request: SearchRequest) -> list[Any]:
        value = "".join(map(str, query.tolist())) if self.kind == "bit" else np.float32(query)
        return [value] if request.allowed is None else [value, request.allowed.tolist()]

    def _turn(self, effort: Any) -> None:
        if self.knob:
            value = self.effort_found if effort is None else whole_number(effort, self.knob)
            self._rows("SELECT set_config($1, $2, true)", self.knob, str(value))

    def _used_index(self, request: SearchRequest) -> Index | None:
        statement = f"EXPLAIN (FORMAT JSON) {self._statement(request)}"
        ((plan,),) = self._rows(statement, *self._values(request.queries[0], request))
        used = set(_index_names(plan[0]["Plan"]))
        return next((index for index in self.indexes if used & set(index.names)), None)

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        # The binary protocol takes one statement only, so a filter cannot end the transaction.
        return self.connection.execute(statement, values, binary=True).fetchall()


def _index_names(node: dict[str, Any]) -> Iterator[str]:
    yield node.get("Index Name", "")
    for child in node.get("Plans", ()):
        yield from _index_names(child)
