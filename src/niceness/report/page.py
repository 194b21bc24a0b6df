"""A result as one HTML file that needs no network."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from niceness.auditing.result import Audit, Comparison
from niceness.base.wording import number, settings_text
from niceness.checking.result import Check, CheckComparison
from niceness.indexing.index import Index
from niceness.report.audit_page import audit_parts
from niceness.report.check_page import check_parts
from niceness.report.figures.gallery import charts_of
from niceness.report.pictures import picture
from niceness.report.plan_summary import size_text
from niceness.report.sections import Listing, Section
from niceness.report.summaries import summarize
from niceness.report.summary import Table
from niceness.shrinking.plan import Plan
from niceness.tuning.result import Tuning

LADDER_READING = (
    "In the order tried. The pilot only says what is promising. Certification then descends in "
    "cost, and ends at its first failure."
)


def page_html(result: Any) -> str:
    audits = list(result.values()) if isinstance(result, Comparison) else []
    audits = [result] if isinstance(result, Audit) else audits
    if audits:
        template, parts = "audit.html", audit_parts(audits)
    elif isinstance(result, Check | CheckComparison):
        template, parts = "check.html", check_parts(result)
    else:
        pictures = [picture(chart, result) for chart in charts_of(result).values()]
        sections = [Section("Figures", pictures, list(_search_listings(result)))]
        template, parts = "page.html", {"sections": sections}
    loader = PackageLoader("niceness.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    # Scripts hold braces that a template would take for its own.
    pages.globals["verbatim"] = lambda name: Markup(loader.get_source(pages, name)[0])
    page = pages.get_template(template)
    return page.render(summary=summarize(result), version=version("niceness"), **parts)


def _search_listings(result: Any) -> Iterator[Listing]:
    if worst := getattr(getattr(result, "certificate", result), "worst_queries", None):
        yield Listing(
            "The worst queries",
            "Numbered from 0 as they were given, or by row if they were drawn from the database.",
            Table(["query", "recall"], [[str(at), number(recall)] for at, recall in worst.items()]),
        )
    if isinstance(result, Plan):
        yield _candidates(result)
    if isinstance(result, Tuning | Index):
        yield _efforts(result)


def _efforts(tuning: Tuning | Index) -> Listing:
    lines = [
        [
            *(settings_text(m.settings), m.stage, *map(number, m.scores.values())),
            *(f"{1000 * m.seconds_per_query:.3g}", _outcome(m)),
        ]
        for m in tuning.frontier
    ]
    header = ["setting", "stage", *tuning.certificate, "ms a query", "outcome"]
    return Listing("Every setting tried", LADDER_READING, Table(header, lines))


def _outcome(tried: Any) -> str:
    if tried.stage == "certification":
        return "certified" if tried.passed else "not certified"
    return "promising" if tried.passed else "falls short"


def _candidates(plan: Plan) -> Listing:
    lines = [
        [
            *(c.spec, c.stage, f"{c.bytes_per_vector:,}", size_text(c.model_bytes)),
            *(*map(number, c.scores.values()), _outcome(c)),
        ]
        for c in plan.frontier
    ]
    return Listing(
        "Every codec tried",
        LADDER_READING,
        Table(["spec", "stage", "bytes", "model", *plan.certificate, "outcome"], lines),
    )
