"""The one exception that bad input raises, and the phrases its messages share."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join names for a one-line message.

    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def first_line(error: BaseException) -> str:
    """Another library's complaint, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this needs {module}; run: pip install 'niceness[{extra}]'") from None
