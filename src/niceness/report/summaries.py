"""Which summary belongs to which result."""

from typing import Any

from niceness.report.audit_summary import audit_summary
from niceness.report.summary import Summary
from niceness.results.audit import Audit


def summarize(result: Any) -> Summary:
    return audit_summary([result] if isinstance(result, Audit) else list(result.values()))
