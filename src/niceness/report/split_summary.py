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
    cause = "a near duplicate" + (" or share a group" if split.has_given_groups else "")
    verdict = [f"No row was found to have {cause}, so any row could go to any part."]
    if len(together):
        verdict = [
            f"{together.sum():,} rows have {cause}. They form {counted(len(together), 'set')}, and "
            "each set lies within one part."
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
                "These classes are missing from at least one part, because they have few rows or "
                f"their rows must stay together: {join_names(map(label_as_text, lacking), 5)}."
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
