"""Training an index, encoding its rows and certifying it, or else storing the rows exactly."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from niceness.base.errors import warn
from niceness.certifying.candidate import target_not_met
from niceness.certifying.certificate import (
    Certificate,
    context_sentences,
    exact_certificate,
    exact_note,
    make_certificate,
)
from niceness.certifying.cheapest import TrialRunner, cheapest_certified, effort_sweep
from niceness.certifying.goal import Goal, TargetNotMet
from niceness.certifying.ground_truth import GroundTruth
from niceness.certifying.inputs import SearchInputs, check_workload
from niceness.certifying.selection import n_to_hold_out, split_queries
from niceness.certifying.trial import Setting, Trial, run_trial
from niceness.certifying.workload import TooLittleData, Workload
from niceness.data.blocks import Rows, RowSubset, map_blocks
from niceness.data.memory import underlying_memmap
from niceness.data.vectors import lossless_dtype
from niceness.indexing.fastscan.scanner import Scanner
from niceness.indexing.fastscan.segment import packed_segment
from niceness.indexing.quantization.encoder import ResidualEncoder
from niceness.indexing.searching.searcher import IndexSearcher
from niceness.indexing.storage.coded_rows import CodedRows, coded_rows
from niceness.indexing.storage.error_budget import UNCALIBRATED
from niceness.indexing.storage.exact_rows import exact_rows
from niceness.indexing.storage.file import file_size
from niceness.indexing.storage.header import max_header_bytes, thin_estimates, thin_frontier
from niceness.indexing.storage.ids import IdTable, id_table
from niceness.indexing.storage.rows import RowStorage, packed_storage
from niceness.indexing.storage.state import IndexMetadata, IndexState
from niceness.indexing.training.code_size import ByteBudget, SizeEstimate
from niceness.indexing.training.recall_model import RecallModel
from niceness.indexing.training.stopping import fit_stopping_rule
from niceness.indexing.training.trainer import draw_sample, train

# These constants are heuristics that trade build time for size. No certificate rests on them.
# The factors by which the code grows after it fails on the tuning queries, and on the final ones.
GROWTH_AFTER_TUNING, GROWTH_AFTER_TEST = 1.3, 1.6
# A code that was sized by a guess at the recall that some other target needs may be further off.
GROWTH_AFTER_GUESS = 3
# The same queries test a second, larger code if the first fails, so the two share `delta`.
DELTA_SHARES = (0.9, 0.1)
# The pruning margin is lowered through these multiples while pruning causes at most PRUNED_MISSES
# of the misses that the target allows. If that is under MIN_PRUNED rows, it is too few to measure.
MARGIN_FACTORS, PRUNED_MISSES, MIN_PRUNED = 0.85 ** np.arange(9), 0.025, 2
# A code is sized by recall. A limit on another loss asks for a recall of 1 less this multiple of
# the limit, within this range. It is a heuristic first guess: a code that fails is then enlarged.
RECALL_PER_LOSS, LOSS_RECALL_RANGE = 10, (0.5, 0.95)
# An exact scan of this many values takes no longer than a search of codes.
QUICKLY_SCANNED = 2**15
SMALL_NOTE = "The vectors are stored exactly, because codes and their model would take more room."


@dataclass(frozen=True)
class BuildOptions:
    goal: Goal
    metric: str
    max_bytes: float | None
    rescore: int | None
    seed: int
    columns: tuple[str, ...] | None


def sizing_recall(goal: Goal) -> float:
    """Return the recall that a code is sized for, in order to meet all of the goal's targets."""
    losses = [limit for name, limit in goal.limits.items() if name != "recall"]
    guesses = [float(np.clip(1 - RECALL_PER_LOSS * loss, *LOSS_RECALL_RANGE)) for loss in losses]
    return max([goal.limits.get("recall", 0), *guesses])


