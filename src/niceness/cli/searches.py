"""From the flags that `certify` and `tune` share to those functions' arguments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError, join_names, warn
from niceness.cli.flags import Arguments
from niceness.cli.queries import open_database, shared_arguments
from niceness.cli.reading import Inputs, filter_column, load_saved, say_remarks
from niceness.cli.writing import check_outputs
from niceness.collection.database import collection_files, is_collection
from niceness.data.column import check_column
from niceness.data.ids import IdMap
from niceness.engine.spaces.metrics import check_metric
from niceness.formats.source import Source
from niceness.indexing.index import Index
from niceness.indexing.storage.file import is_index
from niceness.shrinking.plan import Plan
from niceness.stores.catalog import connect, is_postgres, open_index

STORE_FLAGS = ("table", "column", "where", "refine_factor")
FILE_FLAGS = ("found", "plan", "index", "labels")


def search_arguments(given: Arguments) -> Arguments:
    data = given["data"]
    is_store = (
        given["table"] is not None or "://" in data or is_postgres(data) or is_collection(data)
    )
    for flag in FILE_FLAGS if is_store else STORE_FLAGS:
        if given.get(flag) is not None:
            kind = "a file of vectors" if is_store else "a collection, or a store with its --table"
            raise InputError(f"--{flag.replace('_', '-')} goes with {kind}")
    if is_store:
        options = {name: given[name] for name in ("id_column", "refine_factor")}
        inputs, paths = None, collection_files(data) if is_collection(data) else []
        arguments: Arguments = {"search": connect(data, given["table"], given["column"], **options)}
    else:
        inputs = open_database(given)
        arguments, paths = _search_and_ids(inputs, given), inputs.paths
    arguments |= shared_arguments(given, inputs, paths)
    arguments |= {"where": given["where"], "allowed": allowed_ids(given["allowed"], inputs, paths)}
    if inputs and isinstance(index := arguments["search"], Index) and given["allowed"] is None:
        n_queries = arguments["queries"].sum() if filter_column(given["queries"]) else 0
        if (n_rows := inputs.n_rows - n_queries) > len(index):
            raise InputError(
                f"{data} has {n_rows:,} rows and the index only {len(index):,}, so its searches "
                "miss the others; build it again, or name the rows to search with --allowed"
            )
    check_outputs(given["json"], [given["html"]], paths)
    return arguments


def _search_and_ids(inputs: Inputs, given: Arguments) -> Arguments:
    """Return the search that `--found`, `--plan` or `--index` names, and the ids that it uses."""
    named = [flag for flag in FILE_FLAGS[:3] if given.get(flag) is not None]
    if len(named) != 1:
        choices = join_names(f"--{flag}" for flag in FILE_FLAGS[:3] if flag in given)
        raise InputError(f"say what searches {inputs.source.title} with one of {choices}")
    text, ids = given[named[0]], inputs.ids()
    search: Any
    if named == ["found"]:
        source = Source(inputs.qualified(text))
        search, path = source.id_lists(), source.path
        say_remarks(source)
    elif named == ["plan"]:
        search, path = load_saved(text, Plan), Path(text)
    elif is_collection(text):
        raise InputError(f"{text} is a collection, which has its own vectors; give it as DATA")
    elif is_index(path := Path(text).expanduser()):
        search = load_saved(text, Index)
    else:
        metric = given["metric"] and check_metric(given["metric"])
        search = open_index(path, metric, inputs.vectors.shape[1])
    inputs.paths.append(path)
    if isinstance(search, Index):
        is_named = ids is not None and (IdMap(ids).rows(search.ids[:1]) >= 0).all()
        ids = ids if is_named or given["id_column"] else None
    elif ids is not None and named != ["plan"] and given["id_column"] is None:
        ids = _unless_numbered(ids, search if named == ["found"] else None, inputs)
    return {"search": search, "ids": ids}


def _unless_numbered(ids: np.ndarray, found: Sequence | None, inputs: Inputs) -> np.ndarray | None:
    """Return the table's own ids, or None if the search plainly uses row numbers instead."""
    name = inputs.source.contents.id_name
    if ids.dtype.kind in "iu":
        if not np.array_equal(ids, np.arange(len(ids))):
            warn(
                f"The ids are the column {name!r}. If the search numbers its rows from 0 "
                "instead, rename that column."
            )
        return ids
    firsts = [one[0] for one in ([] if found is None else found[:20]) if len(one)]
    return ids if firsts and (IdMap(ids).rows(firsts) >= 0).any() else None


def allowed_ids(text: str | None, inputs: Inputs | None, paths: list[Path]) -> np.ndarray | None:
    """Return the ids or the mask that `--allowed` names, and add any file read to `paths`."""
    if text is None:
        return None
    if inputs and filter_column(text):
        return inputs.rows_where(text)
    source = Source(text)
    paths += source.contents.files()
    values = source.column(source.name or source.contents.id_name)
    listed = check_column(values, len(values), text, text) if len(values) else np.zeros(0, int)
    if listed.dtype == object and {str(v).strip().lower() for v in listed} <= {"true", "false"}:
        listed = np.array([str(value).strip().lower() == "true" for value in listed])
    if listed.dtype == bool and inputs is None and (name := source.contents.id_name):
        return check_column(source.column(name), len(listed), name, text)[listed]
    return listed
