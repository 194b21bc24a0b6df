"""A table in PostgreSQL with pgvector: connecting, and finding its columns and indexes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from niceness.base.errors import InputError, first_line, import_extra, passwords_in
from niceness.certifying.searcher import Searcher
from niceness.stores.postgres_search import Layout, PostgresSnapshot
from niceness.stores.store import Store, chosen

psycopg = import_extra("psycopg", "pgvector")

VECTOR_TYPES = ("vector", "halfvec", "bit")
CONNECT_SECONDS = 10

_COLUMNS = """
SELECT a.attname, t.typname, EXISTS (
    SELECT FROM pg_index i WHERE i.indrelid = a.attrelid AND i.indisprimary
    AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum
)
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
WHERE a.attrelid = $1::regclass AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""


class PostgresStore(Store):
    def __init__(self, url: str, table: str, column: str | None, id_column: str | None) -> None:
        self._url, self.table = re.sub(r"^(postgres(?:ql)?)\+\w+", r"\1", url), table
        with self._transaction() as connection:
            self._relation = self._find_table(connection)
            columns = connection.execute(_COLUMNS, [self._relation]).fetchall()
        self._types = {name: kind for name, kind, *_ in columns}
        vectors = [name for name, kind in self._types.items() if kind in VECTOR_TYPES]
        self.column = chosen(column, vectors, "vector column", "column (--column)", table)
        id_column = id_column or next((name for name, *_, is_key in columns if is_key), None)
        if id_column is None:
            raise InputError(f"{table!r} has no primary key of one column; pass id_column (--id)")
        self.id_column = chosen(id_column, list(self._types), "column", "id_column (--id)", table)

    @contextmanager
    def open(self, metric: str | None, where: str | None) -> Iterator[Searcher]:
        with self._transaction() as connection:
            layout = Layout(self.table, self._relation, self.column, self.id_column, self._types)
            yield PostgresSnapshot(connection, layout, metric, where)

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        """Read-only, of one snapshot, and rolled back at the end."""
        try:
            given = psycopg.conninfo.conninfo_to_dict(self._url)
            # A prepared statement may get another plan than the one that was inspected.
            connection = psycopg.connect(
                **{"connect_timeout": CONNECT_SECONDS} | given,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
            )
        except (psycopg.Error, UnicodeError) as error:
            raise self._failure("cannot connect to PostgreSQL", error) from None
        try:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            yield connection
        except psycopg.Error as error:
            raise self._failure("PostgreSQL refused", error) from None
        finally:
            connection.close()

    def _find_table(self, connection: Any) -> str:
        """Its quoted name. A dot may belong to the name, or follow a schema's."""
        for parts in ([self.table], self.table.split(".", 1)):
            name = psycopg.sql.Identifier(*parts).as_string(connection)
            if connection.execute("SELECT to_regclass($1)", [name]).fetchone()[0]:
                return name
        raise InputError(
            f"there is no table {self.table!r}; check its name, schema and letter case"
        )

    def _failure(self, what: str, error: Exception) -> InputError:
        """A password with an unescaped @ or / is parsed as a host or a port, and quoted back."""
        text = first_line(error)
        for secret in passwords_in(self._url) if what.startswith("cannot") else ():
            for piece in sorted(re.split(r"[@/:?%&= ]", secret), key=len, reverse=True):
                text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text) if piece else text
        return InputError(f"{what}: {text}")
