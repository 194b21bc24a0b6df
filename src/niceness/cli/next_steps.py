"""The command to run next, written with the user's own files and flags."""

import itertools
import math
import re
import shlex
from pathlib import Path

from typer import Context

from niceness.auditing.fields import audit_details
from niceness.auditing.result import Audit
from niceness.auditing.verdict import is_good_for_all_uses
from niceness.base.errors import passwords_in
from niceness.base.wording import counted
from niceness.certifying.certificate import Certificate
from niceness.certifying.targets.catalog import TARGETS
from niceness.certifying.workload import STORED_ROWS
from niceness.checking.cleaning.cleaned import Cleaned
from niceness.checking.result import Check
from niceness.cli.clean_copy import CleanCopy
from niceness.cli.flags import Arguments
from niceness.cli.reading import Inputs, filter_column, qualified
from niceness.cli.records import FileRecords
from niceness.collection.database import is_collection
from niceness.engine.spaces.metrics import PRECOMPUTED
from niceness.formats.rewriting.copy import usual_ending
from niceness.formats.source import Source, is_existing_source
from niceness.outputs.decisions import REVIEWED_FINDINGS, SAMPLE_SIZE, Sample, download_name
from niceness.report.plan_summary import recipe_advice
from niceness.report.summary import NextStep

# A command that is run again neither overwrites these files nor fails on these requirements.
NOT_REPEATED = dict.fromkeys(("json", "html", "rows", "output", "require", "verbose"))
CHECK_K = 10  # the default of `check`, which a graph with fewer neighbours cannot serve
MAX_OWN_SEARCHES = 10_000  # more rows are too many to search for as a first try
GATE_ADVICE = "To keep it so as the data changes, run this in your CI:"


def command_line(context: Context, name: str, values: Arguments) -> str:
    """Return the shell line of a command, with those of the values that it takes."""
    words = ["niceness", name]
    for parameter in context.find_root().command.commands[name].params:  # type: ignore[attr-defined]
        value = values.get(parameter.name)
        if value is None or value == parameter.default:
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            if parameter.param_type_name == "argument":
                words.append(_without_password(str(item)))
            elif isinstance(item, bool):
                words += parameter.opts[:1] if item else parameter.secondary_opts
            else:
                words += [parameter.opts[0], str(item)]
    return shlex.join(words)


def _without_password(url: str) -> str:
    url = re.sub(r"(://[^:/@\s]*):\S*@", r"\1@", url)
    return re.sub(r"[ &]?password\s*=\s*('[^']*'|[^\s&]+)", "", url).replace("?&", "?").rstrip("?")


def _again(context: Context, text: str, name: str | None = None, **changes: object) -> NextStep:
    """Return this command, or another with the same flags, with some changes."""
    values = context.params | NOT_REPEATED | changes
    if passwords_in(str(values.get("data"))):
        text = f"With the password in PGPASSWORD, {text[0].lower()}{text[1:]}"
    return NextStep(text, command_line(context, name or str(context.info_name), values))


