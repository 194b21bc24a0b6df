from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import niceness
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
    assert (tmp_path / "page.html").read_text().count("<img src=") == len(charts_of(audit))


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


def test_a_plan_writes_a_report(tmp_path):
    niceness.load(FIXTURES / "plan-1-faiss.npz").to_html(tmp_path / "plan.html")
    assert "at least 0.8" in (tmp_path / "plan.html").read_text()
