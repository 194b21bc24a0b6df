"""The command to run after one that audits, checks, cleans or labels data."""

from pathlib import Path

from typer import Context

from niceness.auditing.fields import audit_details
from niceness.auditing.result import Audit
from niceness.auditing.verdict import is_good_for_all_uses
from niceness.base.wording import counted
from niceness.checking.cleaning.cleaned import Cleaned
from niceness.checking.result import Check
from niceness.cli.clean_copy import CleanCopy
from niceness.cli.command_lines import GATE_ADVICE, gate_limit, run_again, unused_name
from niceness.cli.flags import Arguments
from niceness.cli.reading import Inputs
from niceness.engine.spaces.metrics import PRECOMPUTED
from niceness.formats.rewriting.copy import usual_ending
from niceness.formats.source import Source, is_existing_source
from niceness.outputs.decisions import REVIEWED_FINDINGS, SAMPLE_SIZE, Sample, download_name
from niceness.report.summary import NextStep

CHECK_K = 10  # the default of `check`, which a graph with fewer neighbours cannot serve


def after_audit(context: Context, audits: list[Audit]) -> list[NextStep]:
    given = context.params
    if not audits[0].reduced:
        metric = audits[0].original.metric
        text = "Find the wrong labels, duplicates and outliers:"
        return [
            run_again(
                context, text, "check", metric=metric, standardize=given["standardize"] or None
            )
        ]
    if given["require"] and not any(audit_details(audit).unmet for audit in audits):
        return []
    if is_good_for_all_uses(audits):
        least = gate_limit(min(audit.scores["recall"].low for audit in audits))
        return [run_again(context, GATE_ADVICE, require=f"recall>={least:g}")]
    if given["html"] is None and given["rows"] is None:
        text = "See which rows and labels suffer, on a page:"
        return [run_again(context, text, html=unused_name("audit.html"), scores=None)]
    if given["rows"] is None:
        text = "Save each row's scores, to tell which rows you can rely on:"
        return [
            run_again(
                context, text, rows=unused_name("rows.csv"), explain=not given["scores"] or None
            )
        ]
    return []


def after_split(context: Context, column: str, vector_name: str | None) -> list[NextStep]:
    given = context.params
    data = given["output"] + (f":{vector_name}" if vector_name else "")
    text = "See whether a score on these parts can be believed:"
    return [run_again(context, text, "check", data=data, split=column)]


def after_demo(context: Context) -> list[NextStep]:
    if context.params["html"] is None:
        return [run_again(context, "Explore the maps on a page:", html=unused_name("demo.html"))]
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
    values = {"output": unused_name(f"clean{ending}"), "leave_out": leave_out}
    if to_review:
        values["decisions"] = file = download_name(check.source)
        text = f"Review the rows on {given['html']}, and save its download as {file}. Then:"
    return [run_again(context, text, "clean", **values)]


def after_batch_check(context: Context) -> list[NextStep]:
    if context.params["html"] is None:
        return [
            run_again(
                context, "See each batch's mixing, on a page:", html=unused_name("batches.html")
            )
        ]
    if context.params["rows"] is None:
        return [run_again(context, "Save each row's values:", rows=unused_name("rows.csv"))]
    return []


def after_clean(context: Context, cleaned: Cleaned, copy: Arguments) -> list[NextStep]:
    """Return the check of the copy, if enough rows are left. `copy` has the flags that read it."""
    labels, split, keep = cleaned.review.labels, cleaned.split, cleaned.keep
    if split and not 0 < split.is_training[keep].mean() < 1:
        return []
    if (keep & (labels.codes >= 0) if labels else keep).sum() <= CHECK_K:
        return []
    return [run_again(context, "Check the rows that are left:", "check", graph=None, **copy)]


def _working_step(context: Context, check: Check) -> list[NextStep]:
    if check.findings and context.params["rows"] is None:
        text = "Work through the findings in order, and check again. This saves their rows:"
        return [run_again(context, text, rows=unused_name("rows.csv"))]
    if check.findings:
        return [
            NextStep(f"Work through the rows that {context.params['rows']} marks, and check again.")
        ]
    return []


def after_neighbors(context: Context, metric: str) -> list[NextStep]:
    given = context.params
    if (graph := given["output"]) is None:
        text = "The graph is not saved. To keep it:"
        return [] if given["rows"] else [run_again(context, text, output=unused_name("graph.npz"))]
    if metric == "dot" or given["k"] < CHECK_K:  # `check` refuses either
        code = f"import niceness; graph = niceness.load({graph!r})"
        return [NextStep("Load it in Python, where graph.indices has the neighbours:", code)]
    text = "Find duplicates and outliers with it, and wrong labels if you add --labels:"
    return [run_again(context, text, "check", graph=graph, k=CHECK_K)]


def after_label_page(context: Context, n_decisions: int) -> tuple[str, list[NextStep]]:
    """Return where to save the page's download, and the steps that read it.

    Its name has the number of decisions, so that a browser need not rename a later round's.
    """
    given, source = context.params, Source(context.params["data"])
    stem = source.path.resolve().name.partition(".")[0]
    name = f"{stem}-{'sample' if given['sample'] else 'labels'}-{n_decisions}.json"
    file = unused_name(str(Path(given["decisions"] or "").parent / name))
    output = unused_name(f"{stem}-labelled{usual_ending(source, adds_columns=True)}")
    opening = f"Label the rows on {given['html']}, and save its download as {file}. Then"
    if given["sample"]:
        text = f"{opening} write every row's label, and get the bound:"
        return file, [run_again(context, text, decisions=file, sample=None, output=output)]
    text = "Or write every row's label:"
    return file, [
        run_again(context, f"{opening} choose more rows:", decisions=file, html=given["html"]),
        run_again(context, text, decisions=file, n_next=None, output=output),
    ]


def after_label(context: Context, sample: Sample | None, labels: str | None) -> list[NextStep]:
    """Return the step after `-o`. If none was propagated, `labels` names the written ones."""
    given = context.params
    if labels:
        names = [given["labels"], *(given["leave_out"] or ())]
        beside = [name for name in names if name and not is_existing_source(name)]
        text = "Look for wrong labels and duplicates:"
        return [run_again(context, text, "check", labels=labels, leave_out=beside)]
    if sample is None:
        text = "Bound how many are wrong, by checking a random sample:"
        return [run_again(context, text, sample=SAMPLE_SIZE, html=unused_name("sample.html"))]
    if sample.n_unanswered:
        text = "Finish the sample on its page, and save the download over the last. Then:"
        return [run_again(context, text, output=given["output"])]
    text = "For better labels, which will need a sample of their own, label more rows:"
    return [run_again(context, text, n_next=100, html=unused_name("label.html"))]
