"""The public surface as data. `python -m tests.released.surface` adds today's to the record."""

import dataclasses
import inspect
import json
from pathlib import Path

import typer.main

import niceness
import niceness.langchain
from niceness.cli.main import app

RECORD = Path(__file__).parents[1] / "fixtures" / "surface.json"


def parameters(function):
    """Map each name to its position (None if only the name can pass it) and its default."""
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return {
        p.name: [
            place if p.kind == p.POSITIONAL_OR_KEYWORD else None,
            "required" if p.default is p.empty else repr(p.default),
        ]
        for place, p in enumerate(listed)
        if p.kind != p.VAR_KEYWORD
    }


def members(kind):
    found = {f.name: {} for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else {}
    for base in (base for base in kind.__mro__[::-1] if base.__module__.startswith("niceness")):
        found |= {n: parameters(v) if inspect.isfunction(v) else {} for n, v in vars(base).items()}
    return {name: value for name, value in found.items() if not name.startswith("_")}


def current():
    """Maps each name, as in `Plan.search` or `niceness audit`, to its arguments or flags."""
    surface = {}
    modules = {"": niceness, "theory.": niceness.theory, "langchain.": niceness.langchain}
    for prefix, module in modules.items():
        for name in module.__all__:
            value = getattr(module, name)
            surface[prefix + name] = parameters(value) if inspect.isfunction(value) else {}
            if inspect.isclass(value):
                surface |= {f"{prefix}{name}.{m}": taken for m, taken in members(value).items()}
    for name, command in typer.main.get_command(app).commands.items():
        flags = (flag for option in command.params for flag in option.opts if flag[0] == "-")
        surface[f"niceness {name}"] = dict.fromkeys(flags)
    return surface


def recorded():
    return json.loads(RECORD.read_text())


if __name__ == "__main__":
    old, new = recorded(), current()
    lines = (
        f"{json.dumps(name)}: {json.dumps(new.get(name, {}) | old.get(name, {}))}"
        for name in sorted(old | new)
    )
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
