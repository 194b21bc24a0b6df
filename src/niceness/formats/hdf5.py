"""HDF5, as ann-benchmarks or MATLAB writes it, or otherwise."""

from pathlib import Path
from typing import Any

import numpy as np

from niceness.base.errors import InputError, import_extra
from niceness.formats.contents import Contents

ANSWERS = ("neighbors", "distances")


class Hdf5(Contents):
    def __init__(self, path: Path) -> None:
        h5py = import_extra("h5py", "anndata")
        self.file = h5py.File(path, "r")
        members: list[str] = []
        self.file.visit(members.append)
        parts = {name: self.file[name] for name in members if not name.startswith("#")}
        names = [name for name, part in parts.items() if isinstance(part, h5py.Dataset)]
        answers = ANSWERS if "train" in names else ()
        matrices = [n for n in names if _is_matrix(parts[n]) and n not in answers]
        super().__init__(path, names, matrices)
        self.texts = [n for n in names if h5py.check_string_dtype(parts[n].dtype) and parts[n].ndim]
        if (distance := self.file.attrs.get("distance")) is not None:
            distance = distance.decode() if isinstance(distance, bytes) else str(distance)
            metric = "cosine" if distance == "angular" else distance
            self.remarks.append(f"{path} names its distance {distance}; that is --metric {metric}.")

    def find(self, name: str) -> str | None:
        return super().find(name.removeprefix("/"))

    def read(self, name: str) -> Any:
        dataset = self.file[name]
        if (kind := dataset.attrs.get("MATLAB_class")) is None:
            return unread(dataset, self.path)
        if kind in (b"char", b"cell") or "MATLAB_object_decode" in dataset.attrs:
            raise InputError(f"{name} of {self.path} is MATLAB text or objects; save it as numbers")
        values = dataset[()].T  # MATLAB stores a matrix column by column
        return values if name in self.matrices else values.ravel()


def _is_matrix(dataset: Any) -> bool:
    """To MATLAB, a list of labels has two dimensions too."""
    return dataset.ndim == 2 and ("MATLAB_class" not in dataset.attrs or min(dataset.shape) > 1)


def unread(dataset: Any, path: Path) -> Any:
    """A matrix as a map of the file where its layout allows, or else to be read in blocks."""
    if dataset.ndim != 2 or dataset.dtype.kind not in "iuf":
        return dataset[()]
    if (offset := dataset.id.get_offset()) is None or dataset.file.userblock_size:
        return dataset
    return np.memmap(path, dataset.dtype, "r", offset, dataset.shape)


open_file = Hdf5
