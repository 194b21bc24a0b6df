"""A copy of an AnnData file, whose columns are those of `obs`. The whole file is read."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from niceness.base.errors import InputError
from niceness.formats.h5ad import AnnDataFile
from niceness.formats.rewriting.edits import Edits, typed

if TYPE_CHECKING:
    import pandas as pd


def write_h5ad(contents: AnnDataFile, edits: Edits, draft: Path) -> None:
    import pandas as pd

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about old encodings and repeated names
        cells = contents.library.read_h5ad(contents.path)
        for name, values in edits.columns.items():
            column = pd.Categorical(values) if values.dtype.kind in "OU" else values
            cells.obs[name.removeprefix("obs/")] = column
        for name, new in edits.cells.items():
            if (key := name.removeprefix("obs/")) not in cells.obs:
                raise InputError(f"{name!r} is no column of obs, so it cannot take a new label")
            cells.obs[key] = _with_cells(cells.obs[key], new, key)
        cells[edits.keep].copy().write_h5ad(draft)


def _with_cells(column: "pd.Series", values: Mapping[int, object], name: str) -> "pd.Series":
    is_categorical = column.dtype == "category"
    dtype = pa.array(column.cat.categories if is_categorical else column).type
    new = typed(values, dtype, name).to_pylist()
    if is_categorical:
        unseen = [v for v in dict.fromkeys(new) if v is not None and v not in column.cat.categories]
        column = column.cat.add_categories(unseen)
    column = column.copy()
    column.iloc[list(values)] = new
    return column
