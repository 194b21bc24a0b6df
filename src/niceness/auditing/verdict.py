"""What a reduction can be used for, in words. `docs/explain.md` states these rules.

Each use gets a mark: good, rough or poor. All the limits below are conventions. A group's *purity*
is the fraction of its rows' neighbours that are in the group.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from niceness.auditing import grouped_verdict as grouped
from niceness.auditing.fields import WITHIN_GROUPS, AuditFields, audit_details
from niceness.base.errors import join_names
from niceness.base.values import Estimate, Scores, exact_estimate
from niceness.base.wording import counted, join_words, percent

GOOD, ROUGH, POOR = range(3)
MARKS = ("good", "rough", "poor")
# The minimum for a good mark, and for a rough one.
RECALL_LIMITS = (0.85, 0.6)
PURITY_LIMITS = (0.9, 0.7)  # of the fraction that is kept of the purity above chance
CORRELATION_LIMITS = (0.9, 0.7)
# If random neighbours have a higher recall than this, only the recall above theirs counts.
MAX_CHANCE_RECALL = 0.1
# With more of the rows than this in merged or split groups, the groups cannot be relied on.
MAX_HARMED = 0.5
# Groups that are no purer than this, between chance and 1, are not there to be seen.
MIN_PURITY = 0.2
# A map shows structure within its groups if it has this many times the recall of shuffling them.
MIN_GAIN_OVER_SHUFFLE = 1.25
BASELINE_NAMES = {
    "pca": "PCA",
    "clusters": "the groups alone (rows shuffled within each)",
    "chance": "chance",
}
# A baseline whose recall is this close to the reduction's is that reduction over again.
SAME_RECALL = 5e-4
# For each score: what it is best for, the use whose mark qualifies that, and how far the seed alone
# can move a map's score. Those are rounded up from the ranges in `benchmarks/seeds.py`.
COMPARED = {
    "recall": ("nearest neighbours", "neighbours", 0.02),
    "rnx_auc": ("neighbours at all scales together", None, 0.01),
    "pearson": ("distances", "distances", 0.1),
    "nn_error": ("telling labels apart", "groups", 0.02),
}


class Judgement(NamedTuple):
    """The mark for one use, and the score and limits that decide it."""

    use: str
    mark: int
    score: str
    value: Estimate
    limits: tuple[float, float]
    remark: str = ""  # why the mark is lower than the score alone would make it

    @property
    def topic(self) -> str:
        """The use in one word: groups, neighbours or distances."""
        return self.use.split()[1]

    def lowered_to(self, mark: int, reason: str) -> "Judgement":
        if mark <= self.mark:
            return self
        remark = f"The mark for {self.use} is {MARKS[mark]}, because {reason}."
        return self._replace(mark=mark, remark=remark)


def _judge(use: str, score: str, value: Estimate, limits: tuple[float, float]) -> Judgement:
    return Judgement(use, _mark(value.low, limits), score, value, limits)


def _mark(value: float, limits: tuple[float, float]) -> int:
    return GOOD if value >= limits[0] else ROUGH if value >= limits[1] else POOR


def judgements(audit: AuditFields) -> list[Judgement]:
    """Return a judgement for each use that this audit can judge."""
    if audit_details(audit).has_groups:
        use, recall = "trusting neighbours within a group", audit.scores.get(WITHIN_GROUPS)
        return [_judge(use, WITHIN_GROUPS, recall, RECALL_LIMITS)] if recall else []
    found = (_judge_groups(audit), _judge_neighbors(audit), _judge_distances(audit))
    return [judgement for judgement in found if judgement]


def is_good_for_all_uses(audits: Sequence[AuditFields]) -> bool:
    """Return whether every mark is good. With groups, no mark covers the labels, so it is not."""
    if audit_details(audits[0]).has_groups:
        return False
    return all(judged.mark == GOOD for audit in audits for judged in judgements(audit))


def _judge_neighbors(audit: AuditFields) -> Judgement:
    recall, chance = audit.scores["recall"], audit.k / (audit.n_rows - 1)
    judged = _judge("trusting neighbours", "recall", recall, RECALL_LIMITS)
    reason = f"among so few rows, chance alone has a recall of {min(chance, 1):.2g}"
    if chance >= 1:
        return judged.lowered_to(ROUGH, reason)
    if chance > MAX_CHANCE_RECALL:
        return judged.lowered_to(_mark((recall.low - chance) / (1 - chance), RECALL_LIMITS), reason)
    return judged


def _judge_distances(audit: AuditFields) -> Judgement | None:
    details = audit_details(audit)
    if (grouping := details.grouping) and grouping.agreement is not None:
        use, agreement = "reading distances between groups", exact_estimate(grouping.agreement)
        judged = _judge(use, "group distances", agreement, CORRELATION_LIMITS)
        before = grouping.purity_before - grouping.chance_purity
        if grouping.purity_after - grouping.chance_purity < MIN_PURITY * before:
            return judged.lowered_to(POOR, "the groups are so mixed that their order is luck")
        return judged
    if "pearson" not in audit.scores:
        return None
    judged = _judge("reading distances", "pearson", audit.scores["pearson"], CORRELATION_LIMITS)
    if (trimmed := details.trimmed_pearson) is None:
        return judged
    reason = f"without the longest distances, pearson is about {trimmed:.2f}"
    return judged.lowered_to(_mark(trimmed, CORRELATION_LIMITS), reason)


def _judge_groups(audit: AuditFields) -> Judgement | None:
    """Return the judgement for seeing groups, or None if the original shows none."""
    details = audit_details(audit)
    if grouping := details.grouping:
        chance, harmed = grouping.chance_purity, grouping.harmed_share
        before, after = grouping.purity_before, grouping.purity_after
    elif audit.reduced and audit.original.scores and (curve := audit.original.pl_conditional):
        chance, harmed = 1 - curve.value[-1], 0
        before = audit.original.scores["neighborhood_hit"].value
        after = audit.reduced.scores["neighborhood_hit"].value
    else:
        return None
    if not before - chance > MIN_PURITY * (1 - chance):
        return None
    kept = exact_estimate((after - chance) / (before - chance))
    judged = _judge("seeing groups", "purity kept", kept, PURITY_LIMITS)
    if harmed:
        reason = f"{percent(harmed)} of the rows are in groups that it merges or splits"
        return judged.lowered_to(POOR if harmed > MAX_HARMED else ROUGH, reason)
    if details.lost_labels:
        return judged.lowered_to(ROUGH, "some labels lose most neighbours of their own label")
    if details.is_undersampled:
        return judged.lowered_to(ROUGH, "some groups have too few sampled rows to be judged")
    return judged


def informative_baselines(audit: AuditFields) -> dict[str, Scores]:
    """Return the baselines, less a PCA that is the reduction itself."""
    baselines = dict(audit.baselines)
    if pca := baselines.get("pca"):
        gap = abs(pca["recall"].value - audit.scores["recall"].value)
        # A baseline is measured on fewer rows, so the same PCA may score otherwise by luck.
        is_within = pca["recall"].low <= audit.scores["recall"].value <= pca["recall"].high
        if gap < SAME_RECALL or (is_within and "pca" in audit.name.lower()):
            del baselines["pca"]
    return baselines


def audit_verdict(audit: AuditFields) -> str:
    """Return a sentence on what the reduction is fit for, followed by the reasons."""
    if audit.reduced is None:
        error = audit.original.scores["nn_error"].value
        return f"A row's nearest row has the same label {percent(1 - error)} of the time."
    if audit_details(audit).has_groups:
        sentences = [*grouped.describe_error(audit), *_describe_marks(audit)]
        sentences += [*grouped.describe_recalls_within([audit]), *_describe_groups(audit)]
        return " ".join([*sentences, grouped.NOT_JUDGED, grouped.NOT_MIXING])
    reasons = [_describe_recall(audit), *_describe_groups(audit), *_describe_outliers(audit)]
    return " ".join([*_describe_marks(audit), *reasons])


def _describe_marks(audit: AuditFields) -> Iterator[str]:
    judged, clauses = judgements(audit), []
    for mark, opening in ((GOOD, "good for"), (ROUGH, "a rough guide for"), (POOR, "not fit for")):
        if uses := [judgement.use for judgement in judged if judgement.mark == mark]:
            clauses.append(f"{opening} {join_words(uses, 'or' if mark == POOR else 'and')}")
    if clauses:
        yield f"{audit.name} is {'; '.join(clauses)}."


def _describe_recall(audit: AuditFields) -> str:
    recall = audit.scores["recall"]
    text = f"It keeps {percent(recall.value)} of each row's {audit.k} nearest neighbours"
    shown = informative_baselines(audit)
    baselines = {name: shown[name]["recall"] for name in BASELINE_NAMES if name in shown}
    if not baselines:
        return f"{text}."
    comparisons = [
        f"{'about ' if score.low < score.high else ''}{percent(score.value)} for "
        f"{BASELINE_NAMES[n]}"
        for n, score in baselines.items()
    ]
    text += f", against {join_words(comparisons)}"
    limit = min(RECALL_LIMITS[1], MIN_GAIN_OVER_SHUFFLE * baselines["clusters"].low)
    if (groups := _judge_groups(audit)) and groups.mark != POOR and recall.high < limit:
        text += ", so it shows nothing finer than groups"
    return f"{text}."


def _describe_groups(audit: AuditFields) -> Iterator[str]:
    details, kinds = audit_details(audit), [finding.kind for finding in audit.findings]
    noun = "label" if details.grouping and details.grouping.are_labels else "cluster"
    noun = "group" if audit.n_unlabelled and not details.has_groups else noun
    faults = []
    if "merged" in kinds:
        faults.append(f"merges {counted(kinds.count('merged'), 'pair')} of {noun}s")
    if "split" in kinds:
        faults.append(f"tears {counted(kinds.count('split'), noun)} apart")
    if faults:
        harmed = (f.labels for f in audit.findings if f.kind in ("merged", "split"))
        names = [str(name) for name in dict.fromkeys(chain.from_iterable(harmed))]
        which = "the worst hit are" if len(names) > 3 else "that affects"
        kind = f"the label{'s' if len(names) > 1 else ''} " if noun == "label" else ""
        yield f"It {join_words(faults)}; {which} {kind}{join_words(names[:3])}."
    elif lost := details.lost_labels:
        yield f"Rows labelled {join_names(lost, most=3)} lose most neighbours of their own label."
    elif details.is_undersampled:
        few = (
            ("labels" if audit.original.scores else "clusters") if details.has_groups else "groups"
        )
        yield f"Some {few} have too few sampled rows to rule out merges; raise sample."
    elif details.has_groups:
        return  # an original's labels may form no clear groups only because its batches lie apart
    elif len(audit.by_label.get("size", ())) > 1 and _judge_groups(audit) is None:
        yield f"The {noun}s form no clear groups in the original, so the reduction can show none."


def _describe_outliers(audit: AuditFields) -> Iterator[str]:
    if "pearson" not in audit.scores or (trimmed := audit_details(audit).trimmed_pearson) is None:
        return
    if _mark(trimmed, CORRELATION_LIMITS) > _mark(audit.scores["pearson"].low, CORRELATION_LIMITS):
        yield (
            "Its correlation of distances (pearson) rests on the longest distances; without those "
            f"it is about {trimmed:.2f}."
        )


def comparison_verdict(audits: Sequence[AuditFields]) -> str:
    """Return sentences on which reduction is best for what."""
    if len(audits) == 1:
        return audit_verdict(audits[0])
    if audit_details(audits[0]).has_groups:
        return _grouped_comparison_verdict(audits)
    wins: dict[str, list[str]] = {}
    for name, (purpose, topic, seed_range) in COMPARED.items():
        if not (leaders := _leaders(audits, name, seed_range)):
            continue
        value = f"{abs(max(leaders.values())):.3g}"
        winners = _name_winners(list(leaders))
        if len(leaders) > 1:
            value += " at best"
        marks = [
            j.mark for a in audits if a.name in leaders for j in judgements(a) if j.topic == topic
        ]
        if marks and min(marks) == POOR:
            value += ", yet not fit for that use"
        wins.setdefault(winners, []).append(f"{purpose} ({name} {value})")
    return "; ".join(f"{winners} for {join_words(won)}" for winners, won in wins.items()) + "."


def _grouped_comparison_verdict(audits: Sequence[AuditFields]) -> str:
    """Return sentences that call a reduction best only by its label error across groups."""
    opening = grouped.NO_LABEL_ERROR
    if leaders := _leaders(grouped.in_report_order(audits), "nn_error", COMPARED["nn_error"][2]):
        opening = grouped.describe_errors(audits, _name_winners(list(leaders)))
        if all(grouped.is_always_wrong(audit) for audit in audits):
            opening = grouped.ALWAYS_WRONG
    within = grouped.describe_recalls_within(audits)
    return " ".join([opening, *within, grouped.NOT_JUDGED, grouped.NOT_MIXING])


def _name_winners(names: list[str]) -> str:
    return f"{join_words(names)} are level" if len(names) > 1 else f"{names[0]} is best"


def _leaders(audits: Sequence[AuditFields], name: str, seed_range: float) -> dict[str, float]:
    """Return the best reduction and all that tie with it, by their intervals or by another seed."""
    scored = [(audit, score) for audit in audits if (score := _higher_is_better(audit, name))]
    if len(scored) < len(audits):
        return {}
    leader, best = max(scored, key=lambda pair: pair[1].value)
    return {
        audit.name: score.value
        for audit, score in scored
        if score.high + (seed_range if _has_seed(audit) or _has_seed(leader) else 0) >= best.low
    }


def _has_seed(audit: AuditFields) -> bool:
    """Return whether the reduction may be random: by its spec, or as a map that is no PCA."""
    if audit.name.startswith(("random:", "kmeans:", "autoencoder:")):
        return True
    is_spec = audit.name.startswith(("pca:", "truncate:"))
    return audit.reduced is not None and audit.reduced.dimensions <= 3 and not is_spec


def _higher_is_better(audit: AuditFields, name: str) -> Estimate | None:
    """Return the score, negated if it is an error."""
    if name != "nn_error":
        return audit.scores.get(name)
    error = audit.reduced.scores.get(name) if audit.reduced else None
    return error and Estimate(-error.value, -error.high, -error.low)
