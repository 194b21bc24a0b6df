"""Writing a command as a shell line, with the user's own files and flags."""

import itertools
import math
import re
import shlex
from pathlib import Path

from typer import Context

from niceness.base.errors import passwords_in
from niceness.cli.flags import Arguments
from niceness.report.summary import NextStep

# A command that is run again neither overwrites these files nor fails on these requirements.
NOT_REPEATED = dict.fromkeys(("json", "html", "rows", "output", "require", "verbose"))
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


def run_again(context: Context, text: str, name: str | None = None, **changes: object) -> NextStep:
    """Return this command, or another with the same flags, with some changes."""
    values = context.params | NOT_REPEATED | changes
    if passwords_in(str(values.get("data"))):
        text = f"With the password in PGPASSWORD, {text[0].lower()}{text[1:]}"
    return NextStep(text, command_line(context, name or str(context.info_name), values))


def unused_name(name: str) -> str:
    """Return a file name like this one that nothing has yet."""
    path = Path(name)
    numbered = (path.with_stem(f"{path.stem}-{count}") for count in itertools.count(2))
    return str(next(free for free in itertools.chain([path], numbered) if not free.exists()))


def gate_limit(recall: float) -> float:
    """Return a round limit at least 0.01 below the recall, so that a gate has room to pass."""
    return math.floor(100 * recall - 1) / 100
