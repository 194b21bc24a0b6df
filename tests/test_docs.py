"""Every example in the README and the manual runs as written, a page at a time."""

import re

import pytest

import niceness
from tests.examples import ROOT, examples, run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# `test_serving.py` runs the page that needs a model and a server.
RUN_HERE = [page for page in PAGES if examples(page) and page.name != "serving.md"]


@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    run_examples(page, tmp_path, monkeypatch, request, uses_shell=page.name == "README.md")


def test_every_file_that_is_cited_exists():
    cited = {
        (page.name, path)
        for page in PAGES
        for path in re.findall(r"[\w/]+/\w+\.py\b", page.read_text())
        if path.split("/")[0] not in ("sklearn", "scipy")
    }
    roots = (ROOT, ROOT / "src" / "niceness")
    assert cited and {c for c in cited if not any((r / c[1]).exists() for r in roots)} == set()


def test_the_reference_covers_every_public_name():
    listed = re.findall(r"auto\w+:: niceness\.(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert sorted(listed) == sorted(niceness.__all__)
