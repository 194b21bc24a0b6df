"""Certifying, tuning and rebuilding an index, on the rows that it holds now."""

from dataclasses import replace
from typing import Any

import numpy as np

from niceness.certifying.bench import Bench, bench_for, held_rows
from niceness.certifying.candidate import shortfall
from niceness.certifying.goal import Goal, check_goal
from niceness.certifying.grader import Setting
from niceness.certifying.inputs import Asked
from niceness.certifying.workload import TooLittleData
from niceness.data.blocks import Selection
from niceness.data.names import in_column_order
from niceness.engine.search import check_searchable
from niceness.indexing.admission import calibrated
from niceness.indexing.fitting import SHARES_OF_DELTA, Order, fitted, is_promising
from niceness.indexing.names import id_table
from niceness.indexing.searcher import searcher_of
from niceness.indexing.standing import MOST_MEASURED, Standing, State, thinned


def certified(state: State, asked: Asked) -> State:
    if not state.collection.coded:
        _held(state, asked)
        return state
    bench, standing = _bench(state, asked), state.standing
    certificate = bench.certify(None, standing.certificate.confidence_level)
    standing = standing.renewed(certificate, standing.effort)
    # An index of format 1 never learned how well its rows are coded.
    if standing.admission.usual is None and certificate["recall"].value >= standing.recall:
        standing = _calibrated(standing, state, bench)
    return State(state.collection, standing)


def tuned(state: State, asked: Asked, recall: Any) -> State:
    """Return it at the least certified effort. If the rows have outgrown the codes, it rebuilds."""
    (collection, standing), goal = state, goal_for(state, recall)
    target = goal.limits["recall"]
    if not collection.coded:
        return State(certified(state, asked).collection, replace(standing, recall=target))
    may_rebuild, shares = target <= standing.built_recall, SHARES_OF_DELTA
    standing = replace(standing, tuned_rows=collection.coded.n_rows, n_changes=0)
    try:
        bench = _bench(State(collection, standing), asked)
        trials = bench.trials(replace(goal, delta=goal.delta * shares[0]) if may_rebuild else goal)
    except TooLittleData:
        if asked.queries is not None:
            raise
        return rebuilt(state, asked, goal)
    # The pilot spends none of `delta`, so a rebuild that it calls for may spend it all.
    everything = Setting(bench.searcher, collection.coded.coder.n_lists, bench.naming)
    if may_rebuild and not is_promising(everything, trials):
        return rebuilt(state, asked, goal)
    if (best := bench.tune(trials)) is None:
        if may_rebuild:
            return rebuilt(state, asked, goal, shares[1])
        raise shortfall(goal, tuple(trials.frontier), "call index.rebuild, for larger codes")
    level = standing.certificate.confidence_level
    certificate = bench.certificate(trials.final, best, level, goal)
    frontier = thinned(tuple(trials.frontier), MOST_MEASURED, -2)
    standing = standing.renewed(certificate, best.setting.effort, frontier=frontier, recall=target)
    if standing.admission.usual is None:
        standing = _calibrated(standing, state, bench)
    return State(collection, standing)


def rebuilt(state: State, asked: Asked, goal: Goal, share_of_delta: float = 1) -> State:
    """Return a new index of the same rows, with the same ids in the same order."""
    (old, standing), (vectors, kept, ids) = state, _held(state, asked)
    stricter = replace(goal, delta=goal.delta * share_of_delta)
    rescore = standing.certificate.rescore
    order = Order(
        stricter, old.metric, standing.max_bytes, rescore, old.ids.count, standing.columns
    )
    collection, fresh = fitted(order, asked, vectors, kept, id_table(ids, old.ids.are_text))
    certificate = replace(fresh.certificate, confidence_level=standing.certificate.confidence_level)
    history = {n: getattr(standing, n) for n in ("labels", "next_id", "has_grown", "has_shrunk")}
    collection = collection.packed(collection.serials_of(old.ids.of(state.serials)))
    return State(collection, replace(fresh, certificate=certificate, **history))


def goal_for(state: State, recall: Any) -> Goal:
    standing, old = state.standing, state.standing.certificate
    target = standing.recall if recall is None else recall
    return check_goal({"recall": target}, old.k, old.confidence_level)


def _bench(state: State, asked: Asked) -> Bench:
    # Each state has another seed, so that the rows that stand in for queries are drawn afresh.
    seed = state.collection.ids.count
    return bench_for(searcher_of(state), asked, seed, state.standing.certificate.k)


def _held(state: State, asked: Asked) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the checked vectors, which of their rows the index holds, and those rows' ids."""
    collection, searcher = state.collection, searcher_of(state)
    ordered = in_column_order(asked.vectors, "vectors", searcher.columns)
    vectors = check_searchable(ordered, "vectors", collection.metric, collection.width)
    kept, ids = held_rows(searcher, asked, len(vectors))
    searcher.attached(Selection(vectors, kept), ids, searcher.k)
    return vectors, kept, ids


def _calibrated(standing: Standing, state: State, bench: Bench) -> Standing:
    serials = state.collection.serials_of(bench.naming.held.ids)
    admission = calibrated(standing.admission, state.collection, bench.workload.database, serials)
    return replace(standing, admission=admission)
