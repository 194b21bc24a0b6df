"""Which backend serves which object. A new kind of index needs a module and a line in `INDEXES`."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from niceness.base.arguments import whole_number
from niceness.base.errors import InputError, first_line, listing
from niceness.base.output import PathLike
from niceness.certifying.searcher import Searcher, own_searcher
from niceness.stores.plain import Found, Function
from niceness.stores.store import Store


class IndexKind(NamedTuple):
    module: str  # which has the class, and `read_index(path, metric, width)`
    backend: str
    start: bytes  # a pattern for the first bytes of its files


# By the package that the index's class comes from.
INDEXES = {
    "faiss": IndexKind("faiss_index", "FaissIndex", rb"I[A-Za-z0-9]{3}"),
    "hnswlib": IndexKind("hnswlib_index", "HnswlibIndex", rb"\0{8}"),
    "usearch": IndexKind("usearch_index", "UsearchIndex", rb""),
}


def searcher_for(search: Any) -> Searcher:
    if (own := own_searcher(search)) is not None:
        return own
    packages = (kind.__module__.partition(".")[0] for kind in type(search).__mro__)
    if kind := next((INDEXES[package] for package in packages if package in INDEXES), None):
        return getattr(_module(kind), kind.backend)(search)
    if callable(search):
        return Function(search)
    if isinstance(search, str | os.PathLike) or not hasattr(search, "__len__"):
        raise InputError(
            "search must be found ids, a function (queries, k), an index, a plan, or a store from "
            f"connect, not {type(search).__name__}"
        )
    return Found(search)


def open_index(path: Path, metric: str | None, width: int) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    kind = next(kind for kind in INDEXES.values() if re.match(kind.start, start))
    try:
        return _module(kind).read_index(path, metric, width)
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:
        cause = re.sub(r"^Error in .*?:\d+: ", "", first_line(error))
        raise InputError(f"cannot read {path} as an index of {listing(INDEXES)}: {cause}") from None


def is_postgres(url: str) -> bool:
    return bool(
        re.match(r"postgres(ql)?(\+\w+)?://|\s*(host|hostaddr|dbname|user|service)\s*=", url)
    )


def connect(
    url: PathLike,
    table: str,
    column: str | None = None,
    *,
    id_column: str | None = None,
    refine_factor: int | None = None,
) -> Store:
    """Open a table for `certify` and `tune`. Nothing is written to it.

    Parameters
    ----------
    url : str or path
        ``postgresql://...`` for pgvector, or the folder of a LanceDB. Each needs its extra.
    table : str
        As it is spelled, with no quotes; in PostgreSQL, perhaps after its schema and a dot.
    column : str, optional
        The vectors, if the table has more than one such column.
    id_column : str, optional
        The default is the primary key or, in LanceDB, failing that, ``id`` or its row id.
    refine_factor : int, optional
        LanceDB's. Without it, `certify` refines nothing and `tune` chooses a factor.
    """
    url = os.fspath(url)
    if not isinstance(table, str) or not table:
        raise InputError("name the table (--table)")
    if is_postgres(url):
        from niceness.stores.postgres import PostgresStore

        if refine_factor is not None:
            raise InputError("refine_factor is LanceDB's; pgvector has none")
        return PostgresStore(url, table, column, id_column)
    if "://" in url.removeprefix("lancedb://"):
        scheme = url.partition("://")[0]
        raise InputError(
            f"{scheme}:// is no store that is known; certify a function that searches it"
        )
    from niceness.stores.lance import LanceStore

    refine_factor = None if refine_factor is None else whole_number(refine_factor, "refine_factor")
    return LanceStore(url, table, column, id_column, refine_factor)


def _module(kind: IndexKind) -> Any:
    return import_module(f"niceness.stores.{kind.module}")
