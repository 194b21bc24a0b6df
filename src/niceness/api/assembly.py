"""From a measurement to an `Audit`."""

import numpy as np

from niceness.api.advice import advice
from niceness.api.inputs import Options, Side, Subject
from niceness.api.measuring import Measurement
from niceness.engine.pairs import PairSummary
from niceness.measures import distances, lipschitzness
from niceness.measures.catalog import SCORES
from niceness.measures.neighbors import undefined_scores
from niceness.results.audit import Audit, SpaceAudit
from niceness.results.values import Curve, Estimate, exact_curve, exactly


def assemble(subject: Subject, found: Measurement, options: Options) -> Audit:
    side, pairs, radii = found.side, found.pairs, found.radii
    scores = _row_means(found, prefix="")
    undefined = undefined_scores(subject.n_rows, options.k) if side else {}
    shrunk: dict[float, Curve] = {}
    stretched: dict[float, Curve] = {}
    bound = None
    if side and not (side.space.is_distance and subject.side.space.is_distance):
        undefined |= dict.fromkeys(distances.NAMES, "the dot product is not a distance")
    elif side and pairs and radii is not None:
        n_pairs = pairs.counts.original.sum()
        for curves, histograms in (
            (shrunk, pairs.counts.shrunk),
            (stretched, pairs.counts.stretched),
        ):
            for factor, counts in zip(options.factors.tolist(), histograms, strict=True):
                curves[factor] = exact_curve(radii, lipschitzness.closer_than(counts) / n_pairs)
        scores |= _distance_scores(pairs, options)
        missing = (name for name in distances.NAMES if name not in scores)
        undefined |= {name: distances.reason_undefined(name) for name in missing}
        if subject.labels:
            values = lipschitzness.transfer_bound(pairs.counts, radii, options.factors)
            bound = exact_curve(radii, values)
    return Audit(
        name=side.name if side else "original",
        n_rows=subject.n_rows,
        k=options.k,
        scale=found.scale,
        standardized=options.standardize,
        scores=scores,
        undefined=undefined,
        original=_space_audit(subject.side, "original", found),
        reduced=_space_audit(side, "reduced", found) if side else None,
        transfer_bound=bound,
        rows={"row": found.queries} | {n: v for n, v in found.rows.items() if "." not in n},
        notes=tuple(advice(subject, found, options)),
        _shrunk=shrunk,
        _stretched=stretched,
    )


def _row_means(found: Measurement, prefix: str) -> dict[str, Estimate]:
    names = (name for name in SCORES if prefix + name in found.rows)
    return {name: exactly(found.rows[prefix + name].mean()) for name in names}


def _distance_scores(pairs: PairSummary, options: Options) -> dict[str, Estimate]:
    n_pairs, halved = pairs.counts.original.sum(), np.searchsorted(options.factors, 2)
    values = {
        "shrunk": pairs.counts.shrunk[halved].sum() / n_pairs,
        "stretched": pairs.counts.stretched[halved].sum() / n_pairs,
        **distances.extremes(pairs),
        **distances.moment_scores(pairs, pairs.sums.sum(axis=0) / n_pairs),
    }
    return {name: exactly(value) for name, value in values.items() if not np.isnan(value)}


def _space_audit(side: Side, role: str, found: Measurement) -> SpaceAudit:
    conditional = unary = None
    if found.nearest_unlike and side.space.is_distance and found.pairs and found.radii is not None:
        histogram = getattr(found.pairs.counts, role)
        conditional = exact_curve(found.radii, lipschitzness.pl_conditional(histogram))
        scale = found.scale if role == "reduced" else 1.0
        gaps = side.space.distances(found.nearest_unlike[side.space]["key"]) * scale
        unary = exact_curve(found.radii, lipschitzness.count_closer(gaps, found.radii) / len(gaps))
    return SpaceAudit(
        metric=side.metric,
        dimensions=side.data.vectors.shape[1],
        bytes_per_vector=side.data.bytes_per_vector,
        scores=_row_means(found, prefix=f"{role}."),
        pl_conditional=conditional,
        pl_unary=unary,
    )
