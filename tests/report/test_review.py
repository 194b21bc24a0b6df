"""Reviewing and labelling rows on a page in Chromium, and reading what it downloads."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import niceness
from niceness.checking.fields import check_details
from niceness.outputs.decisions import read_decisions
from niceness.outputs.label_certificate import LabelCertificate

MARKUP = "</script><img src=x onerror=alert(1)>"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def result(digits):
    X, y = (part[:500].copy() for part in digits)
    X[:80:4], y[:80:4] = X[1:80:4], y[1:80:4]
    X[100:103], y[100:103] = X[100], [y[100], y[100], (y[100] + 1) % 10]
    y[200:500:30] = (y[200:500:30] + 3) % 10
    split = np.where(np.arange(500) % 4, "train", "test")
    texts = [f"{MARKUP} text {row}." for row in range(500)]
    return niceness.check(X, np.char.add(MARKUP, y.astype(str)), split=split, show=texts)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for module in ("report.check_page", "cli.next_steps"):
        monkeypatch.setattr(f"niceness.{module}.SAMPLE_SIZE", 30)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's page, or a file, in a browser whose storage all the test's pages share."""
    context, problems = browser.new_context(offline=True), []

    def visit(shown):
        if not isinstance(shown, str):
            shown.to_html(tmp_path / (shown := "page.html"))
        page = context.new_page()
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto((tmp_path / shown).as_uri())
        page.wait_for_selector("body[data-ready]", timeout=20_000)
        return page

    yield visit
    context.close()
    assert not problems


def column(page, field):
    return page.locator(f".tabulator-cell[tabulator-field={field}]").all_text_contents()


def rows(page):
    return [int(text) for text in column(page, "row")]


def choose(page, title):
    page.locator("#lists button", has_text=re.compile(f"^{title}")).click()


def type_label(page, key, text):
    page.keyboard.press(key)
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_every_row_is_listed_and_can_be_found(visit, result):
    page, columns = visit(result), result.rows
    assert set(column(page, "part")) == {"test"}
    first = rows(page)
    page.click("[data-page=next]")
    assert sorted(first + rows(page)) == np.flatnonzero(columns["leaked"]).tolist()
    page.click(".tabulator-col[tabulator-field=row]")
    page.click(".tabulator-col[tabulator-field=row]")
    assert rows(page) == np.flatnonzero(columns["leaked"])[::-1][:15].tolist()

    page.click("[data-list=twins]")
    page.fill("#search", "TEXT 101.")
    assert rows(page) == [100, 101, 102] and column(page, "part") == ["test", "train", "train"]
    assert column(page, "text")[0] == f"{MARKUP} text 100."
    assert column(page, "suggestion") == ["keep the label"] * 2 + [columns["label"][100]]
    choose(page, "Doubted")
    assert sorted(rows(page)) == np.flatnonzero(columns["label_issue"]).tolist() != []
    assert column(page, "suggestion") == columns["suggested_label"][rows(page)].tolist()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_decisions_last_and_belong_to_their_data(visit, result, tmp_path):
    page, fingerprint = visit(result), check_details(result).fingerprint
    choose(page, "Doubted")
    listed = rows(page)
    page.keyboard.type("adrdu")
    type_label(page, "o", "<b>new")
    page.fill("#search", "")
    page.keyboard.type("add")  # in the search box, so it decides nothing
    page.reload()
    expect(page.locator("#lists button").last).to_have_text("Decided (4)")
    decisions = read_decisions(download(page, tmp_path), fingerprint)
    assert decisions.sample is None and decisions.by_row == {
        listed[0]: ("accept", None),
        listed[1]: ("drop", None),
        listed[2]: ("relabel", result.rows["suggested_label"][listed[2]]),
        listed[3]: ("relabel", "<b>new"),
    }
    other = replace(result, _fingerprint=replace(fingerprint, vectors="0" * 64))
    expect(visit(other).locator("#lists button").last).to_have_text("Decided (0)")


def test_the_bound_needs_the_whole_sample_and_is_pythons(visit, result, tmp_path):
    page, fingerprint = visit(result), check_details(result).fingerprint
    choose(page, "Random sample")
    assert not column(page, "suggestion") and not column(page, "score")
    type_label(page, "r", "another")
    page.keyboard.press("r")
    page.keyboard.type("other\n")  # which may be a new class, so nothing is chosen
    expect(page.locator("#chooser-hint")).to_be_visible()
    page.keyboard.press("ArrowUp")
    expect(page.locator("#choices")).to_have_value("other")
    page.keyboard.press("Escape")
    page.keyboard.type("d" * 6 + "a" * 22)
    expect(page.locator("#bound")).to_contain_text("29 of 30 rows are checked")
    assert read_decisions(download(page, tmp_path), fingerprint).certificate is None
    page.keyboard.press("a")
    certificate = read_decisions(download(page, tmp_path), fingerprint).certificate
    assert (certificate.n_rows, certificate.n_checked, certificate.n_right) == (500, 30, 23)
    most = int(certificate["wrong"].high)
    expect(page.locator("#bound")).to_contain_text(
        f"at most {most} of all 500 are wrong, so at most {most - 7} remain"
    )


