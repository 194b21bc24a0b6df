"""What `niceness label` writes and prints."""

import itertools
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from typer import Context

from niceness.base.errors import printable
from niceness.base.output import write_text
from niceness.base.serialising.documents import FORMAT
from niceness.base.serialising.schema import serialise
from niceness.base.values import Scores
from niceness.base.wording import counted, join_words
from niceness.cli.command_lines import command_line
from niceness.cli.next_steps import after_label, after_label_page
from niceness.cli.reading import Inputs
from niceness.cli.writing import print_summary
from niceness.formats.rewriting.copy import write_copy
from niceness.formats.rewriting.edits import Edits
from niceness.formats.source import Source
from niceness.labelling.result import PropagatedLabels, propagated_json
from niceness.outputs.decisions import Sample
from niceness.outputs.label_certificate import LabelCertificate
from niceness.report.label_page import LabelRequest, request_review, request_summary
from niceness.report.label_summary import label_claim, propagated_summary
from niceness.report.page import fill_template
from niceness.report.summary import Invocation

ADDED_COLUMNS = ("assigned_label", "confidence", "propagated")


def write_request(context: Context, request: LabelRequest, notes: Sequence[str]) -> None:
    """Write the page, and say how to go on with its download."""
    given = context.params
    count = len(request.earlier) + len(request.rows)
    download, steps = after_label_page(context, count)
    summary = request_summary(request)
    summary = replace(summary, notes=[*notes, *summary.notes], steps=steps)
    invocation = Invocation(command_line(context, "label", given), given["data"])
    parts = {"review": request_review(request, Path(download).name)}
    write_text(given["html"], fill_template("label.html", summary, invocation, parts))
    print(f"Wrote the page to {printable(given['html'])}.", file=sys.stderr)
    document = {"format": FORMAT, "rows": request.rows, "decisions": download}
    print_summary(summary, context, lambda: json.dumps(document) + "\n")


def write_labels(
    context: Context,
    inputs: Inputs,
    spread: PropagatedLabels,
    certificate: LabelCertificate | None,
    sample: Sample | None,
) -> None:
    """Write the copy of the data with its labels, and say what is known of them."""
    output, names = context.params["output"], _free_names(inputs.source)
    columns = {name: spread.rows[ours] for name, ours in zip(names, ADDED_COLUMNS, strict=True)}
    write_copy(inputs.source, output, Edits(np.ones(spread.n_rows, bool), columns), inputs.paths)
    print(f"Wrote {printable(output)}, which adds {join_words(names, 'and')}.", file=sys.stderr)
    summary = propagated_summary(spread)
    labels = None if spread.propagated.any() else f"{output}:{names[0]}"
    steps = after_label(context, sample, labels)
    verdict = summary.verdict
    if sample and certificate:
        verdict = [_certified(spread, certificate, sample)]
    elif sample:
        verdict = [
            *verdict,
            f"There is no bound yet: the sample lacks an answer for {sample.n_unanswered:,} of "
            f"its {counted(len(sample.rows), 'row')}.",
        ]
    summary = replace(summary, verdict=verdict, steps=steps)
    print_summary(summary, context, lambda: _labels_json(spread, certificate))


def _certified(spread: PropagatedLabels, certificate: LabelCertificate, sample: Sample) -> str:
    """Return the bound on the labels that were sampled, and what it leaves of those written."""
    n_left, n_wrong = int(spread.propagated.sum()), certificate.n_checked - certificate.n_right
    n_unsure = sum(answer.label is None for answer in sample.answers.values())
    most = int(certificate["wrong"].high) - (n_wrong - n_unsure)
    text = f"Propagation gave {counted(certificate.n_rows, 'label')}. {label_claim(certificate)}"
    text += " The sample's rows are written with the person's labels"
    if not n_left:
        return f"{text}."
    return f"{text}, so at most {most:,} of the {n_left:,} still marked as propagated are wrong."


def _labels_json(spread: PropagatedLabels, certificate: LabelCertificate | None) -> str:
    document = json.loads(propagated_json(spread, with_rows=False))
    if certificate:
        scores = serialise(dict(certificate), Scores)
        document["certificate"] = serialise(certificate) | {"scores": scores}
    return json.dumps(document) + "\n"


def _free_names(source: Source) -> list[str]:
    """Return the names of the added columns, numbered if the input already has one of them."""
    taken = {name.removeprefix("obs/") for name in source.contents.names}
    endings = itertools.chain([""], (f"_{count}" for count in itertools.count(2)))
    candidates = ([name + ending for name in ADDED_COLUMNS] for ending in endings)
    return next(names for names in candidates if taken.isdisjoint(names))