def _unused(name: str) -> str:
    """Return a file name like this one that nothing has yet."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{count}") for count in itertools.count(2))
    return str(next(free for free in itertools.chain([path], numbered) if not free.exists()))


def _gate_limit(recall: float) -> float:
    """Return a round limit at least 0.01 below the recall, so that a gate has room to pass."""
    return math.floor(100 * recall - 1) / 100


def _columns_beside_vectors(given: Arguments) -> list[str]:
    """Return the columns of `DATA` that the flags kept out of the vector."""
    names = [given["labels"], filter_column(given["queries"]), *(given["leave_out"] or ())]
    if filter_column(given["queries"]):
        names.append(given["qrels"])
    return [name for name in dict.fromkeys(names) if name and not is_existing_source(name)]


def after_audit(context: Context, audits: list[Audit]) -> list[NextStep]:
    given = context.params
    if not audits[0].reduced:
        metric = audits[0].original.metric
        text = "Find the wrong labels, duplicates and outliers:"
        return [
            _again(context, text, "check", metric=metric, standardize=given["standardize"] or None)
        ]
    if given["require"] and not any(audit_details(audit).unmet for audit in audits):
        return []
    if is_good_for_all_uses(audits):
        least = _gate_limit(min(audit.scores["recall"].low for audit in audits))
        return [_again(context, GATE_ADVICE, require=f"recall>={least:g}")]
    if given["html"] is None and given["rows"] is None:
        text = "See which rows and labels suffer, on a page:"
        return [_again(context, text, html=_unused("audit.html"), scores=None)]
    if given["rows"] is None:
        text = "Save each row's scores, to tell which rows you can rely on:"
        return [
            _again(context, text, rows=_unused("rows.csv"), explain=not given["scores"] or None)
        ]
    return []


def after_split(context: Context, column: str, vector_name: str | None) -> list[NextStep]:
    given = context.params
    data = given["output"] + (f":{vector_name}" if vector_name else "")
    text = "See whether a score on these parts can be believed:"
    return [_again(context, text, "check", data=data, split=column)]


def after_demo(context: Context) -> list[NextStep]:
    if context.params["html"] is None:
        return [_again(context, "Explore the maps on a page:", html=_unused("demo.html"))]
    return [NextStep("See how to audit your own file:", "niceness audit --help")]


def after_check(context: Context, check: Check, inputs: Inputs) -> list[NextStep]:
    return _cleaning_step(context, check, inputs) or _working_step(context, check)


def _cleaning_step(context: Context, check: Check, inputs: Inputs) -> list[NextStep]:
    """Return the step that drops duplicates or applies a review, if a copy can be written."""
    given, n_dropped = context.params, check.n_rows - int(check.rows["keep"].sum())
    ending = CleanCopy(inputs, given["labels"], given["split"]).usual_ending()
    to_review = given["html"] and any(f.kind in REVIEWED_FINDINGS for f in check.findings)
    if not ((n_dropped or to_review) and ending):
        return []
    if given["embedding"] or check.metric == PRECOMPUTED:
        return []
    others = [inputs.own_column(given[flag]) for flag in ("groups", "show") if given[flag]]
    leave_out = [*(given["leave_out"] or ()), *filter(None, others)]
    text = f"Drop {counted(n_dropped, 'duplicate')}, in a copy that has all the columns:"
    values = {"output": _unused(f"clean{ending}"), "leave_out": leave_out}
    if to_review:
        values["decisions"] = file = download_name(check.source)
        text = f"Review the rows on {given['html']}, and save its download as {file}. Then:"
    return [_again(context, text, "clean", **values)]


def after_batch_check(context: Context) -> list[NextStep]:
    if context.params["html"] is None:
        return [
            _again(context, "See each batch's mixing, on a page:", html=_unused("batches.html"))
        ]
    if context.params["rows"] is None:
        return [_again(context, "Save each row's values:", rows=_unused("rows.csv"))]
    return []


def after_clean(context: Context, cleaned: Cleaned, copy: Arguments) -> list[NextStep]:
    """Return the check of the copy, if enough rows are left. `copy` has the flags that read it."""
    labels, split, keep = cleaned.review.labels, cleaned.split, cleaned.keep
    if split and not 0 < split.is_training[keep].mean() < 1:
        return []
    if (keep & (labels.codes >= 0) if labels else keep).sum() <= CHECK_K:
        return []
    return [_again(context, "Check the rows that are left:", "check", graph=None, **copy)]


def _working_step(context: Context, check: Check) -> list[NextStep]:
    if check.findings and context.params["rows"] is None:
        text = "Work through the findings in order, and check again. This saves their rows:"
        return [_again(context, text, rows=_unused("rows.csv"))]
    if check.findings:
        return [
            NextStep(f"Work through the rows that {context.params['rows']} marks, and check again.")
        ]
    return []


def after_neighbors(context: Context, metric: str) -> list[NextStep]:
    given = context.params
    if (graph := given["output"]) is None:
        text = "The graph is not saved. To keep it:"
        return [] if given["rows"] else [_again(context, text, output=_unused("graph.npz"))]
    if metric == "dot" or given["k"] < CHECK_K:  # `check` refuses either
        code = f"import niceness; graph = niceness.load({graph!r})"
        return [NextStep("Load it in Python, where graph.indices has the neighbours:", code)]
    text = "Find duplicates and outliers with it, and wrong labels if you add --labels:"
    return [_again(context, text, "check", graph=graph, k=CHECK_K)]


def after_label_page(context: Context, n_decisions: int) -> tuple[str, list[NextStep]]:
    """Return where to save the page's download, and the steps that read it.

    Its name has the number of decisions, so that a browser need not rename a later round's.
    """
    given, source = context.params, Source(context.params["data"])
    stem = source.path.resolve().name.partition(".")[0]
    name = f"{stem}-{'sample' if given['sample'] else 'labels'}-{n_decisions}.json"
    file = _unused(str(Path(given["decisions"] or "").parent / name))
    output = _unused(f"{stem}-labelled{usual_ending(source, adds_columns=True)}")
    opening = f"Label the rows on {given['html']}, and save its download as {file}. Then"
    if given["sample"]:
        text = f"{opening} write every row's label, and get the bound:"
        return file, [_again(context, text, decisions=file, sample=None, output=output)]
    text = "Or write every row's label:"
    return file, [
        _again(context, f"{opening} choose more rows:", decisions=file, html=given["html"]),
        _again(context, text, decisions=file, n_next=None, output=output),
    ]


def after_label(context: Context, sample: Sample | None, labels: str | None) -> list[NextStep]:
    """Return the step after `-o`. If none was propagated, `labels` names the written ones."""
    given = context.params
    if labels:
        names = [given["labels"], *(given["leave_out"] or ())]
        beside = [name for name in names if name and not is_existing_source(name)]
        text = "Look for wrong labels and duplicates:"
        return [_again(context, text, "check", labels=labels, leave_out=beside)]
    if sample is None:
        text = "Bound how many are wrong, by checking a random sample:"
        return [_again(context, text, sample=SAMPLE_SIZE, html=_unused("sample.html"))]
    if sample.n_unanswered:
        text = "Finish the sample on its page, and save the download over the last. Then:"
        return [_again(context, text, output=given["output"])]
    text = "For better labels, which will need a sample of their own, label more rows:"
    return [_again(context, text, n_next=100, html=_unused("label.html"))]


def after_shrink(context: Context) -> list[NextStep]:
    given = context.params
    if (plan := given["output"]) is None:
        return [_again(context, "The plan is not saved. To keep it:", output=_unused("plan.npz"))]
    if given["store"]:
        text = recipe_advice(given["store"])
        return [NextStep(text, command_line(context, "recipe", {"plan": plan}))]
    values = {
        "plan": plan,
        "data": given["data"],
        "output": _unused("codes.npy"),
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
        "rows": _unused("found.csv"),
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
        "rows": _unused("found.csv"),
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
        least = max(0.01, _gate_limit(certificate["recall"].low))
        return [_again(context, GATE_ADVICE, recall=least)]
    if certificate.verdict() == "missed" and is_collection(context.params["data"]):
        text = "To raise its recall, give `niceness upsert` a higher --recall, and these --queries."
        return [NextStep(text)]
    if certificate.verdict() == "met" or not can_tune:
        return []
    targets = dict.fromkeys(TARGETS) | certificate.targets
    if not all(0 < limit < 1 for limit in certificate.targets.values()):
        return []
    text = f"Look for a value of {certificate.knob} that is certified to meet it:"
    return [_again(context, text, "tune", **targets, margin=0)]
