"""A plan as a `.npz` file: its codec's arrays, and a JSON document. See `docs/formats.md`."""

import json
from typing import Any

import numpy as np

from niceness.base.checksums import verify_checksum, with_checksum
from niceness.base.output import PathLike, replacing
from niceness.base.strict_json import attributes, dumps, write_scores
from niceness.base.versions import check_format
from niceness.certifying.candidate import read_frontier, write_frontier
from niceness.certifying.certificate import read_certificate
from niceness.certifying.saved import write_certificate
from niceness.codecs.base import fingerprint
from niceness.codecs.families import restore_codec

FORMAT = 1
DOCUMENT = "niceness_plan"

_PLAN_KEYS = ("spec", "family", "metric", "dimensions", "bytes_per_vector", "model_bytes")


def plan_json(plan: Any) -> str:
    return dumps(
        with_checksum(
            {
                "format": FORMAT,
                "kind": "plan",
                **attributes(plan, _PLAN_KEYS),
                "certificate": write_scores(plan.certificate) | write_certificate(plan.certificate),
                "frontier": write_frontier(plan.frontier),
                "fingerprint": plan._codec.fingerprint,
                "store": plan.store,
                "columns": plan.columns,
                "usual_error": plan._usual_error,
            }
        )
    )


def save_plan(plan: Any, path: PathLike) -> None:
    arrays: dict[str, Any] = {DOCUMENT: np.frombuffer(plan_json(plan).encode(), np.uint8)}
    arrays |= plan._codec.arrays
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_plan_parts(path: PathLike) -> tuple[Any, ...]:
    """The arguments of `plan_of`."""
    with np.load(path, allow_pickle=False) as archive:
        document = json.loads(archive[DOCUMENT].tobytes())
        check_format(document["format"], FORMAT, path)
        verify_checksum(document)
        arrays = {name: archive[name] for name in archive if name != DOCUMENT}
    parts = (document["spec"], document["metric"], document["dimensions"], arrays)
    # Kernels trust these arrays' shapes, so nothing may touch them before this.
    if fingerprint(*parts) != document["fingerprint"]:
        raise ValueError("its codec does not match its fingerprint")
    frontier = read_frontier(document["frontier"])
    certificate, columns = read_certificate(document["certificate"]), document.get("columns")
    later = (columns and tuple(columns), document.get("usual_error"), document.get("store"))
    return restore_codec(*parts), certificate, frontier, *later
