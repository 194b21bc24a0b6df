"""An AnnData lends its keys: those of `obsm` for vectors, and of `obs` for labels and ids."""

from collections.abc import Collection, Mapping
from typing import Any

from niceness.base.errors import WARNING, InputError, listing
from niceness.data.vectors import is_anndata


def representation(source: Any, use_rep: str | None) -> Any:
    """The vectors that `use_rep` names. Without it, `source` stands for its `X`."""
    if use_rep is None:
        return source
    if not is_anndata(source):
        raise InputError("use_rep names a part of an AnnData; pass the vectors themselves instead")
    parts = {"X": source, **source.layers, **source.obsm}
    if use_rep not in parts:
        raise InputError(
            f"there is no {use_rep!r}; choose use_rep from {listing(filter(None, parts))}"
        )
    return parts[use_rep]


def obs_column(source: Any, column: Any) -> Any:
    """What a key of `obs` stands for. Anything else stands for itself."""
    if not (is_anndata(source) and isinstance(column, str)):
        return column
    if column not in source.obs:
        raise InputError(f"obs has no column {column!r}; choose from {listing(source.obs)}")
    return source.obs[column]


def on_comparing_with_x(
    settings: Mapping[str, Any] | None, keys: Collection[str], flag: str
) -> str:
    """`settings` are Scanpy's for its neighbours, and `flag` has a {} for a key."""
    named = (settings or {}).get("use_rep")
    if named:
        source = f"uns['neighbors'] says that its neighbours came from {named}"
    elif settings is not None:
        source = "uns['neighbors'] names no representation, and Scanpy's default is X_pca"
    else:
        source = "there is no uns['neighbors'] to say what it was made from"
    likely = named or ("X_pca" if "X_pca" in keys else "KEY")
    remedy = f" To judge it against its own input, pass {flag.format(likely)}." * (likely != "X")
    level = WARNING * (likely not in ("X", "KEY"))
    return f"{level}The embedding was compared with X, the full matrix; {source}.{remedy}"
