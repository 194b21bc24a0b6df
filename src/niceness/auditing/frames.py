"""An audit in pandas and in an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from niceness.auditing.saved import require_rows
from niceness.base.errors import InputError, import_extra
from niceness.base.serialising.schema import serialise
from niceness.base.values import Scores
from niceness.data.vectors import check_same_rows, is_anndata

GIVEN_COLUMNS = ("row", "id", "label")


def row_frame(audit: Any) -> Any:
    require_rows(audit, "to_frame")
    pandas = import_extra("pandas", "anndata")
    names = audit.rows["row"] if audit._index is None else audit._index
    index = pandas.Index(names.tolist() if names.dtype == object else names)
    if index.nlevels == len(audit._index_names):
        index.names = audit._index_names
    return pandas.DataFrame({name: values.copy() for name, values in audit.rows.items()}, index)


def score_frame(audits: Sequence[Any]) -> Any:
    lines = {audit.name: {name: s.value for name, s in _scores(audit).items()} for audit in audits}
    return import_extra("pandas", "anndata").DataFrame.from_dict(lines, orient="index")


def annotate(audit: Any, adata: Any, key: str | None) -> None:
    if not is_anndata(adata):
        raise InputError(f"annotate takes an AnnData, not {type(adata).__name__}; see to_frame")
    if adata.isbacked and adata.is_view:
        raise InputError(
            "adata is a view of a file on disk, and so cannot be changed; "
            "annotate adata.to_memory(), or the AnnData that it was cut from"
        )
    require_rows(audit, "annotate")
    # HDF5 would take a slash for a folder.
    key = str(audit.name if key is None else key).replace("/", "_")
    frame = row_frame(audit).drop(columns=list(GIVEN_COLUMNS), errors="ignore")
    frame = frame.set_axis(_places(audit, adata)).reindex(range(adata.n_obs))
    for name, column in frame.items():
        is_class = name in ("suggested_label", "cluster")
        values = column.mask(column == "").astype("category") if is_class else column
        adata.obs[f"{key}_{name}"] = (
            values.set_axis(adata.obs_names).array if is_class else values.to_numpy()
        )
    adata.uns["niceness"] = {
        **adata.uns.get("niceness", {}),
        key: {
            "verdict": audit.verdict,
            "k": audit.k,
            "scores": serialise(_scores(audit), Scores),
            "baselines": serialise(audit.baselines, dict[str, Scores]),
            "findings": {str(place): finding.text for place, finding in enumerate(audit.findings)},
        },
    }


def _places(audit: Any, adata: Any) -> np.ndarray:
    """Of the audit's rows among the cells."""
    rows, names = audit.rows["row"], audit._index
    is_named = names is not None and isinstance(names[0], str)
    if not is_named or (adata.n_obs == audit.n_rows and (adata.obs_names[rows] == names).all()):
        check_same_rows(adata.n_obs, "adata", audit.n_rows, "the audit")
        return rows
    if not adata.obs_names.is_unique or len(set(names)) < len(names):
        raise InputError("the cells' names repeat, and differ from those audited; make them unique")
    if ((places := adata.obs_names.get_indexer(names)) < 0).any():
        raise InputError(
            f"adata lacks {(places < 0).sum():,} of the audited cells, such as "
            f"{names[places.argmin()]!r}; pass the one that was audited"
        )
    return places


def _scores(audit: Any) -> dict[str, Any]:
    spaces = {"original": audit.original, "reduced": audit.reduced}
    own = {
        f"{role}.{n}": s for role, space in spaces.items() if space for n, s in space.scores.items()
    }
    return audit.scores | own
