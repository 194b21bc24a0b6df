"""Hashes by which a file of decisions names the data that it was made for.

They are the same whether the data came from Python or from a file of any format.
`docs/formats.md` specifies them.
"""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from niceness.data.blocks import row_spans
from niceness.data.labels import NO_LABEL, Labels, label_as_text
from niceness.data.sparse import is_sparse
from niceness.data.vectors import as_dense_or_sparse


@dataclass(frozen=True)
class Fingerprint:
    """The SHA-256 of the vectors, and that of the labels. Both depend on the order of the rows."""

    n_rows: int
    vectors: str
    labels: str


def fingerprint_of(vectors: object, labels: Labels | None) -> Fingerprint:
    """Return the fingerprint of the vectors as they were given, before any standardising."""
    matrix = as_dense_or_sparse(vectors, "vectors")
    n_rows, width = matrix.shape
    digest = hashlib.sha256(np.array([n_rows, width], "<i8").data)
    if is_sparse(matrix):
        rows = csr_array(matrix, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        for part in (rows.indptr.astype("<i8"), rows.indices.astype("<i8"), _rounded(rows.data)):
            digest.update(part.data)
    else:
        for span in row_spans(matrix):
            digest.update(_rounded(matrix[span]).data)
    labels = labels or Labels(np.full(n_rows, NO_LABEL), np.array([]))
    return Fingerprint(n_rows, digest.hexdigest(), hash_labels(labels))


def hash_labels(labels: Labels) -> str:
    """Return the SHA-256 of each row's label as text."""
    texts = [json.dumps(_plain(name)) + "\n" for name in [*labels.names.tolist(), ""]]
    return hashlib.sha256("".join(np.array(texts, object)[labels.codes]).encode()).hexdigest()


def _rounded(values: np.ndarray) -> np.ndarray:
    """Return float32, which a text file keeps whatever type it is read as, with 0 for -0."""
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(np.asarray(values, np.float32) + np.float32(0), "<f4")


def _plain(label: object) -> str:
    """Return one text for a label, whether it was read as a number, a boolean or text."""
    text = label_as_text(label)
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        return text
    if number.is_integer():
        return text
    with np.errstate(over="ignore"):
        return f"{float(np.float32(number)):.9g}"
