import pytest

import niceness
from niceness.collection.search import Kernels


@pytest.fixture
def open_collection(tmp_path):
    """Opens one file as often as it is called, and closes every handle afterwards."""
    handles = []

    def open_collection(*arguments, **options):
        handles.append(niceness.Collection(tmp_path / "docs.db", *arguments, **options))
        return handles[-1]

    yield open_collection
    for handle in handles:
        handle.close()


@pytest.fixture(params=["kernels", "numpy"])
def either_scan(request, monkeypatch):
    Kernels.prepare()
    if request.param == "numpy":
        monkeypatch.setattr(Kernels, "are_ready", False)
        monkeypatch.setattr("niceness.collection.upkeep.MAX_VALUES_WITHOUT_KERNELS", float("inf"))
