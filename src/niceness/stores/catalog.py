"""Which searcher serves which object, file or URL.

A new kind of index needs a module and a line in `INDEXES`; a new store needs `register_store`.
"""

import inspect
import os
import re
from collections.abc import Callable, Sized
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from niceness.base.errors import InputError, first_line, join_names
from niceness.base.output import PathLike
from niceness.certifying.searcher import Searcher, as_searcher
from niceness.collection.collection import Collection
from niceness.collection.database import is_collection
from niceness.stores.adapters import FunctionSearcher, PrecomputedSearcher
from niceness.stores.collection_store import CollectionStore, open_collection_store


class IndexKind(NamedTuple):
    module: str  # which has the class, and `read_index(path, metric, width)`
    class_name: str
    magic: bytes  # a pattern for the first bytes of its files


# By the package that the index's class comes from.
INDEXES = {
    "faiss": IndexKind("faiss_index", "FaissIndex", rb"I[A-Za-z0-9]{3}"),
    "hnswlib": IndexKind("hnswlib_index", "HnswlibIndex", rb"\0{8}"),
    "usearch": IndexKind("usearch_index", "UsearchIndex", rb""),
}

ENTRY_POINT_GROUP = "niceness.stores"
SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*"
Opener = Callable[..., Searcher]
# By URL scheme. An entry point is imported only when its scheme is used.
_openers: dict[str, Opener | EntryPoint] = {
    scheme: EntryPoint(scheme, f"niceness.stores.{home}", ENTRY_POINT_GROUP)
    for scheme, home in {
        "lancedb": "lance:LanceStore",
        "postgres": "postgres:PostgresStore",
        "postgresql": "postgres:PostgresStore",
    }.items()
}


def searcher_for(search: object) -> Searcher:
    """Return the adapter for whatever the user passed as `search`."""
    if (own := as_searcher(search)) is not None:
        return own
    if isinstance(search, Collection):
        return CollectionStore(search.path, search.recall)
    packages = (kind.__module__.partition(".")[0] for kind in type(search).__mro__)
    if kind := next((INDEXES[package] for package in packages if package in INDEXES), None):
        return getattr(_module(kind), kind.class_name)(search)
    if callable(search):
        return FunctionSearcher(search)
    if isinstance(search, str | os.PathLike) or not isinstance(search, Sized):
        raise InputError(
            "search must be found ids, a function (queries, k), an index, a plan, a collection, "
            f"or a store from connect, not {type(search).__name__}"
        )
    return PrecomputedSearcher(search)


def open_index(path: Path, metric: str | None, width: int) -> object:
    """Read another library's index from a file, which its first bytes identify."""
    with path.open("rb") as file:
        start = file.read(8)
    kind = next(kind for kind in INDEXES.values() if re.match(kind.magic, start))
    try:
        return _module(kind).read_index(path, metric, width)
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:
        cause = re.sub(r"^Error in .*?:\d+: ", "", first_line(error))
        raise InputError(
            f"cannot read {path} as an index of {join_names(INDEXES)}: {cause}"
        ) from None


def is_postgres(url: str) -> bool:
    return bool(
        re.match(r"postgres(ql)?(\+\w+)?://|\s*(host|hostaddr|dbname|user|service)\s*=", url)
    )


def register_store(scheme: str, opener: Opener) -> None:
    """Make `connect` open URLs that begin with ``scheme://``, in place of any earlier opener.

    For the command to find a store, its package declares the opener as an entry point in the group
    ``niceness.stores``, under the name of the scheme.

    Parameters
    ----------
    scheme : str
        The part of a URL before ``://``. Letter case is ignored.
    opener : callable
        It returns a `Searcher`, and is often that class itself. It gets the whole URL, and by name
        those other arguments of `connect` that are not None.
    """
    if not isinstance(scheme, str) or not re.fullmatch(SCHEME, scheme):
        raise InputError(f"scheme must be the part of a URL before ://, as in 'db', not {scheme!r}")
    if not callable(opener):
        raise InputError(f"opener must be a function or class that takes a URL, not {opener!r}")
    _openers[scheme.lower()] = opener


def connect(
    url: PathLike,
    table: str | None = None,
    column: str | None = None,
    *,
    id_column: str | None = None,
    refine_factor: int | None = None,
    **options: object,
) -> Searcher:
    """Open a table or a collection for `certify` and `tune`. Nothing is written to it.

    Parameters
    ----------
    url : str or path
        The file of a `Collection`; or, with their extras, ``postgresql://...`` for pgvector or the
        folder of a LanceDB. Each gives a `Store`. `register_store` adds other schemes.
    table : str
        As it is spelled, with no quotes; in PostgreSQL, perhaps after its schema and a dot.
    column : str, optional
        The vectors, if the table has more than one such column.
    id_column : str, optional
        The default is the primary key or, in LanceDB, failing that, ``id`` or its row id.
    refine_factor : int, optional
        LanceDB's. Without it, `certify` refines nothing and `tune` chooses a factor.
    **options
        They go to the store. LanceDB takes ``nprobes`` and ``ef``.
    """
    url = os.fspath(url)
    named = re.match(f"({SCHEME})://", url)
    scheme = named[1].lower() if named else "postgresql" if is_postgres(url) else "lancedb"
    is_path = scheme == "lancedb" and not named
    opener: Opener
    if is_path and is_collection(url):
        scheme, opener = "collection", open_collection_store
    elif is_path and table is None and not Path(url).expanduser().is_dir():
        raise InputError(f"{url} is neither a collection nor a LanceDB's folder; check the path")
    else:
        opener = _opener_for(scheme)
    options |= {"table": table, "column": column}
    options |= {"id_column": id_column, "refine_factor": refine_factor}
    given = {name: value for name, value in options.items() if value is not None}
    try:
        inspect.signature(opener).bind(url, **given)
    except TypeError as error:
        raise InputError(f"the {scheme} store {_argument_error(error)}") from None
    store = opener(url, **given)
    if not isinstance(store, Searcher):
        raise InputError(
            f"the opener of {scheme}:// must return a niceness.Searcher, not {type(store).__name__}"
        )
    return store


def _opener_for(scheme: str) -> Opener:
    """Look up the whole scheme, and then without a driver's name, as in ``postgresql+psycopg``."""
    installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
    known = installed | _openers
    opener = known.get(scheme, known.get(scheme.partition("+")[0]))
    if opener is None:
        raise InputError(
            f"{scheme}:// is not a known store; use one of {join_names(sorted(known))}, or "
            "add it with register_store"
        )
    if callable(opener):
        return opener
    try:
        return opener.load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"cannot load {opener.value} for {scheme}://: {first_line(error)}; reinstall it"
        ) from error


def _argument_error(error: TypeError) -> str:
    """Reword Python's error about the arguments of an opener."""
    if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
        remedy = "pass it to certify or tune" if unknown[1] == "where" else "leave it out"
        return f"takes no {unknown[1]}; {remedy}"
    if missing := re.search(r"missing .*argument: '(\w+)'", str(error)):
        flag = {"table": " (--table)", "column": " (--column)", "id_column": " (--id)"}
        return f"needs {missing[1]}{flag.get(missing[1], '')}; name it"
    return f"cannot be opened with these arguments: {error}"


def _module(kind: IndexKind) -> ModuleType:
    return import_module(f"niceness.stores.{kind.module}")
