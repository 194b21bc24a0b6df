"""The page in Chromium and, where it is installed, Firefox."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

import niceness

MARKUP = "</script><img src=x onerror=alert(1)>$x^$"


@pytest.fixture(scope="module")
def results(digits):
    X, y = digits
    ids = [f"{MARKUP}{row}" for row in range(len(X))]
    reductions = {MARKUP: "pca:2", "other": "random:2", "_b": "int4"}
    return niceness.compare(X, reductions, labels=np.char.add(MARKUP, y.astype(str)), ids=ids)


@pytest.fixture
def visit(browser, tmp_path):
    problems, pages = [], []

    def visit(result, width=1280, **options):
        result.to_html(tmp_path / "page.html")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("body[data-ready]", timeout=20_000)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not problems


def place_on(stage, audit, row):
    """In a map that shows everything."""
    box, low, high = stage.bounding_box(), audit.positions.min(axis=0), audit.positions.max(axis=0)
    size = np.array([box["width"], box["height"]])
    x, y = (
        size / 2
        + (audit.positions[row] - (low + high) / 2) * [1, -1] * min(size / (high - low)) / 1.08
    )
    return {"x": x, "y": y}


def pixels(element, tmp_path):
    element.page.wait_for_timeout(400)
    element.screenshot(path=tmp_path / "shot.png")
    return imread(tmp_path / "shot.png")[..., :3]


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_row_under_the_pointer(visit, results, width, scheme, tmp_path):
    page, audit = visit(results, width, color_scheme=scheme), results[MARKUP]
    assert page.locator("#verdict p").all_inner_texts() == [results.verdict]
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every((t) => t.scrollWidth <= t.clientWidth)"
    )
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    stage, row = page.locator(".overlay").first, audit.positions[:, 1].argmax()
    place, picture = place_on(stage, audit, row), pixels(stage, tmp_path)
    assert (np.median(picture) < 0.2) == (scheme == "dark")
    assert np.abs(picture[round(place["y"]), round(place["x"])] - np.median(picture)).max() > 0.2
    stage.hover(position=place)
    expect(page.locator(".tip").first).to_contain_text(
        f"row {row}\n{MARKUP}{row}\n{audit.rows['label'][row]}"
    )
    stage.click(position=place)
    near, lists = audit.neighbors(row), page.locator("#chosen ul")
    for shown, (these, those) in enumerate(
        [(near.original, near.reduced), (near.reduced, near.original)]
    ):
        wanted = [
            f"{MARKUP}{other}, {audit.rows['label'][other]}"
            for other in these
            if other not in those
        ]
        assert lists.nth(shown).locator("li").all_inner_texts() == wanted
    expect(page.locator("#chosen")).to_contain_text("other: recall")


def test_by_keyboard_alone(visit, results, tmp_path):
    audit = results[MARKUP]
    page = visit(audit)
    stage, chosen, keys = page.locator(".overlay"), page.locator("#chosen"), page.keyboard

    def tab_to(selector):
        for _ in range(300):
            keys.press("Tab")
            if page.evaluate("(s) => document.activeElement.matches(s)", selector):
                return
        raise AssertionError(f"{selector} cannot be reached")

    def n_coloured():
        """Less the edge, where the focus is outlined."""
        return (np.ptp(pixels(stage, tmp_path)[5:-5, 5:-5], axis=2) > 0.2).sum()

    whole = n_coloured()
    tab_to("[data-finding]")
    keys.press("Enter")
    expect(chosen).to_contain_text(f"{len(audit.findings[0].rows)} marked")
    assert n_coloured() < 0.5 * whole
    for key in ("Escape", "+", "ArrowLeft", "Enter"):
        keys.press(key)
    expect(chosen).to_contain_text("False neighbours")
    tab_to("[data-row]")
    keys.press("Enter")
    expect(chosen.locator("h3")).to_contain_text(f"row {audit.rows['misplaced'].argmax()},")
    tab_to("#search")
    keys.type(f"{MARKUP}417\n")
    expect(chosen.locator("h3")).to_contain_text("row 417,")
    page.select_option("#colour", "recall")
    expect(page.locator("#legend")).to_contain_text("worst here: 0")
    page.locator("[data-group]").first.press("Enter")
    expect(chosen).to_contain_text("marked")


def test_a_sample_s_neighbours_are_on_the_map(visit, digits):
    audit = niceness.audit(digits[0], "pca:2", sample=40)
    page, row = visit(audit), audit.rows["row"][3]
    page.fill("#search", str(row))
    page.keyboard.press("Enter")
    expect(page.locator("#chosen li")).to_have_count(
        len({*audit.neighbors(row).original, *audit.neighbors(row).reduced})
    )


def test_a_large_map_lists_the_neighbours_of_its_worst_rows(visit, digits, monkeypatch):
    monkeypatch.setattr("niceness.report.map_data.RANDOM_DOTS", 400)
    monkeypatch.setattr("niceness.report.map_data.WORST_DOTS", 10)
    audit = niceness.audit(digits[0], "pca:2", exact=False, sample=40)
    page, order = visit(audit), audit.rows["misplaced"].argsort()
    expect(page.locator("#shown")).to_contain_text("the 10 worst")
    expect(page.get_by_text("500 rows, a neighbour graph with a recall of 1").first).to_be_visible()
    page.keyboard.press("n")
    near = audit.neighbors(order[-1])
    expect(page.locator("#chosen li")).to_have_count(len({*near.original, *near.reduced}))
    page.fill("#search", str(np.setdiff1d(near.reduced, order[-10:])[0]))
    page.keyboard.press("Enter")
    expect(page.locator("#chosen")).to_contain_text("only the worst rows list their neighbours")
    expect(page.locator("#chosen li")).to_have_count(0)


def test_one_key_steps_through_a_map_s_own_worst_rows(visit, results):
    page = visit(results)
    page.select_option("#which", "other")
    page.locator("#which").blur()
    worst = np.argsort(-results["other"].rows["misplaced"], kind="stable")
    for key, place in (("n", 0), ("n", 1), ("n", 2), ("p", 1)):
        page.keyboard.press(key)
        expect(page.locator("#chosen h3")).to_contain_text(f"row {worst[place]},")
    expect(page.locator("#chosen b").first).to_have_text("other")
    assert page.evaluate("document.activeElement.ariaLabel") == "The map other"
    table, stage = (page.locator(name).first.bounding_box() for name in ("#tables", ".maps"))
    assert table["y"] == stage["y"] and table["x"] > stage["x"]


def test_the_wheel_scrolls_the_page(visit, results):
    page = visit(results)
    page.locator(".overlay").first.hover()
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function(f"scrollY > {before}")


def test_no_column_is_out_of_sight_on_a_tablet(visit, results):
    assert visit(results, 740).evaluate(
        "[...document.querySelectorAll('#scores .scroll')].every((t) => t.scrollWidth <= "
        "t.clientWidth)"
    )


def test_the_legend_counts_in_order(visit, digits):
    page = visit(niceness.audit(digits[0], "pca:2", labels=digits[1] + 5))
    assert page.locator("#legend button").all_inner_texts() == [str(n) for n in range(5, 15)]


def test_firefox_draws_the_map(results, tmp_path):
    """Under a virtual screen, since without one it has no WebGL."""
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (firefox and shutil.which("xvfb-run")):
        pytest.skip("Firefox or Xvfb is not installed")
    results.to_html(path := tmp_path / "page.html")
    report = """<script>setInterval(() => {
      if (!("ready" in document.body.dataset)) return;
      const dots = document.querySelector(".dots");
      const image = dots.getContext("2d").getImageData(0, 0, dots.width, dots.height);
      document.querySelector("[data-row]").click();
      const text = JSON.stringify(document.getElementById("chosen").innerText);
      if (image.data.some(Boolean)) dump(`SEEN ${text}\\n`);
    }, 500)</script>"""
    path.write_text(path.read_text() + report)
    settings = {"browser.dom.window.dump.enabled": True}
    (tmp_path / "profile").mkdir()
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()
    )
    (tmp_path / "profile" / "user.js").write_text("".join(lines))
    command = [
        "xvfb-run",
        "-a",
        "timeout",
        "60",
        firefox,
        "--offline",
        "--profile",
        tmp_path / "profile",
        path,
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        seen = next((line for line in process.stdout if line.startswith("SEEN")), "")
        os.killpg(process.pid, signal.SIGTERM)
    assert "False neighbours" in seen and MARKUP in seen


def test_a_page_of_60000_rows_is_under_8_mb(rng, tmp_path):
    X = rng.normal(size=(60_000, 3))
    ids = [rng.bytes(30).hex() for _ in X]
    niceness.audit(X, X[:, :2], labels=X[:, 2] > 0, ids=ids, exact=False).to_html(
        tmp_path / "page.html"
    )
    assert (tmp_path / "page.html").stat().st_size < 8e6


def test_the_page_names_its_source_and_a_failed_requirement(run, digits):
    np.savez("digits.npz", X=digits[0])
    line = "audit digits.npz:X --reduce pca:9 --require recall>=0.99 --html page.html"
    assert run(*line.split())[0] == 1
    page = Path("page.html").read_text()
    assert "<h1>Audit of pca:9, from digits.npz:X</h1>" in page and "groups alone" in page
    assert page.index("recall&gt;=0.99 is not met") < page.index('id="verdict"')
