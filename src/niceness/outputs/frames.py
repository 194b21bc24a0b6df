"""Exporting results to pandas and to an AnnData.

`index` is always the input's row names at the result's rows, or None if it had none.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from niceness.base.errors import InputError, import_extra
from niceness.base.values import Scores
from niceness.data.protocols import AnnData, DataFrame, is_anndata
from niceness.data.vectors import check_same_rows
from niceness.outputs.rows import Columns, RowResult, require_rows

# Columns that only repeat the input are not written back to it.
INPUT_COLUMNS = ("row", "id", "label", "text", "batch")


def row_frame(rows: Columns, index: np.ndarray | None, index_names: Sequence[object]) -> DataFrame:
    """Return the per-row values, indexed by row name or else by row number."""
    require_rows(rows, "to_frame")
    pandas = import_extra("pandas", "anndata")
    names = rows["row"] if index is None else index
    frame_index = pandas.Index(names.tolist() if names.dtype == object else names)
    if frame_index.nlevels == len(index_names):
        frame_index.names = index_names
    return pandas.DataFrame({name: values.copy() for name, values in rows.items()}, frame_index)


def score_frame(scores: Mapping[str, Scores]) -> DataFrame:
    """Return a row for each result's name, and a column for each score."""
    values = {name: {n: score.value for n, score in own.items()} for name, own in scores.items()}
    return import_extra("pandas", "anndata").DataFrame.from_dict(values, orient="index")


def annotate(
    adata: object,
    key: str,
    result: RowResult,
    index: np.ndarray | None,
    class_columns: Sequence[str],
    **scores: object,
) -> None:
    """Write the result's columns to `adata.obs`, and its summary and serialised `scores` to `uns`.

    `class_columns` become categorical. Cells that the result lacks get missing values.
    """
    if not is_anndata(adata):
        raise InputError(f"annotate takes an AnnData, not {type(adata).__name__}; see to_frame")
    if adata.isbacked and adata.is_view:
        raise InputError(
            "adata is a view of a file on disk, and so cannot be changed; "
            "annotate adata.to_memory(), or the AnnData that it was cut from"
        )
    require_rows(result.rows, "annotate")
    key = str(key).replace("/", "_")  # HDF5 would take a slash for a folder
    frame = row_frame(result.rows, None, ()).drop(columns=list(INPUT_COLUMNS), errors="ignore")
    positions = _cell_positions(adata, result, index)
    for name, others in result.rows.items():
        if name.endswith("_row") and len(positions) == result.n_rows:  # it points to another row
            frame[name] = np.where(others >= 0, positions[others], others)
    frame = frame.set_axis(positions).reindex(range(adata.n_obs))
    for name, column in frame.items():
        if name in class_columns:
            values = column.mask(column == "").astype("category").array
        elif result.rows[name].dtype == bool and column.dtype == object:
            values = column.astype("boolean").array  # HDF5 cannot store booleans mixed with NaN
        else:
            values = column.to_numpy()
        adata.obs[f"{key}_{name}"] = values
    findings = {str(number): finding.text for number, finding in enumerate(result.findings)}
    summary = {"verdict": result.verdict, "k": result.k, **scores, "findings": findings}
    adata.uns["niceness"] = {**adata.uns.get("niceness", {}), key: summary}


def _cell_positions(adata: AnnData, result: RowResult, index: np.ndarray | None) -> np.ndarray:
    """Return the position in `adata` of each of the result's rows."""
    rows = result.rows["row"]
    if index is None or not isinstance(index[0], str):
        check_same_rows(adata.n_obs, "adata", result.n_rows, "the result")
        return rows
    if adata.n_obs == result.n_rows and (adata.obs_names[rows] == index).all():
        return rows
    if not adata.obs_names.is_unique or len(set(index)) < len(index):
        raise InputError(
            "adata.obs_names differ from the result's row names, and some names repeat, so the "
            "cells cannot be matched; make the names unique"
        )
    if ((positions := adata.obs_names.get_indexer(index)) < 0).any():
        raise InputError(
            f"adata lacks {(positions < 0).sum():,} of the result's cells, such as "
            f"{index[positions.argmin()]!r}; pass the AnnData that the result was made from"
        )
    return positions
