"""word2vec and GloVe text: a token, then its numbers. Any other `.txt` is a table."""

import re
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from niceness.base.errors import InputError
from niceness.formats.contents import Contents
from niceness.formats.delimited import Delimited
from niceness.formats.layout import NUMBER
from niceness.formats.table import LoadedTable
from niceness.formats.text import open_text

HEAD_LINES = 50


def open_file(path: Path) -> Contents:
    with open_text(path) as file:
        lines = ((n, line.rstrip(" \t\n")) for n, line in enumerate(file, 1) if line.strip(" \t\n"))
        head = list(islice(lines, HEAD_LINES))
        texts = [text for _, text in head]
        counts = [_trailing_numbers(text) for text in texts]
        width = max(counts, key=counts.count, default=0)
        promise = re.fullmatch(r"(\d+) +(\d+)", texts[0]) if len(texts) > 1 else None
        # A token may itself be a number.
        if promise and width - int(promise[2]) in (0, 1) and _has_fields(texts[1:], promise[2]):
            width = int(promise[2])
            head.pop(0)
        else:
            promise = None
            # A table has a header, or numbers alone, or another separator.
            has_tokens = 2 * sum(len(text.split()) > width for text in texts) > len(texts)
            if width < 2 or not has_tokens or not counts[0]:
                return Delimited(path)
        rows = [_row(text, width, number, path) for number, text in chain(head, lines)]
    if promise and int(promise[1]) != len(rows):
        raise InputError(
            f"{path} promises {promise[1]} rows but has {len(rows)}; mend its first line"
        )
    tokens, vectors = zip(*rows, strict=True)
    column = pa.FixedSizeListArray.from_arrays(np.concatenate(vectors), width)
    contents = LoadedTable(path, pa.table({"token": tokens, "vector": column}))
    contents.id_name = "token"
    return contents


def _has_fields(texts: list[str], width: str) -> bool:
    """Whether most lines have a token besides, which a table under that first line would not."""
    return 2 * sum(len(text.split()) > max(2, int(width)) for text in texts) >= len(texts)


def _trailing_numbers(line: str) -> int:
    fields = line.split(" ")[::-1]
    return next((n for n, field in enumerate(fields) if not NUMBER.fullmatch(field)), len(fields))


def _row(line: str, width: int, number: int, path: Path) -> tuple[str, np.ndarray]:
    token, *fields = line.rsplit(" ", width)  # a token may hold spaces
    if len(fields) < width or re.search(r" -?\d*\.\d+$", token):
        raise InputError(
            f"line {number} of {path} is not a token and {width} numbers; fix that line"
        )
    try:
        return token if token.strip() else repr(token), np.array(fields, float)
    except ValueError as error:
        raise InputError(
            f"line {number} of {path} is not a token and {width} numbers: {error}"
        ) from None
