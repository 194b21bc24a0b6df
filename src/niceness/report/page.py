"""A result as one HTML file that needs no network."""

from collections.abc import Mapping
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from niceness.auditing.result import Audit, Comparison
from niceness.checking.batches.result import BatchCheck, BatchComparison
from niceness.checking.result import Check, CheckComparison
from niceness.report.audit_page import audit_parts
from niceness.report.batch_page import batch_parts
from niceness.report.check_page import check_parts
from niceness.report.search_page import search_parts
from niceness.report.summary import Invocation, Summary


def page_html(result: object, summary: Summary, invocation: Invocation | None = None) -> str:
    if isinstance(result, Audit | Comparison):
        audits = [result] if isinstance(result, Audit) else list(result.values())
        template, parts = "audit.html", audit_parts(audits)
    elif isinstance(result, Check | CheckComparison):
        template, parts = "check.html", check_parts(result)
    elif isinstance(result, BatchCheck | BatchComparison):
        template, parts = "page.html", batch_parts(result)
    else:
        template, parts = "page.html", search_parts(result)
    return fill_template(template, summary, invocation, parts)


def fill_template(
    template: str, summary: Summary, invocation: Invocation | None, parts: Mapping[str, object]
) -> str:
    loader = PackageLoader("niceness.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    # Scripts hold braces that a template would take for its own.
    pages.globals["verbatim"] = lambda name: Markup(loader.get_source(pages, name)[0])
    page = pages.get_template(template)
    return page.render(summary=summary, run=invocation, version=version("niceness"), **parts)
