"""`choose_components`: how many principal components should be kept?"""

from collections.abc import Iterator, Sequence

import numpy as np

from niceness.base.arguments import number_between, seed_from, whole_number
from niceness.base.call_context import call_context
from niceness.base.errors import InputError, warn
from niceness.base.types import ColumnLike, MatrixLike, RandomState, Unlabelled
from niceness.base.wording import counted
from niceness.components.errors import column_folds, held_out_errors, label_errors
from niceness.components.result import ComponentChoice, ComponentCurve
from niceness.components.sample import Sample, draw_sample
from niceness.components.selection import select
from niceness.data.alignment import Aligner
from niceness.data.anndata_keys import obs_column, select_representation
from niceness.data.column_stats import column_deviations, dominant_columns
from niceness.data.labels import NO_LABEL, Labels, check_labels
from niceness.data.row_numbers import drop_row_numbers
from niceness.data.sparse import Matrix, is_sparse
from niceness.data.vectors import check_dense_or_sparse

# With fewer rows, or fewer columns to hold out, no two candidates can be compared.
MIN_ROWS, MIN_COLUMNS = 10, 3
# The neighbours are at most this share of the rows, or they would be much the same at any number.
MAX_NEIGHBOR_SHARE = 0.2
# Beyond 10 the candidates are these times a power of ten, so each is at most 20% above the last.
STEPS = (10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50, 60, 70, 85)
INSPECTED_ROWS = 2500


def choose_components(
    vectors: MatrixLike,
    labels: ColumnLike | None = None,
    *,
    max_components: int = 100,
    k: int = 15,
    confidence_level: float = 0.95,
    unlabelled: Unlabelled = None,
    use_rep: str | None = None,
    align: bool | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> ComponentChoice:
    """Return the number of principal components that gives the best nearest neighbours.

    Without `labels`, a fifth of the columns is held out at a time, and each row's values there are
    predicted by the mean of its `k` nearest neighbours in a PCA of the rest. With `labels`, which
    must be classes, the error is the share of neighbours that have another label, averaged over the
    classes. Numbers up to `max_components` are tried, and the smallest that does as well as the
    best is chosen. Distances are Euclidean, and the columns are centred but not scaled.

    `vectors` may be dense, sparse or an AnnData, of which `labels` may name an `obs` column and
    `use_rep` a layer. Up to 100,000 distinct rows are used. The other arguments are `check`'s.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 80)) + 2 * rng.normal(size=(500, 80))
    >>> choose_components(X).n_components
    6
    """
    aligner = Aligner(vectors, "the vectors", align)
    column = aligner(obs_column(vectors, labels), "labels")
    notes = [*aligner.notes]
    source = drop_row_numbers(select_representation(vectors, use_rep), "the vectors", notes)
    with call_context(n_jobs):
        matrix, classes = check_dense_or_sparse(source, "vectors"), None
        if column is not None:
            classes = check_labels(column, matrix.shape[0], "labels", "vectors", unlabelled)
            for text in classes.warnings:
                warn(text)
        return make_choice(
            matrix,
            classes,
            max_components=whole_number(max_components, "max_components", least=2),
            k=whole_number(k, "k"),
            confidence_level=number_between(confidence_level, "confidence_level", 0, 1),
            seed=seed_from(random_state),
            notes=notes,
        )


def make_choice(
    vectors: Matrix,
    labels: Labels | None,
    *,
    max_components: int,
    k: int,
    confidence_level: float,
    seed: int,
    notes: Sequence[str],
) -> ComponentChoice:
    """Return the choice for arguments that have been checked."""
    rng = np.random.default_rng(seed)
    sample = draw_sample(vectors, labels.codes if labels else None, rng)
    codes = labels.codes[sample.rows] if labels else None
    n_possible = _most_components(sample, codes, vectors.shape)
    sizes = candidate_sizes(min(max_components, n_possible))
    n_compared = len(sample.rows) if codes is None else np.count_nonzero(codes != NO_LABEL)
    k = min(k, int(MAX_NEIGHBOR_SHARE * n_compared))
    if codes is None:
        errors = held_out_errors(sample.matrix, sizes, k)
    else:
        errors = label_errors(sample.matrix, codes, sizes, k, rng)
    found, error = select(sizes, errors, confidence_level, n_possible), errors.error
    return ComponentChoice(
        n_components=found.chosen,
        low=found.low,
        high=found.high,
        best=found.best,
        curve=ComponentCurve(sizes, error, (error - found.margins).clip(0), error + found.margins),
        chance=errors.chance,
        has_structure=found.has_structure,
        tolerance=found.tolerance,
        uses_labels=codes is not None,
        n_possible=n_possible,
        n_rows=len(sample.rows),
        n_tested=errors.n_tested,
        k=k,
        confidence_level=confidence_level,
        notes=(*notes, *_sample_notes(sample, labels, vectors.shape[0])),
    )


def components_to_keep(choice: ComponentChoice, is_centered: bool) -> int:
    """Return the width of `pca:auto`, and warn if the data gave no ground for it.

    A PCA that does not centre the rows spends a component on their mean, and so gets one more.
    """
    if not choice.has_structure:
        warn(f"pca:auto could not choose; give a number, as in pca:50. {choice.verdict}")
    width = choice.n_components + (not is_centered)
    return min(width, choice.n_possible) if choice.uses_labels else width


def candidate_sizes(largest: int) -> np.ndarray:
    """Return the numbers of components to try.

    >>> candidate_sizes(22).tolist()
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 22]
    """
    sizes = [*range(1, 10), *(s * 10**power for power in range(len(str(largest))) for s in STEPS)]
    return np.array([*(size for size in sizes if size < largest), largest])


def _most_components(sample: Sample, codes: np.ndarray | None, shape: tuple[int, ...]) -> int:
    """Return the largest number that can be tested, or raise if there is nothing to compare."""
    n_rows, width = sample.matrix.shape
    if n_rows < MIN_ROWS or width < (MIN_COLUMNS if codes is None else 2):
        raise InputError(
            f"choosing components needs {MIN_ROWS} distinct rows and {MIN_COLUMNS} columns that "
            f"vary (2 with labels), but there are {n_rows:,} and {width:,} (n_samples={shape[0]}, "
            f"n_features={shape[1]}); choose the number yourself, as in pca:1"
        )
    if codes is None:
        return min(n_rows - 1, width - max(fold.stop - fold.start for fold in column_folds(width)))
    counts = np.bincount(codes[codes != NO_LABEL])
    if counts.sum() < MIN_ROWS or np.count_nonzero(counts > 1) < 2:
        raise InputError(
            f"choosing components by labels needs {MIN_ROWS} distinct labelled rows, and two "
            "labels that each have two of them; pass more labels, or leave them out"
        )
    return min(n_rows - 1, width)


def _sample_notes(sample: Sample, labels: Labels | None, n_rows: int) -> Iterator[str]:
    if sample.n_duplicates:
        yield f"Duplicate rows count once, which leaves out {counted(sample.n_duplicates, 'row')}."
    if len(sample.rows) < n_rows - sample.n_duplicates:
        yield f"A random {len(sample.rows):,} of the {n_rows:,} rows were used."
    if labels and labels.n_missing:
        yield f"{counted(labels.n_missing, 'row')} with no label took part only in the PCA."
    if not is_sparse(sample.matrix):
        deviations = column_deviations(sample.matrix[:INSPECTED_ROWS])
        if count := np.count_nonzero(dominant_columns(deviations)):
            yield (
                f"The variation in {count:,} of the {len(deviations):,} columns dwarfs the rest. "
                "If the columns have different units, standardise them first."
            )
