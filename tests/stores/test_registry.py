"""A user's own store, as the manual writes it, in Python and from the command."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import niceness
from niceness.stores import catalog
from tests.samples import clustered, refusal

X, Q = clustered(500, 200)
MANUAL = (Path(__file__).parents[2] / "docs" / "certify.md").read_text()
EXAMPLE = re.search(r"```python\n(class Prefixes.*?)\n\n\nniceness.register", MANUAL, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(catalog, "_openers", dict(catalog._openers))


def test_the_command_finds_a_store_by_its_entry_point(run, tmp_path, monkeypatch):
    Path("my_stores.py").write_text(f"import niceness\nimport numpy as np\n{EXAMPLE}")
    (package := Path("my_stores-1.dist-info")).mkdir()
    (package / "METADATA").write_text("Name: my-stores\nVersion: 1\n")
    points = "[niceness.stores]\nprefixes = my_stores:Prefixes\nbroken = my_stores:Absent\n"
    (package / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    np.savez("d.npz", X=X, Q=Q)
    flags = ["--queries", "d.npz:Q", "--recall", "0.7"]
    status, out, err = run("tune", "prefixes://d.npz", *flags, "--json", "-")
    assert status == 0 and 5 < json.loads(out)["settings"]["n_columns"] < 24, err
    assert "takes no column" in refusal(run, "tune", "prefixes://d.npz", *flags, "--column", "v")
    assert "cannot load my_stores:Absent" in refusal(run, "tune", "broken://d.npz", *flags)
    assert "postgresql, prefixes" in refusal(run, "tune", "other://d.npz", *flags)


def test_an_opener_gets_the_url_and_only_what_was_given():
    calls, store = [], niceness.Store()
    niceness.register_store("Mine", lambda url, **given: calls.append((url, given)) or store)
    assert niceness.connect("mine+fast://a", "items", region="north") is store
    assert calls == [("mine+fast://a", {"table": "items", "region": "north"})]


def test_refusals():
    with pytest.raises(niceness.InputError, match="before ://"):
        niceness.register_store("mine://", dict)
    with pytest.raises(niceness.InputError, match="opener must be"):
        niceness.register_store("mine", "a class")
    niceness.register_store("mine", lambda url: url)
    with pytest.raises(niceness.InputError, match=r"must return a niceness\.Searcher"):
        niceness.connect("mine://a")
    with pytest.raises(niceness.InputError, match="takes no refine_factor"):
        niceness.connect("mine://a", refine_factor=2)
