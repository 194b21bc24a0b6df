"""The embeddings that a check is given: one or several, as arrays or as keys of an AnnData."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from niceness.base.errors import InputError
from niceness.data.alignment import Aligner
from niceness.data.anndata_keys import select_representation
from niceness.data.protocols import is_anndata
from niceness.data.row_numbers import drop_row_numbers
from niceness.data.vectors import as_dense_or_sparse, check_same_rows
from niceness.inputs.raw import RawInputs, resolve_inputs


def resolve_embeddings(
    vectors: object, raw: RawInputs, use_rep: str | Sequence[str] | None, align: bool | None
) -> tuple[dict[str, object], RawInputs]:
    """Return each embedding's aligned vectors, and the inputs as resolved against the first."""
    named: list[tuple[str, object, str | None]]
    if isinstance(use_rep, str | None):
        by_name = vectors if isinstance(vectors, Mapping) else {"vectors": vectors}
        named = [(str(name), source, use_rep) for name, source in by_name.items()]
    elif isinstance(use_rep, Iterable):
        named = [(str(key), vectors, key) for key in use_rep]
    else:
        raise InputError(f"use_rep must be a key or a list of keys, not {type(use_rep).__name__}")
    if not named or len({name for name, *_ in named}) < len(named):
        raise InputError("to rank embeddings, pass one or more of them, with distinct names")
    (title, first, key), *others = named
    raw = resolve_inputs(replace(raw, original=first), key, align)
    if others and key and raw.source:  # which is to name the file, and not just the first key
        raw = replace(raw, source=raw.source.removesuffix(key).rstrip(":") or None)
    embeddings, aligner = {title: raw.original}, Aligner(first, title, align)
    notes: list[str] = []
    for name, source, key in others:
        other = aligner(source, name)
        other = select_representation(other, key) if is_anndata(other) else other
        embeddings[name] = drop_row_numbers(other, name, notes)
    return embeddings, replace(raw, notes=(*raw.notes, *aligner.notes, *notes))


def shared_inputs(embeddings: Mapping[str, object], raw: RawInputs) -> RawInputs:
    """Return the inputs for each embedding's check, and raise unless all have the same rows."""
    if raw.graph is not None and len(embeddings) > 1:
        raise InputError("a graph belongs to one embedding; to rank several, leave it out")
    n_rows, title = as_dense_or_sparse(raw.original, "vectors").shape[0], next(iter(embeddings))
    for name, matrix in embeddings.items():
        check_same_rows(as_dense_or_sparse(matrix, name).shape[0], name, n_rows, title)
    return replace(raw, is_embedding=raw.is_embedding or len(embeddings) > 1)
