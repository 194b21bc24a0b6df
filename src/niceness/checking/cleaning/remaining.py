"""What a check of only some rows would see, from what the check of all rows has found."""

from dataclasses import replace

import numpy as np

from niceness.checking.neighbors import SCALE_RANK, KnnGraph, break_ties, search_exactly
from niceness.data.labels import NO_LABEL, Labels
from niceness.engine.neighbors.lists import ranks_of_runs
from niceness.engine.spaces.base import largest_tied_key, tie_group_starts
from niceness.graphs.identical_rows import tie_priorities
from niceness.inputs.dataset import Dataset
from niceness.inputs.options import Options


def remaining_labels(labels: Labels | None, rows: np.ndarray) -> Labels | None:
    """Return the labels of these rows, less the classes that none of them has."""
    if labels is None or (codes := labels.codes[rows]).max() < 0:
        return None
    used = np.unique(codes[codes >= 0])
    return Labels(np.where(codes >= 0, used.searchsorted(codes), NO_LABEL), labels.names[used])


def remaining_graph(
    whole: Dataset, graph: KnnGraph, part: Dataset, rows: np.ndarray, options: Options
) -> KnnGraph:
    """Return the exact lists of `part`, which is these ascending rows of `whole`.

    The spare neighbours take the places of dropped ones. A row with too few is searched again.
    """
    assert graph.with_spares
    members, keys = (lists[rows] for lists in graph.with_spares)
    places = np.full(whole.n_rows, -1)
    places[rows] = np.arange(len(rows))
    members, keys = places[members], keys * (whole.space.unit / part.space.unit) ** 2
    farthest, keys = keys[:, -1], np.where(members >= 0, keys, np.inf)
    order = keys.argsort(axis=1, kind="stable")
    members, keys = (np.take_along_axis(lists, order, 1) for lists in (members, keys))
    width, priorities = min(SCALE_RANK, len(rows) - 1), tie_priorities(len(rows), options.seed)
    closer = ranks_of_runs(tie_group_starts(keys)).closer
    order = break_ties(np.arange(len(rows)), members, closer, priorities)[:, :width]
    members, keys = (np.take_along_axis(lists, order, 1) for lists in (members, keys))
    if len(short := np.flatnonzero(largest_tied_key(keys[:, -1]) >= farthest)):
        found = search_exactly(replace(part, labels=None), replace(options, k=1), short)
        members[short], keys[short] = found.indices, found.keys
    return KnnGraph(members, keys, {}, members)
