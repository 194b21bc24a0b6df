"""Flags that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(metavar="DATA", help="FILE or FILE:NAME, where NAME picks an array or a column."),
]
Labels = Annotated[
    str | None,
    Option("--labels", metavar="LABELS", help="A name in DATA's file, or another FILE[:NAME]."),
]
Unlabelled = Annotated[
    list[str] | None,
    Option(
        "--unlabelled",
        metavar="TEXT",
        help="A label that means none; '' for no such text. Repeatable.  "
        "[default: NA and its like, in a CSV]",
    ),
]
K = Annotated[int, Option("-k", "--k", metavar="N", help="Neighbours per row.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Seeds every random choice.")]
Json = Annotated[
    str | None, Option("--json", metavar="PATH|-", help="Write JSON; - is standard output.")
]
Confidence = Annotated[
    float,
    Option("--confidence-level", metavar="C", help="How sure intervals and certificates are."),
]
Html = Annotated[str | None, Option("--html", metavar="PATH", help="Write a report in one file.")]
Id = Annotated[
    str | None, Option("--id", metavar="NAME", help="The column that names rows and matches files.")
]

Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", help="Threads to use.  [default: every free core]")
]


def threads_for(context: Any, jobs: int | None) -> None:
    """Hold the rest of the command to `--jobs`."""
    from niceness.base.threads import using_threads

    context.with_resource(using_threads(jobs))
