"""Running a check's tests, in order, on one set of k-NN lists."""

from dataclasses import replace

from niceness.checking import splits
from niceness.checking.approximate.intervals import N_ANCHORS
from niceness.checking.arguments import CheckRequest
from niceness.checking.duplicate_scores import add_duplicates
from niceness.checking.duplicates import near
from niceness.checking.duplicates.dimension import inverse_dimension
from niceness.checking.labels.curves import LabelCurves
from niceness.checking.labels.scores import LabelScorer
from niceness.checking.measured import Measured
from niceness.checking.neighbors import knn_graph
from niceness.checking.outliers import add_outliers
from niceness.checking.shift import add_shift
from niceness.engine.pairs.components import Components, find_roots
from niceness.inputs.dataset import Dataset, Representation
from niceness.inputs.options import Options


def measure(
    dataset: Dataset, data: Representation, request: CheckRequest, options: Options
) -> Measured:
    """Run every test. `Measured` says how `data` may differ from the data set's original."""
    dataset = exact_if_small(dataset)
    space, split, threshold = data.space, request.split, request.threshold
    firsts, key = (
        data.first_identical(),
        None if threshold is None else (threshold / space.unit) ** 2,
    )
    linker, training = None, None
    if not dataset.uses_graph:
        linker = None if key is None else Components(space, key, firsts)
        training = splits.nearest_training_shortlist(space, split) if split else None
    labelled = exact_if_small(dataset.labelled_subset(options.k))
    curves = LabelCurves(labelled, options) if dataset.labels else None
    for_curves = curves.shared_reductions if curves else []
    others = [each for each in (linker, training) if each]
    # Labels need lists of their own if some are missing, or if their space is another.
    is_one_pass = labelled is dataset and data is dataset.original
    in_data = replace(dataset, original=data)
    if is_one_pass:
        graph = knn_graph(dataset, options, [*others, *for_curves], firsts)
    else:
        graph = knn_graph(replace(in_data, labels=None), options, others, firsts)
    dimension = inverse_dimension(space, firsts, dataset.uses_graph, options)
    if key is None:
        duplicates = near.with_local_thresholds(in_data, graph, firsts, dimension, options)
    else:
        components = find_roots(graph.totals[linker]) if linker else None
        duplicates = near.with_fixed_threshold(space, graph, key, firsts, components)
    measured = Measured(dataset, data, request, options, graph, firsts, duplicates)
    if curves:
        label_graph = graph if is_one_pass else knn_graph(labelled, options, for_curves)
        LabelScorer(measured, labelled, label_graph).add_scores()
        if not measured.is_quantity:
            measured.pl_conditional, measured.pl_unary = curves.finish(label_graph)
    add_duplicates(measured)
    add_outliers(measured, dimension or 0)
    if split:
        splits.add_leaks(measured, split, training)
        add_shift(measured, split)
    return measured


def exact_if_small(dataset: Dataset) -> Dataset:
    """Return the data set without a graph, if every row would be searched exactly anyway."""
    is_needless = dataset.uses_graph and dataset.n_rows <= N_ANCHORS
    return replace(dataset, uses_graph=False, given_graph=None) if is_needless else dataset
