"""The command to run after one that shrinks, indexes, stores or certifies vectors."""

from typer import Context

from niceness.certifying.certificate import Certificate
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.workload import STORED_ROWS
from niceness.cli.command_lines import GATE_ADVICE, command_line, gate_limit, run_again, unused_name
from niceness.cli.flags import Arguments
from niceness.cli.reading import filter_column, qualified
from niceness.cli.records import FileRecords
from niceness.collection.database import is_collection
from niceness.formats.source import Source, is_existing_source
from niceness.report.plan_summary import recipe_advice
from niceness.report.summary import NextStep

MAX_OWN_SEARCHES = 10_000  # more rows are too many to search for as a first try


def _columns_beside_vectors(given: Arguments) -> list[str]:
    """Return the columns of `DATA` that the flags kept out of the vector."""
    names = [given["labels"], filter_column(given["queries"]), *(given["leave_out"] or ())]
    if filter_column(given["queries"]):
        names.append(given["qrels"])
    return [name for name in dict.fromkeys(names) if name and not is_existing_source(name)]


def after_shrink(context: Context) -> list[NextStep]:
    given = context.params
    if (plan := given["output"]) is None:
        return [
            run_again(context, "The plan is not saved. To keep it:", output=unused_name("plan.npz"))
        ]
    if given["store"]:
        text = recipe_advice(given["store"])
        return [NextStep(text, command_line(context, "recipe", {"plan": plan}))]
    values = {
        "plan": plan,
        "data": given["data"],
        "output": unused_name("codes.npy"),
        "id_column": given["id_column"],
        "leave_out": _columns_beside_vectors(given),
        "skip": given["queries"] if filter_column(given["queries"]) else None,
    }
    return [NextStep("Encode the vectors:", command_line(context, "apply", values))]


def after_apply(plan: str, codes: str) -> list[NextStep]:
    code = f"import niceness; plan = niceness.load({plan!r}); codes = plan.load_codes({codes!r})"
    return [NextStep("Load the codes in Python, where plan.search searches them:", code)]


def after_index(context: Context, is_rescored: bool) -> list[NextStep]:
    given, queries = context.params, context.params["queries"]
    values = {
        "index": given["output"],
        "queries": given["data"],
        "rows": unused_name("found.csv"),
        "vectors": given["data"] if is_rescored else None,
        "id_column": given["id_column"],
        "leave_out": _columns_beside_vectors(given),
    }
    if filter_column(queries):
        values["only"] = queries
    elif queries:
        values["queries"] = qualified(given["data"], queries)
        more = [given["query_labels"], given["qrels"]]
        values["leave_out"] += [name for name in more if name and not is_existing_source(name)]
    text = (
        "Search it:" if queries else "Search it, here for the neighbours of each of its own rows:"
    )
    return [NextStep(text, command_line(context, "search", values))]


def after_upsert(context: Context, records: FileRecords) -> list[NextStep]:
    given, queries, data = context.params, context.params["queries"], context.params["data"]
    if queries is None and len(records.rows) > MAX_OWN_SEARCHES:
        line = command_line(context, "certify", {"data": given["collection"]})
        return [NextStep("Measure its recall:", line)]
    only = queries if filter_column(queries) else None if queries else given["only"]
    if queries and not only:
        data = records.inputs.qualified(queries)
    find = Source(data).contents.find
    names = [given["documents"], filter_column(given["only"]), filter_column(queries)]
    names += [*(given["metadata"] or ()), *(given["leave_out"] or ())]
    has_ids = given["id_column"] and find(given["id_column"])
    values = {
        "index": given["collection"],
        "queries": data,
        "rows": unused_name("found.csv"),
        "only": only,
        "id_column": given["id_column"] if has_ids else None,
        "leave_out": [
            n for n in dict.fromkeys(names) if n and n != filter_column(only) and find(n)
        ],
    }
    text = "Search it:" if queries else "Search it, here for the neighbours of each row added:"
    return [NextStep(text, command_line(context, "search", values))]


def after_certify(context: Context, certificate: Certificate) -> list[NextStep]:
    can_tune = certificate.knob and certificate.covers != STORED_ROWS
    if not certificate.targets:
        least = max(0.01, gate_limit(certificate["recall"].low))
        return [run_again(context, GATE_ADVICE, recall=least)]
    if certificate.verdict() == "missed" and is_collection(context.params["data"]):
        text = "To raise its recall, give `niceness upsert` a higher --recall, and these --queries."
        return [NextStep(text)]
    if certificate.verdict() == "met" or not can_tune:
        return []
    targets = dict.fromkeys(TARGETS) | certificate.targets
    if not all(0 < limit < 1 for limit in certificate.targets.values()):
        return []
    text = f"Look for a value of {certificate.knob} that is certified to meet it:"
    return [run_again(context, text, "tune", **targets, margin=0)]
