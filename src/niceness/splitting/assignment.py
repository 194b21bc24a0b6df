"""Stratified group assignment, for parts of any sizes.

It is greedy, as scikit-learn's `StratifiedGroupKFold` is. Groups go largest first, each to the part
that is furthest below its share of the group's classes and of all rows. Lone rows come last, a
class at a time, and even out what the groups left.
"""

import numpy as np

from niceness.data.groups import rows_by_code


def assign_parts(
    groups: np.ndarray, strata: np.ndarray, shares: np.ndarray, seed: int
) -> np.ndarray:
    """Return each row's part. `groups` and `strata` are codes from 0, and `shares` sum to 1."""
    generator, sizes = np.random.default_rng([seed, 26]), np.bincount(groups)
    totals, parts = np.bincount(strata), np.empty(len(groups), np.int64)
    counts, filled = np.zeros((len(shares), len(totals))), np.zeros(len(shares))
    is_lone = sizes[groups] == 1
    members = rows_by_code(np.where(is_lone, -1, (sizes > 1).cumsum()[groups] - 1))
    members = [members[at] for at in generator.permutation(len(members)) if len(members[at])]
    for rows in sorted(members, key=len, reverse=True):
        classes, added = np.unique(strata[rows], return_counts=True)
        held, weights = counts[:, classes], added / totals[classes]
        # Only a group with most of a class is steered to a large part. If all were, a small part
        # would get nothing from classes that have few groups.
        steered = added * ((weights > 0.5) & (weights < 1))
        costs = (2 * (held - shares[:, None] * held.sum(axis=0)) + steered) @ weights
        costs += (2 * filled + len(rows)) * len(rows) / totals.mean()
        parts[rows] = part = (costs / shares).argmin()
        counts[part, classes] += added
        filled[part] += len(rows)
    for stratum, rows in enumerate(rows_by_code(np.where(is_lone, strata, -1))):
        if len(rows):
            added = _apportion(len(rows), counts[:, stratum], filled, shares)
            parts[generator.permutation(rows)] = np.repeat(np.arange(len(shares)), added)
            filled += added
    return parts


def _apportion(count: int, held: np.ndarray, filled: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return how many of a class' lone rows each part gets, given the `held` ones that it has.

    Each part is first brought up to its whole quota. Any rows left go to the emptiest parts, so
    that many small classes are not all rounded the same way.
    """
    is_short = np.ones(len(shares), bool)
    while True:
        quotas = is_short * (
            shares * (count + held[is_short].sum()) / shares[is_short].sum() - held
        )
        if (quotas >= -1e-9).all():
            break
        is_short &= quotas > 0
    added = np.floor(quotas + 1e-9).astype(int).clip(min=0)
    surplus = filled + added - shares * (filled.sum() + count)
    surplus[quotas - added < 1e-9] = np.inf
    added[surplus.argsort(kind="stable")[: count - added.sum()]] += 1
    return added
