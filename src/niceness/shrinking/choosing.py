"""The codecs that `shrink` may choose among, and the rows that it tries them on."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from niceness.base.duration import LONG_SECONDS, pair_seconds, spoken
from niceness.base.errors import InputError, warn
from niceness.base.executor import bulk_executor, dealing_to
from niceness.base.progress import announce, announced_as
from niceness.base.strict_json import attributes
from niceness.certifying.candidate import Candidate, shortfall
from niceness.certifying.certificate import Certificate, certificate_of, contexts_of
from niceness.certifying.cheapest import Series, Trials, cheapest_certified
from niceness.certifying.goal import Goal
from niceness.certifying.grader import Setting, Trial
from niceness.certifying.pilot import split_queries
from niceness.certifying.truth import Truth
from niceness.certifying.workload import Workload
from niceness.codecs.base import Codec
from niceness.codecs.families import fit_codec, lines_of
from niceness.codecs.training import Training
from niceness.data.blocks import map_blocks
from niceness.shrinking.drift import usual_error
from niceness.shrinking.searcher import CodecSearcher
from niceness.stores.holdings import lines_for

BASELINES = ("float32", "pca:0.95")
# Each size below the pilot's choice is at most this share of the last. The steps are larger where
# the pilot sees only part of the database, and where sizes are screened.
DESCENT, STEEP_DESCENT, SCREENED_DESCENT = 0.985, 0.96, 0.98
# In a larger database, the pilot searches only rows that lie near its queries.
PILOT_ROWS, DEPTH = 50_000, 5
# The near rows are used, by the pilot and to screen sizes, if they are at most this share of all.
PILOT_SHARE, SCREENED_SHARE = 1 / 2, 1 / 3
GLANCE_QUERIES, GLANCE_DEPTH = 100, 2
AMPLE = 4
# A shrink takes about as long as this many exact searches of its queries.
SEARCHES_PER_SHRINK = 6


class Choices(NamedTuple):
    """The arguments of `shrink` that say what may be tried."""

    codecs: Any
    budget: float
    store: str | None
    rescore: int | None


def certified_codec(
    workload: Workload, goal: Goal, choices: Choices, seed: int
) -> tuple[Codec, Certificate, tuple[Candidate, ...], float]:
    """Return the smallest certified codec, its certificate, all tried, and its usual error."""
    _warn_if_long(workload)
    trials, database = _trials(workload, goal, choices.rescore or goal.k), workload.database
    announce("Fitting codecs")
    training = Training(
        database, workload.metric, seed, choices.store is not None, workload.rows_to_fit()
    )
    setting = partial(_setting, training, goal.k, choices.rescore)
    series = _series(choices, training, setting)
    with dealing_to(None):
        for spec in BASELINES:
            trials.forecast(Series({0: spec}, setting).costliest, "baseline")
    if goal.limits:
        is_partial = trials.pilot.workload.database.shape != database.shape
        descent = (
            SCREENED_DESCENT if trials.near_final else STEEP_DESCENT if is_partial else DESCENT
        )
        best = cheapest_certified(series, trials, "size", descent)
    else:
        best = _best_within_budget(series, trials)
    frontier = tuple(trials.frontier)
    if best is None:
        raise shortfall(goal, frontier, "rescore or try other codecs")
    codec, level = fit_codec(best.setting.codec_facts["spec"], training), round(1 - goal.delta, 12)
    certificate = certificate_of(trials.final, best, level, goal if goal.limits else None)
    return codec, certificate, frontier, usual_error(codec, database, trials.pilot.workload.queries)


def _setting(
    training: Training, k: int, rescore: int | None, spec: str, workload: Workload
) -> Setting:
    with announced_as(f"Fitting {spec}"):
        codec = fit_codec(spec, training)
    facts = attributes(codec, ("family", "spec", "bytes_per_vector", "model_bytes"))
    return Setting(CodecSearcher(codec, k, rescore, None, workload.database), codec_facts=facts)


def _series(choices: Choices, training: Training, setting: Any) -> list[Series]:
    codecs, budget, store, _ = choices
    lines = lines_for(store, codecs, training) if store else lines_of(codecs, training)
    if (least := min(min(line.specs) for line in lines)) > budget:
        raise InputError(f"the smallest of these codecs takes {least:,} bytes; raise max_bytes")
    found = []
    for line in lines:
        if specs := {size: spec for size, spec in line.specs.items() if size <= budget}:
            is_float16 = specs[max(specs)] == "float16"
            found.append(Series(specs, setting, line.family, line.family == "faiss", is_float16))
    return found


def _best_within_budget(series: list[Series], trials: Trials) -> Trial | None:
    """Test the pilot's best among the largest of each series, by recall, its steadiest score."""
    with dealing_to(None):
        options = [one.costliest for one in series]
        best = max(options, key=lambda option: (trials.forecast(option).recall, -option.cost))
    return trials.test(best)


def _trials(workload: Workload, goal: Goal, n_results: int) -> Trials:
    (pilot, others), k = split_queries(workload, goal), goal.k
    final, near_final = Truth(others, k), None
    # Screening divides the confidence, which few queries could not afford.
    is_ample = bool(goal.limits) and len(others.queries) >= AMPLE * goal.queries_needed
    if is_ample and (deep := _deep(others, DEPTH * n_results, SCREENED_SHARE)):
        final, near_final = deep.first(k), _among_near(deep, k)
    contexts_of(final)
    deep = _deep(pilot, max(PILOT_ROWS // len(pilot.queries), DEPTH * n_results), PILOT_SHARE)
    if deep is None:
        return Trials(goal, Truth(pilot, k), final, near_final)
    glance = _among_near(deep.of_first(GLANCE_QUERIES).first(GLANCE_DEPTH * n_results), k)
    return Trials(goal, _among_near(deep, k), final, near_final, glance)


def _deep(workload: Workload, depth: int, share: float) -> Truth | None:
    is_small = depth * len(workload.queries) < share * workload.database.shape[0]
    return Truth(workload, depth) if is_small else None


def _among_near(deep: Truth, k: int) -> Truth:
    rows = np.unique(deep.rows)
    near = deep.workload.among(rows)
    near = replace(near, database=map_blocks(np.asarray, near.database))
    return Truth(near, k).knowing(rows.searchsorted(deep.rows[:, :k]))


def _warn_if_long(workload: Workload) -> None:
    n_rows, width = workload.database.shape
    pairs = SEARCHES_PER_SHRINK * n_rows * len(workload.queries)
    if (seconds := pairs * pair_seconds(width) / bulk_executor().workers) > LONG_SECONDS:
        warn(
            f"certifying against {n_rows:,} rows will take about {spoken(seconds)}; "
            "fewer queries would be quicker, and give somewhat larger codes"
        )
