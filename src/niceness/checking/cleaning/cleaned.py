"""The rows and labels that are left after a person's decisions, and after dropping duplicates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from niceness.base.call_context import call_context
from niceness.base.errors import InputError
from niceness.base.output import PathLike
from niceness.base.serialising.documents import document_json
from niceness.checking import arguments
from niceness.checking.arguments import CheckRequest, SplitParts
from niceness.checking.cleaning.preference import preference_ranks
from niceness.checking.cleaning.reviewed import Review, read_review
from niceness.checking.cleaning.rounds import Deduplicator
from niceness.checking.measuring import exact_if_small
from niceness.checking.standardizing import standardize_if_better
from niceness.data.labels import Labels, label_as_text
from niceness.engine.spaces.metrics import PRECOMPUTED
from niceness.inputs.dataset import check_dataset
from niceness.inputs.options import Options
from niceness.inputs.raw import RawInputs
from niceness.outputs.fingerprint import fingerprint_of
from niceness.outputs.rows import Columns

# Why a row is dropped, with what that means.
REASONS = {
    "reviewer": "a person dropped it",
    "leak": "a duplicate or near duplicate of a kept row in another part",
    "duplicate": "at a distance of 0 from a kept row",
    "near_duplicate": "a near duplicate of a kept row",
}


@dataclass(frozen=True)
class Cleaned:
    """Every array has an entry for each row of the input."""

    keepers: np.ndarray  # -1 for a kept row, and for one that the person dropped
    distances: np.ndarray  # to the keeper, as `twin_threshold` measures them, or NaN
    is_identical: np.ndarray  # to its keeper
    metric: str
    uses_graph: bool
    ids: np.ndarray | None
    given_labels: Labels | None
    review: Review
    split: SplitParts | None
    notes: tuple[str, ...]

    @cached_property
    def keep(self) -> np.ndarray:
        return (self.keepers < 0) & ~self.review.is_dropped

    @cached_property
    def reasons(self) -> np.ndarray:
        """Each row's key in `REASONS`, or empty text if it is kept."""
        parts = self.split.codes if self.split else np.zeros(len(self.keep))
        cases = [self.keep, self.review.is_dropped, parts != parts[self.keepers], self.is_identical]
        return np.array(["", *REASONS], object)[np.select(cases, range(4), 4)]

    @property
    def n_relabelled(self) -> int:
        """How many of the kept rows have a new label."""
        return int(self.keep[list(self.review.new_labels)].sum())

    @property
    def has_conflict(self) -> np.ndarray:
        """Whether a row was dropped for one with another label."""
        if not (labels := self.review.labels):
            return np.zeros(len(self.keep), bool)
        own, kept = labels.codes, labels.codes[self.keepers]
        return (self.keepers >= 0) & (own >= 0) & (kept >= 0) & (own != kept)

    def record(self) -> Columns:
        """Return a line for each row that was dropped or relabelled."""
        relabelled = _mask_of(self.review.new_labels, len(self.keep))
        rows = np.flatnonzero(~self.keep | relabelled)
        keepers, is_kept = self.keepers[rows], self.keep[rows]
        paired = keepers >= 0
        record = {"row": rows} | ({} if self.ids is None else {"id": self.ids[rows]})
        record["action"] = np.where(is_kept, "relabel", "drop").astype(object)
        record["reason"] = np.where(is_kept, "reviewer", self.reasons[rows])
        if self.split:
            parts = np.array(self.split.names, object)[self.split.codes]
            record["part"] = parts[rows]
        if labels := self.review.labels:
            record["label"] = _label_texts(self.given_labels, rows)
            record["new_label"] = np.where(relabelled[rows], _label_texts(labels, rows), "")
        record["duplicate_of"] = np.where(paired, keepers.astype(object), "")
        if self.ids is not None:
            record["kept_id"] = np.where(paired, self.ids[keepers].astype(object), "")
        if self.split:
            record["kept_part"] = np.where(paired, parts[keepers], "")
        if labels:
            record["kept_label"] = np.where(paired, _label_texts(labels, keepers), "")
        record["similarity" if self.metric == "cosine" else "distance"] = self.distances[rows]
        return record


def cleaned_json(cleaned: Cleaned) -> str:
    errors = cleaned.review.remaining_errors(cleaned.keep)
    counts = {
        "n_rows": len(cleaned.keep),
        "n_kept": int(cleaned.keep.sum()),
        "n_relabelled": cleaned.n_relabelled,
        "dropped": {reason: int(np.sum(cleaned.reasons == reason)) for reason in REASONS},
        "max_wrong_labels": errors.high if errors else None,
        "notes": cleaned.notes,
    }
    return document_json("clean", counts)


def _mask_of(rows: Mapping[int, object], n_rows: int) -> np.ndarray:
    return np.isin(np.arange(n_rows), list(rows))


def _label_texts(labels: Labels | None, rows: np.ndarray) -> np.ndarray:
    if labels is None:
        return np.full(len(rows), "", object)
    return np.array([*map(label_as_text, labels.names.tolist()), ""], object)[labels.codes[rows]]


def clean_rows(
    raw: RawInputs,
    threshold: float | None,
    may_standardize: bool,
    decisions: PathLike | None,
    options: Options,
) -> Cleaned:
    """Apply a file of decisions, and keep the rows that a check then marks `keep`."""
    if options.metric in ("dot", PRECOMPUTED):
        raise InputError(f"clean needs vectors and a distance, not {options.metric}; use another")
    distance = arguments.check_threshold(threshold, options.metric)
    request = CheckRequest(distance, may_standardize and raw.graph is None and distance is None)
    with call_context(options.n_jobs, executor=options.runner.executor):
        given = check_dataset(raw, options, 0, "vectors", takes_quantities=True, can_sample=False)
        split = raw.columns.get("split")
        parts = None if split is None else arguments.check_split(split, given.n_rows)
        review = Review.of_nothing(given.labels, given.n_rows)
        if decisions is not None:
            review = read_review(
                decisions, fingerprint_of(raw.original, given.labels), given.labels
            )
        dataset = exact_if_small(replace(given, labels=review.labels))
        deduplicator, notes = Deduplicator(raw, dataset, request, options), list(review.notes)
        if request.may_standardize:
            dataset, more = standardize_if_better(dataset, options)
            notes += more
        firsts = dataset.original.first_identical()
        first = deduplicator.find(dataset, firsts)
        groups, lists = first.duplicates.groups, first.graph.indices
        ranks = preference_ranks(groups, lists, dataset.label_codes, parts, review.is_reviewed)
        keepers = deduplicator.keepers(first, firsts, ranks, review.is_dropped)
    keys = dataset.space.keys_to(np.arange(len(keepers)), keepers[:, None])[:, 0]
    distances = np.where(keepers >= 0, dataset.space.distances(keys), np.nan)
    if parts and parts.is_guess:
        notes.append(parts.guess_note)
    return Cleaned(
        keepers,
        1 - distances**2 / 2 if options.metric == "cosine" else distances,
        keys == 0,
        dataset.original.metric,
        dataset.uses_graph,
        given.ids,
        given.labels,
        review,
        parts,
        (*raw.notes, *notes),
    )
