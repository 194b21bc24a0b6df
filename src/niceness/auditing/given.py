"""The objects that a user passed, with keys looked up and rows matched."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from niceness.base.errors import InputError, listing
from niceness.codecs.families import steps_in
from niceness.data.annotated import obs_column, on_comparing_with_x, representation
from niceness.data.names import aligned, row_names
from niceness.data.vectors import is_anndata


@dataclass(frozen=True)
class Given:
    original: Any
    reductions: Mapping[str, Any]
    labels: Any = None
    ids: Any = None
    notes: tuple[str, ...] = ()
    source: str | None = None  # its name
    index: Any = None  # pandas'
    columns: Mapping[str, Any] = field(default_factory=dict)  # more, such as groups


def resolved(given: Given, use_rep: str | None, align: bool | None) -> Given:
    source, notes = given.original, given.notes

    parts = [("original", source), *given.reductions.items(), ("labels", given.labels)]
    title, named = next((part for part in parts if row_names(part[1]) is not None), parts[0])

    def matched(other: Any, name: str) -> Any:
        return aligned(other, name, named, title, align)

    reductions = {n: matched(_embedding(source, r), n) for n, r in given.reductions.items()}
    labels = matched(obs_column(source, given.labels), "labels")
    ids = matched(obs_column(source, given.ids), "ids")
    columns = {n: matched(obs_column(source, column), n) for n, column in given.columns.items()}
    if is_anndata(source):
        ids = source.obs_names if ids is None else ids
        keys = [r for r in given.reductions.values() if isinstance(r, str) and r in source.obsm]
        if use_rep is None and set(keys) - {"X_pca"}:
            settings = source.uns.get("neighbors", {}).get("params")
            notes = (*notes, on_comparing_with_x(settings, source.obsm, "use_rep={!r}"))
    parts_named = [getattr(getattr(source, "filename", None), "name", None), use_rep or "X"]
    name = ":".join(filter(None, parts_named)) if is_anndata(source) else None
    return Given(
        representation(source, use_rep),
        reductions,
        labels,
        ids,
        notes,
        name,
        row_names(named),
        columns,
    )


def _embedding(source: Any, reduction: Any) -> Any:
    if not (is_anndata(source) and isinstance(reduction, str)):
        return reduction
    if reduction in source.obsm:
        return source.obsm[reduction]
    try:
        steps_in(reduction)
    except InputError:
        if ":" in reduction or "+" in reduction:
            raise
        keys = listing(source.obsm) or "none, as it is empty"
        raise InputError(
            f"obsm has no key {reduction!r}; choose from {keys}, or write a spec such as pca:50"
        ) from None
    return reduction
