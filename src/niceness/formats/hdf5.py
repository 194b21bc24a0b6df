"""HDF5, as ann-benchmarks writes it or otherwise."""

from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import import_extra
from niceness.formats.contents import Contents

ANSWERS = ("neighbors", "distances")


class Hdf5(Contents):
    def __init__(self, path: Path) -> None:
        h5py = import_extra("h5py", "anndata")
        self.file = h5py.File(path, "r")
        members: list[str] = []
        self.file.visit(members.append)
        names = [name for name in members if isinstance(self.file[name], h5py.Dataset)]
        answers = ANSWERS if "train" in names else ()
        super().__init__(
            path, names, [n for n in names if self.file[n].ndim == 2 and n not in answers]
        )
        if (distance := self.file.attrs.get("distance")) is not None:
            distance = distance.decode() if isinstance(distance, bytes) else str(distance)
            metric = "cosine" if distance == "angular" else distance
            self.remarks.append(f"{path} names its distance {distance}; that is --metric {metric}.")

    def find(self, name: str) -> str | None:
        return super().find(name.removeprefix("/"))

    def read(self, name: str) -> Any:
        return unread(self.file[name], self.path)


def unread(dataset: Any, path: Path) -> Any:
    """A matrix as a map of the file where its layout allows, or else to be read in blocks."""
    if dataset.ndim != 2 or dataset.dtype.kind not in "iuf":
        return dataset[()]
    if (offset := dataset.id.get_offset()) is None or dataset.file.userblock_size:
        return dataset
    return np.memmap(path, dataset.dtype, "r", offset, dataset.shape)


open_file = Hdf5
