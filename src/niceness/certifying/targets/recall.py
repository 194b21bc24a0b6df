"""The share of a query's nearest rows that a search finds."""

from niceness.certifying.targets.base import Target

RECALL = Target(
    lambda found, truth: truth.includes(found).mean(axis=1),
    worst=0.0,
    best=1.0,
    exact=1.0,
    label="recall@{k}",
    claim="recall@{k} is at least",
    headroom=(4, 2, 1.4, 1.2, 1.12),
    is_share_of_k=True,
)
