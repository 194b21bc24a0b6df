"""AnnData's `.h5ad`: `X`, its layers and embeddings, and the columns of `obs`."""

import re
import warnings
from pathlib import Path
from typing import Any

from niceness.base.errors import import_extra
from niceness.formats.contents import Contents
from niceness.formats.hdf5 import unread


class Cells(Contents):
    def __init__(self, path: Path) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about old layouts, which it reads all the same
            self.cells = cells = import_extra("anndata", "anndata").read_h5ad(path, backed="r")
        matrices = [("X", cells.X)] if "X" in cells.file else []
        matrices += [*cells.obsm.items(), *((n, m) for n, m in cells.layers.items() if n)]
        parts = [*matrices, *cells.obs.items(), ("obs_names", cells.obs_names)]
        super().__init__(path, [name for name, _ in parts], [name for name, _ in matrices])
        self.parts, self.id_name = dict(parts), "obs_names"

    def find(self, name: str) -> str | None:
        return super().find(re.sub(r"^(obsm|obs|layers)/", "", name))

    def read(self, name: str) -> Any:
        part = self.parts[name]
        return unread(part, self.path) if hasattr(part, "read_direct") else part


open_file = Cells
