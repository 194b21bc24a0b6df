import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from playwright.sync_api import expect, sync_playwright

import niceness
from niceness.report import pictures
from niceness.report.figures.gallery import charts_of

MARKUP = "</script><img src=x onerror=alert(1)>$x^$"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def result(digits):
    X, y = digits
    ids = [f"{MARKUP}{row}" for row in range(len(X))]
    return niceness.compare(
        X, {MARKUP: "pca:2", "_b": "int4"}, labels=np.char.add(MARKUP, y.astype(str)), ids=ids
    )


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_works_offline_and_shows_the_row_under_the_pointer(
    browser, result, tmp_path, width
):
    result.to_html(tmp_path / "page.html")
    page, problems = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda problem: problems.append(problem))
    page.goto((tmp_path / "page.html").as_uri(), wait_until="networkidle")
    assert page.locator("#verdict").inner_text().startswith(f"{MARKUP} is 32 times smaller")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.locator("img").count() == page.locator("figcaption").count() == 14

    audit, picture = result[MARKUP], page.locator(".map")
    figure = charts_of(audit)["map"].figure(audit, pictures.MAP_SIZE)
    figure.draw_without_rendering()
    row, box = audit.positions[:, 0].argmax(), picture.bounding_box()
    x, y = figure.axes[0].transData.transform(audit.positions[row]) / figure.bbox.size
    picture.hover(position={"x": x * box["width"], "y": (1 - y) * box["height"]})
    lines = [
        f"row {row}",
        audit.rows["id"][row],
        audit.rows["label"][row],
        f"recall {audit.rows['recall'][row]:.2f}",
    ]
    expect(page.locator(".tip")).to_have_text("\n".join(lines))
    assert not problems


def test_a_page_of_60000_rows_is_under_3_mb(rng, tmp_path):
    X = rng.normal(size=(60_000, 3))
    ids = [rng.bytes(30).hex() for _ in X]
    niceness.audit(X, X[:, :2], labels=X[:, 2] > 0, ids=ids).to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 3e6


@pytest.mark.parametrize(
    "arguments",
    [
        {"reduced": None},
        {"reduced": None, "metric": "dot"},
        {"reduced": "pca:2", "metric": "dot"},
        {"reduced": np.zeros((500, 2))},
        {"reduced": "pca:3", "sample": 50, "radii": [20]},
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_audits_have_a_page(digits, tmp_path, arguments):
    audit = niceness.audit(digits[0], labels=digits[1], **arguments)
    audit.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("<figcaption>") == len(charts_of(audit))


def test_plot_draws_the_results_own_numbers(result, digits):
    audit, plan = result["_b"], niceness.load(FIXTURES / "plan-1-native.npz")
    curve, profile = (
        niceness.learning_curve(*digits),
        niceness.pair_profile(digits[0], "pca:2", pairs=500),
    )
    for drawn, expected in [
        (audit.plot(Figure().add_subplot(), "pl_unary"), audit.reduced.pl_unary.value),
        (audit.shrunk(2).plot(), audit.shrunk(2).value),
        (profile.plot(), profile.shrunk(2).value),
        (curve.plot(), curve.error),
        (plan.plot(), [0.8, 0.8]),
    ]:
        assert_array_equal(drawn.lines[-1].get_ydata(), expected)
    with pytest.raises(niceness.InputError, match="shepard, recall"):
        audit.plot(kind="map")


def test_the_demo_and_a_plan_write_reports(run):
    assert run("demo", "--html")[0] == 0
    niceness.load(FIXTURES / "plan-1-faiss.npz").to_html("plan.html")
    assert "Shepard" in Path("demo.html").read_text()
    assert "at least 0.8" in Path("plan.html").read_text()