def test_clean_applies_a_page_of_the_command_or_of_python(visit, run, digits, tmp_path):
    X, y = (part[:200].copy() for part in digits)
    X[:20:2], y[:20:2] = X[1:20:2], y[1:20:2]
    pd.DataFrame(X).add_prefix("p").assign(y=y, number=range(200)).to_csv("d.csv", index=False)
    out = run("check", "d.csv", "--labels", "y", "--show", "number", "--html", "c.html")[1]
    page = visit("c.html")
    choose(page, "Duplicates")
    assert rows(page)[:2] == [0, 1] and column(page, "cleaning")[:2] == ["keeps", "drops"]
    page.keyboard.type("d7")
    download(page, tmp_path)
    line = shlex.split(out.splitlines()[-1])[1:]
    assert run(*line)[0] == 0
    assert pd.read_csv("clean.csv").loc[0, ["number", "y"]].tolist() == [1, 7]

    page.evaluate("localStorage.clear()")
    page = visit(niceness.check(X, y))
    choose(page, "Random sample")
    page.keyboard.type("a" * 30)
    download(page, tmp_path).replace("d-decisions.json")
    most = int(LabelCertificate(200, 30, 30)["wrong"].high)
    assert f"at most {most} of its" in " ".join(run(*line)[1].split())


def test_a_check_of_an_earlier_release_is_listed_but_takes_no_decisions(visit):
    page = visit(niceness.load(FIXTURES / "check-1.json"))
    assert rows(page) and not page.locator("#download, #actions button").count()
    expect(page.locator("#review")).to_contain_text("run the check again")


def test_from_no_labels_to_certified_ones(visit, run, digits, tmp_path):
    X, y = (part[digits[1] < 3][:130] for part in digits)
    names = np.array(["zero", "none", MARKUP])[y]
    table = pd.DataFrame(X).add_prefix("p").assign(note=names, confidence=0.5)
    table.to_csv(tmp_path / "my data.csv", index=False)

    def steps(line):
        status, out, err = run(*shlex.split(line)[1:])
        assert status == 0 and len(out.splitlines()) <= 30, err
        return " ".join(out.split()), re.findall(r"^    (niceness .*)", out, re.MULTILINE)

    line, asked = "niceness label 'my data.csv' --show note --next 6 --html l.html", []
    for _ in range(2):
        line, write = steps(line)[1]
        page = visit("l.html")
        for row in (shown := rows(page))[:-1]:
            type_label(page, "r", names[row])
        page.keyboard.press("x")
        asked += shown
        download(page, tmp_path)
    assert len(set(asked)) == 12
    [line] = steps(write)[1]
    before = pd.read_csv("my data-labelled.csv", keep_default_na=False)
    given = sorted(set(asked) - {asked[5], asked[11]})
    assert before[table.columns].equals(table)
    assert np.flatnonzero(~before["propagated_2"]).tolist() == given
    assert (before["assigned_label_2"][given] == names[given]).all()

    [line] = steps(line)[1]
    page = visit("sample.html")
    assert not column(page, "label") and not column(page, "suggestion")
    keys = {text[2:]: text[0] for text in page.locator("#actions button").all_text_contents()}
    sample = json.loads(download(page, tmp_path).read_text())["sample"]["rows"]
    truth = names[sample]
    truth[:5] = np.where(before["assigned_label_2"][sample[:5]] == "zero", "none", "zero")
    page.keyboard.type("".join(keys[name] for name in truth))
    download(page, tmp_path)
    out, [line] = steps(line)
    n_right = int((before["assigned_label_2"][sample] == truth).sum())
    most = int(LabelCertificate(120, 30, n_right)["wrong"].high)
    assert f"so at most {most} are wrong" in out
    expect(page.locator("#bound")).to_contain_text(f"at most {most} of all 120 are wrong")
    after = pd.read_csv("my data-labelled-2.csv", keep_default_na=False)
    assert f"at most {most - (30 - n_right)} of the 90 still marked" in out
    assert after.drop(sample).equals(before.drop(sample))
    assert (after["assigned_label_2"][sample] == truth).all() and after["propagated_2"].sum() == 90
    assert "labelled rows 40" in steps(line)[0]
