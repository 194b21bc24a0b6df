"""The summary of a split."""

import numpy as np

from niceness.base.errors import join_names
from niceness.base.wording import counted, percent
from niceness.data.labels import label_as_text
from niceness.report.summary import Summary, Table
from niceness.splitting.run import Split

LISTED_PARTS = 10


def split_summary(split: Split) -> Summary:
    names = [*map(str, split.names)]
    sizes, together = np.bincount(split.parts), np.bincount(split.groups)
    together = together[together > 1]
    kept = "near duplicates or of one group" if split.has_given_groups else "near duplicates"
    verdict = [f"No two rows were found to be {kept}, so any row could go to any part."]
    if len(together):
        verdict = [
            f"{together.sum():,} rows are {kept}, in {counted(len(together), 'set')}. Each set "
            "lies within one part."
        ]
    if split.is_approximate:
        verdict.append("They were found with a neighbour graph, which can miss a few; see --exact.")
    header = ["part", "rows", "share"]
    rows = [
        [name, f"{n:,}", percent(n / sizes.sum())] for name, n in zip(names, sizes, strict=True)
    ]
    findings = []
    if labels := split.labels:
        counts = np.zeros((len(names), len(labels.names)), int)
        np.add.at(counts, (split.parts[labels.rows], labels.codes[labels.rows]), 1)
        header.append("classes")
        rows = [[*row, f"{np.count_nonzero(own):,}"] for row, own in zip(rows, counts, strict=True)]
        if len(lacking := labels.names[~counts.all(axis=0)]):
            findings.append(
                f"Some part has no row of {join_names(map(label_as_text, lacking), 5)}, since too "
                "few rows of such a class can be separated."
            )
    hidden = len(rows) - LISTED_PARTS
    return Summary(
        f"{sizes.sum():,} rows in {len(names)} parts",
        verdict,
        Table(header, rows[:LISTED_PARTS]),
        {"part": f"{hidden:,} more are not shown"} if hidden > 0 else {},
        findings,
        list(split.notes),
    )
