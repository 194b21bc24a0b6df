"""`build_index`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from niceness.base.arguments import number_between, one_of, seed_from, whole_number
from niceness.base.errors import InputError
from niceness.base.strict_json import dumps
from niceness.base.work import working
from niceness.certifying.goal import Goal, check_goal
from niceness.certifying.inputs import Asked, check_workload, kept_rows, row_ids
from niceness.certifying.pilot import held_out, split_queries
from niceness.certifying.truth import Truth
from niceness.codecs.training import MOST_ROWS, MOST_VALUES, STRAY, Training
from niceness.data.blocks import Rows, Selection, map_blocks
from niceness.data.memory import mapping_of
from niceness.data.names import column_names
from niceness.engine.cluster import runner_for
from niceness.engine.metrics import PRODUCT_METRICS, check_metric
from niceness.engine.search import MOST_RESULTS, check_searchable
from niceness.indexing import names
from niceness.indexing.coder import Coder
from niceness.indexing.collection import Collection
from niceness.indexing.efforts import IndexSearcher, is_promising, least_doubt, least_effort
from niceness.indexing.index import Index
from niceness.indexing.lists import choose_lists, sample_size
from niceness.indexing.partition import Frame, Placed
from niceness.indexing.pilot import Pilot
from niceness.indexing.searching import Scanner
from niceness.indexing.shelf import Shelf, packed_shelf, serial_bytes
from niceness.indexing.sizes import Budget, Forecast, Sizer
from niceness.indexing.standing import (
    HEADER_BYTES,
    MOST_FORECASTS,
    MOST_MEASURED,
    Standing,
    thinned,
)

FRAME_ROWS, GROWTH = 4096, 1.3
# Of `max_bytes`, the most that the centres may take.
CENTRES_SHARE = 0.1
HELD_OUT = (
    "{:,} rows were held out as queries, and added after certifying. The certificate is for the "
    "others; new queries that differ from the rows may do worse."
)


def build_index(
    vectors: Any,
    *,
    recall: float = 0.95,
    metric: str = "euclidean",
    queries: Any = None,
    k: int = 10,
    ids: Any = None,
    max_bytes: float | None = None,
    rescore: int | None = None,
    confidence_level: float = 0.95,
    client: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Index:
    """Build a small, fast index whose whole search is certified to reach a recall.

    Raises `TargetNotMet` if none can be. `docs/search.md` is the guide.

    Parameters
    ----------
    vectors : array-like of shape (n_rows, n_columns)
        They are read a block at a time, so a mapped file may be larger than memory.
    recall : float
        The least mean share of a query's `k` nearest rows that a search must find.
    metric : "euclidean", "cosine" or "dot"
    queries : array-like, optional
        Vectors like those that will be asked, or a mask of rows that are queries and stay out of
        the index. By default, random rows are held out of all fitting, and added at the end.
    ids : array-like of shape (n_rows,), optional
        Distinct integers or texts. The default is each row's number.
    max_bytes : float, optional
        The most that the saved file may take for each row. The fastest index within it is chosen,
        and without it the one beyond which more bytes buy little speed.
    rescore : int, optional
        Certify a search that reorders this many candidates by the full vectors. The index is
        smaller, and `search` needs those vectors.
    confidence_level : float
        With which the certificate holds.
    client : dask.distributed.Client, optional
        Its workers then read the vectors, search them exactly, and encode them.
    random_state : int
        Seeds every choice.
    n_jobs : int, optional
        Threads to use. The default is every core, less what the surroundings forbid.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> index = build_index(X, recall=0.9)
    >>> len(index), index.certificate["recall"].low
    (1797, 0.9)
    >>> ids, distances = index.search(X[5])
    >>> int(ids[0])
    5
    """
    metric = one_of(check_metric(metric), "metric for an index", PRODUCT_METRICS)
    goal, seed = check_goal({"recall": recall}, k, confidence_level), seed_from(random_state)
    most = math.inf if max_bytes is None else number_between(max_bytes, "max_bytes", 0)
    rescore = None if rescore is None else whole_number(rescore, "rescore", least=goal.k)
    if (n_kept := rescore or goal.k) > MOST_RESULTS:
        raise InputError(f"k and rescore may be {MOST_RESULTS:,} at most")
    asked = Asked(vectors, queries, ids=ids)
    executor = runner_for(client).executor
    with working(n_jobs, executor=executor):
        rows, columns = check_searchable(vectors, "vectors", metric), column_names(vectors)
        named = row_ids(asked, len(rows))
        hold_out = partial(held_out, goal=goal, seed=seed)
        workload = check_workload(asked, rows, metric, goal.k, seed, columns, hold_out)
        database, kept = workload.database, kept_rows(workload)
        members = np.arange(len(rows)) if queries is None else kept
        table = members if ids is None else names.check_ids(named[members], len(members))
        are_text, on_disk = isinstance(table[0], str), mapping_of(rows) is not None
        first, others = split_queries(workload, goal)
        # The lower the target, the further off are the rows that may take a neighbour's place.
        depth = round(n_kept * max(2, 20 * (1 - recall))) + 10
        final, near = Truth(others, goal.k), Truth(first, min(len(kept), depth))

        budget = Budget(most, len(members), _other_bytes(table, are_text, columns, goal.k))
        sizer, pilot = (
            _sizer(near, goal, n_kept, len(others.queries), budget, seed),
            near.first(goal.k),
        )
        lists, least = sizer.lists.of_rows, 1
        while True:
            coder, forecasts = sizer.chosen(least)
            records = coder.encode(Placed(coder.frame, database), lists, on_disk)
            shelf = packed_shelf(records.__getitem__, lists, coder, on_disk)
            searcher = _searcher(coder, shelf, forecasts, database, rescore)
            # A forecast sees only the near rows, and with a very coarse code far ones intrude.
            if coder.size == sizer.sizes[-1] or is_promising(searcher, goal, pilot, final):
                break
            least = math.ceil(GROWTH * coder.size)
        coder = replace(coder, doubt=least_doubt(searcher, goal, pilot))
        is_cramped = coder.size == sizer.sizes[-1] < coder.width
        remedy = "raise max_bytes" if is_cramped else "rescore more candidates (rescore)"
        effort, certificate, frontier = least_effort(searcher, goal, pilot, final, remedy)

        if len(members) > len(kept):
            shelf = _with_held_out(coder, rows, kept, records, lists, on_disk)
            note = HELD_OUT.format(len(members) - len(kept))
            certificate = replace(certificate, notes=(*certificate.notes, note))
    own = next((at for at, f in enumerate(forecasts) if f.code_bytes == coder.size), 0)
    standing = Standing(
        certificate,
        effort,
        effort,
        goal.limits["recall"],
        thinned(frontier, MOST_MEASURED, -2),
        forecasts and thinned(forecasts, MOST_FORECASTS, own),
        columns,
        len(rows) if ids is None else None,
        len(rows),
    )
    return Index(Collection(coder, shelf, table, are_text), standing)


def _other_bytes(table: np.ndarray, are_text: bool, columns: Any, k: int) -> int:
    is_counted = np.array_equal(table, np.arange(len(table)))
    ids = sum(
        part.nbytes for part in names.stored(None if is_counted else table, are_text).values()
    )
    return ids + len(table) * serial_bytes(len(table)) + HEADER_BYTES + len(dumps(columns)) + 4 * k


def _sizer(near: Truth, goal: Goal, n_kept: int, n_final: int, budget: Budget, seed: int) -> Sizer:
    database, metric = near.workload.database, near.workload.metric
    n_rows, width = database.shape
    n_fitted = min(MOST_ROWS, max(2 * width, MOST_VALUES // width))
    drawn = np.random.default_rng(seed).permutation(n_rows)[: max(n_fitted, sample_size(n_rows))]
    training = Training(Selection(database, np.sort(drawn[:FRAME_ROWS])), metric, seed)
    frame = Frame(metric, training.mean, training.unit)
    sample = map_blocks(np.asarray, Placed(frame, Selection(database, drawn)))
    if (is_stray := np.einsum("ij,ij->i", sample, sample) > STRAY**2).any():
        sample, drawn = sample[~is_stray], drawn[~is_stray]

    pilot = Pilot(near, frame, goal, n_kept, n_final)
    most_lists = CENTRES_SHARE * budget.most * budget.n_rows / width
    lists = choose_lists(Placed(frame, database), sample, pilot, most_lists)
    rests = sample[:n_fitted] - lists.partition.centres[lists.of_rows[drawn[:n_fitted]]]
    return Sizer(frame, lists, rests, pilot, budget)


def _searcher(
    coder: Coder, shelf: Shelf, forecasts: tuple[Forecast, ...], database: Rows, rescore: int | None
) -> IndexSearcher:
    """At the effort that was forecast."""
    n_rows, view = database.shape[0], Collection(coder, shelf, None, False).view
    scanned = next((f.rows_scanned for f in forecasts if f.code_bytes == coder.size), n_rows)
    rows, effort = np.append(np.arange(n_rows), -1), math.ceil(scanned / n_rows * coder.n_lists)
    return IndexSearcher(Scanner(coder), view, rows, database, coder.frame.metric, rescore, effort)


def _with_held_out(
    coder: Coder,
    vectors: Rows,
    kept: np.ndarray,
    records: np.ndarray,
    lists: np.ndarray,
    on_disk: bool,
) -> Shelf:
    """A shelf of all the rows, in their own order."""
    held = np.setdiff1d(np.arange(vectors.shape[0]), kept)
    placed = Placed(coder.frame, Selection(vectors, held))
    held_lists = coder.partition.lists_of(placed)
    held_records, places = coder.encode(placed, held_lists), np.append(kept, held).argsort()

    def fetch(rows: np.ndarray) -> np.ndarray:
        found, is_held = records[places[rows].clip(max=len(kept) - 1)], places[rows] >= len(kept)
        found[is_held] = held_records[places[rows][is_held] - len(kept)]
        return found

    return packed_shelf(fetch, np.append(lists, held_lists)[places], coder, on_disk)
