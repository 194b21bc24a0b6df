"""From a measurement to an `Audit`."""

import numpy as np

from niceness.api.advice import advice
from niceness.api.distance_findings import DistanceFindings, distance_findings
from niceness.api.inputs import Options, Subject
from niceness.api.label_findings import LabelFindings, label_findings, space_audit
from niceness.api.measuring import Measurement
from niceness.measures.catalog import SCORES
from niceness.measures.neighbors import undefined_scores
from niceness.results.audit import Audit
from niceness.results.values import exactly


def assemble(subject: Subject, found: Measurement, options: Options) -> Audit:
    side = found.side
    distances = distance_findings(subject, found, options) if side else DistanceFindings()
    labels = label_findings(subject, found) if subject.labels else LabelFindings()
    original, undefined = space_audit(subject, subject.side, "original", found)
    reduced = None
    if side:
        reduced, lacking = space_audit(subject, side, "reduced", found)
        undefined |= lacking | undefined_scores(subject.n_rows, options.k) | distances.undefined
    per_row: dict[str, np.ndarray] = {n: found.rows[n] for n in SCORES if n in found.rows}
    return Audit(
        name=side.name if side else "original",
        n_rows=subject.n_rows,
        k=options.k,
        scale=found.scale,
        standardized=options.standardize,
        scores={name: exactly(v.mean()) for name, v in per_row.items()} | distances.scores,
        undefined=undefined,
        original=original,
        reduced=reduced,
        transfer_bound=distances.transfer_bound,
        pca_bound=distances.pca_bound,
        shepard=distances.shepard,
        confusions=labels.confusions,
        identical_conflicts=labels.identical_conflicts,
        rows={"row": found.queries} | per_row | labels.rows,
        notes=tuple(advice(subject, found, options)),
        _shrunk=distances.shrunk,
        _stretched=distances.stretched,
    )