def fit_index(
    options: BuildOptions, inputs: SearchInputs, vectors: np.ndarray, kept: np.ndarray, ids: IdTable
) -> IndexState:
    """Return a certified index of the `kept` rows of the checked `vectors`, in that order."""
    n_rows, width, n_to_draw = len(kept), vectors.shape[1], partial(n_to_hold_out, options.goal)
    exact_index = partial(_exact_index, options, RowSubset(vectors, kept), ids)
    # With so few rows, the axes alone would take more room than the rows.
    if 4 * n_rows <= width and (exact := exact_index(SMALL_NOTE)):
        return exact
    try:
        settings = (options.metric, options.goal.k, options.seed, options.columns)
        workload = check_workload(inputs, vectors, *settings, kept, n_to_draw)
        on_disk = underlying_memmap(vectors) is not None
        state = _CodedIndexBuilder(options, workload, ids).build(on_disk)
    except (TooLittleData, TargetNotMet) as failure:
        if (exact := exact_index(exact_note(failure))) is None:
            raise
        if inputs.queries is not None or isinstance(failure, TargetNotMet):
            warn(exact.certificate.notes[0])
        return exact
    assert state.storage.coded is not None
    model_values = state.storage.coded.encoder.centroids_and_axes.integers.size
    if n_rows * width > max(QUICKLY_SCANNED, model_values):
        return state
    exact = exact_index(SMALL_NOTE)
    return exact if exact and file_size(exact) < file_size(state) else state


def is_promising(setting: Setting, trials: TrialRunner) -> bool:
    """Return whether the tuning queries pass at this setting, with a margin for sampling noise."""
    n_tuning, n_final = len(trials.tuning.workload.queries), len(trials.testing.workload.queries)
    count = min(n_final, max(n_tuning, 4 * trials.goal.queries_needed))
    return trials.goal.slack(run_trial(setting, trials.tuning).outcomes, count) >= 0


def _exact_index(options: BuildOptions, rows: Rows, ids: IdTable, note: str) -> IndexState | None:
    """Return an index that stores every row exactly, unless that is over the budget."""
    (n_rows, width), dtype, budget = rows.shape, lossless_dtype(rows), options.max_bytes or math.inf
    if width * dtype.itemsize > budget:
        return None
    vectors = map_blocks(lambda block: block.astype(dtype), rows)
    storage = packed_storage(ids, None, exact_rows(options.metric, vectors, np.arange(n_rows)))
    certificate = exact_certificate("the index", options.metric, n_rows, options.goal, [note])
    state = IndexState(storage, _new_metadata(options, certificate, effort=1))
    return state if file_size(state) <= budget * n_rows else None


