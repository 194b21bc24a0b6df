"""The verdict's sentences where rows come in groups, such as batches, patients or speakers.

The original may hold its groups apart, and a reduction may be meant to mix them. Scores over all
pairs then reward the failure. So these sentences rest on the label error across groups and on the
recall within them.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from niceness.auditing.fields import WITHIN_GROUPS, AuditFields, audit_details
from niceness.base.values import Estimate
from niceness.base.wording import percent

SomeAudit = TypeVar("SomeAudit", bound=AuditFields)

NO_LABEL_ERROR = "Without the label error across groups (pass labels), no reduction is called best."
ALWAYS_WRONG = (
    "No row finds its label in another group, before or after, as when each group has labels of "
    "its own. So no reduction is called best."
)
NOT_JUDGED = (
    "Plain recall and pearson are not judged, as they fall when groups that were apart are mixed."
)
NOT_MIXING = (
    "No score here shows whether the groups are mixed; for that, run check with batch (--batch)."
)


def error_across_groups(audit: AuditFields) -> Estimate | None:
    """Return the reduction's label error across groups, if it was measured."""
    has_groups = audit_details(audit).has_groups
    return audit.reduced.scores.get("nn_error") if has_groups and audit.reduced else None


def is_always_wrong(audit: AuditFields) -> bool:
    """Return whether the label error across groups is 1, in the original and in the reduction."""
    error = error_across_groups(audit)
    return error is not None and error.value == audit.original.scores["nn_error"].value == 1


def in_report_order(audits: Sequence[SomeAudit]) -> list[SomeAudit]:
    """Return the audits by rising label error across groups or, without one, as they are."""
    return sorted(audits, key=lambda a: error.value if (error := error_across_groups(a)) else 0)


def describe_error(audit: AuditFields) -> Iterator[str]:
    """Yield a sentence on the label error across groups, before and after."""
    if error := error_across_groups(audit):
        yield (
            f"In {audit.name}, the label error across groups is {percent(error.value)}, against "
            f"{percent(audit.original.scores['nn_error'].value)} in the original: that share of "
            "rows has another label than its nearest row from another group."
        )


def describe_errors(audits: Sequence[AuditFields], winners: str) -> str:
    """Return a sentence that names the winners, and gives the range of the errors."""
    ordered = in_report_order(audits)
    errors = [percent(error.value) for a in ordered if (error := error_across_groups(a))]
    highest = "" if errors[0] == errors[-1] else f" and {errors[-1]} in {ordered[-1].name}"
    return (
        f"{winners} for telling labels apart across groups. The label error across groups is "
        f"{errors[0]} in {ordered[0].name}, against "
        f"{percent(ordered[0].original.scores['nn_error'].value)} in the original{highest}."
    )


def describe_recalls_within(audits: Sequence[AuditFields]) -> Iterator[str]:
    """Yield a sentence on the neighbours kept within groups, which names no best."""
    kept = [(a.scores[WITHIN_GROUPS].value, a.name) for a in audits if WITHIN_GROUPS in a.scores]
    if not kept:
        return
    (low, lowest), (high, highest) = min(kept), max(kept)
    share = percent(low)
    if share != percent(high):
        share = f"from {share} ({lowest}) to {percent(high)} ({highest})"
    yield f"Rows keep {share} of their nearest neighbours within their own group."