class _CodedIndexBuilder:
    """Chooses a code and the least effort that certifies it."""

    estimates: dict[int, SizeEstimate]  # those that the last code was chosen among

    def __init__(self, options: BuildOptions, workload: Workload, ids: IdTable) -> None:
        """Split the queries, find their exact neighbours, and train all but the code."""
        self.options, self.database, self.ids = options, workload.database, ids
        goal, recall = options.goal, sizing_recall(options.goal)
        (tuning, final), n_results = split_queries(workload, goal), options.rescore or goal.k
        # The lower the recall, the further off are the rows that may take a neighbour's place.
        n_near = round(n_results * max(2, 20 * (1 - recall))) + 10
        self.testing = GroundTruth(final, goal.k)
        near = GroundTruth(tuning, max(goal.k, min(tuning.most_results, n_near)))
        context_sentences(self.testing)  # refuses qrels that do not fit the rows, before training
        max_bytes = options.max_bytes or math.inf
        normalizer, drawn = draw_sample(workload, options.seed, max_bytes)
        goal = replace(goal, limits={"recall": recall})
        self.model = RecallModel(near, normalizer, goal, n_results, len(final.queries))
        overhead = max_header_bytes(workload, goal.k, options.columns) + ids.stored_bytes()
        budget = ByteBudget(max_bytes, overhead)
        self.code_search = train(workload, drawn, near, self.model, budget)
        self.tuning, self.max_size = near.with_k(goal.k), self.code_search.sizes[-1]

    def build(self, on_disk: bool) -> IndexState:
        """Return the certified index, or raise `TargetNotMet`."""
        goal, min_size = self.options.goal, 1
        for share in DELTA_SHARES:
            trials = TrialRunner(replace(goal, delta=share * goal.delta), self.tuning, self.testing)
            coded = self._encode(trials, min_size, on_disk)
            searcher, size = self._searcher(coded), coded.encoder.size
            efforts = {effort: effort for effort in searcher.efforts(goal.k)}
            if best := cheapest_certified([effort_sweep(searcher, efforts, None)], trials, "time"):
                return self._finish(searcher.storage, size, best, trials)
            if size == self.max_size:
                break
            is_guess = goal.limits.keys() != {"recall"}
            min_size = math.ceil((GROWTH_AFTER_GUESS if is_guess else GROWTH_AFTER_TEST) * size)
        is_limited = self.options.max_bytes and size < coded.encoder.width
        remedy = "raise max_bytes" if is_limited else "rescore more candidates (rescore)"
        raise target_not_met(goal, tuple(trials.frontier), remedy)

    def _encode(self, trials: TrialRunner, min_size: int, on_disk: bool) -> CodedRows:
        """Encode the rows with `min_size` bytes or more, growing until the tuning queries pass."""
        rows, lists = self.model.normalizer.view(self.database), self.code_search.lists.of_rows
        while True:
            encoder, self.estimates = self.code_search.choose(min_size)
            records = encoder.encode(rows, lists, on_disk)
            segment = packed_segment(records.__getitem__, lists, encoder, on_disk)
            searcher = self._searcher(coded := coded_rows(encoder, segment, len(lists)))
            effort = self._expected_effort(encoder)
            # The estimate sees only the near rows, and with a very coarse code far ones intrude.
            checks = (Setting(searcher, 2 * effort), Setting(searcher, encoder.n_lists))
            if encoder.size == self.max_size or any(is_promising(one, trials) for one in checks):
                margin = self._tune_margin(coded.scanner, Setting(searcher, effort))
                # Last, since the rule would make up for too narrow a margin by scanning more.
                n_scanned = effort * len(lists) // encoder.n_lists
                rule = fit_stopping_rule(self.model, self.code_search.lists, n_scanned)
                encoder = replace(encoder, pruning_margin=margin, stopping=rule)
                return coded_rows(encoder, segment, len(lists))
            min_size = math.ceil(GROWTH_AFTER_TUNING * encoder.size)

    def _expected_effort(self, encoder: ResidualEncoder) -> int:
        if (estimate := self.estimates.get(encoder.size)) is None:
            return encoder.n_lists
        return math.ceil(estimate.rows_scanned / self.ids.count * encoder.n_lists)

    def _tune_margin(self, scanner: Scanner, setting: Setting) -> float:
        """Return the least pruning margin at which the tuning queries lose few true neighbours."""
        tuning, margin = self.tuning, scanner.model.pruning_margin
        allowed = PRUNED_MISSES * self.model.allowed_misses * tuning.k * len(tuning.rows)
        if allowed < MIN_PRUNED:
            return margin

        def misses(factor: float) -> float:
            scanner.set_pruning_margin(factor * margin)
            return float((1 - run_trial(setting, tuning).outcomes["recall"]).sum() * tuning.k)

        limit = misses(1.5) + allowed
        harmless = takewhile(lambda factor: misses(factor) <= limit, MARGIN_FACTORS)
        return margin * float(min(harmless, default=1.25))

    def _searcher(self, coded: CodedRows) -> IndexSearcher:
        """Return the search of freshly coded rows, whose ids are their row numbers for now."""
        serials = np.arange(coded.n_rows)
        empty = exact_rows(self.options.metric, np.zeros((0, coded.encoder.width)), serials[:0])
        storage = packed_storage(id_table(serials, are_text=False), coded, empty)
        return IndexSearcher(storage, self.options.goal.k, self.options.rescore)

    def _finish(self, rows: RowStorage, size: int, best: Trial, trials: TrialRunner) -> IndexState:
        goal = self.options.goal
        certificate = make_certificate(self.testing, best, round(1 - goal.delta, 12), goal)
        metadata = replace(
            _new_metadata(self.options, certificate, best.setting.effort),
            frontier=thin_frontier(trials.frontier),
            forecasts=thin_estimates(self.estimates, size),
            error_budget=UNCALIBRATED.calibrated(rows, self.database, np.arange(rows.n_rows)),
        )
        return IndexState(replace(rows, ids=self.ids), metadata)


def _new_metadata(options: BuildOptions, certificate: Certificate, effort: int) -> IndexMetadata:
    recall, n_rows = sizing_recall(options.goal), certificate.database_rows
    settings = (effort, effort, recall, recall, options.max_bytes, n_rows, options.columns)
    return IndexMetadata(certificate, *settings, {}).with_targets(options.goal.limits)
