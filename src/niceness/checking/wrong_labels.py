"""The chance that each label is wrong.

Each row has a few candidate classes, and several signs of each: its neighbours' votes, some models
and the user's own. A `Blend` weighs them. The *far* blend does not hear a row's very nearest, and
so sees through a clump of rows that are wrong together. The *near* blend hears all, and is sharper
where they are not. The data says how much of each to take.
"""

from typing import NamedTuple

import numpy as np

from niceness.base.progress import announce
from niceness.checking.blend import Blend, candidates_of
from niceness.checking.signs import Models
from niceness.engine.space import Space

VOTERS, UNHEARD = 50, 4
# The ranks over which each vote's weights fall to a third.
RANGES = (1.5, 6, 30)
VOTE_FLOOR, KERNEL_FLOOR, LEAST_LOG = 0.01, 0.02, -12
STIFF, FREE = 1.0, 50.0
# Of the rows that the far blend doubts most, this share have a nearest row that agrees with them
# even where no clump is wrong; and at this share, it is taken alone.
POCKETS, CLUMPED = 0.25, 0.5
LEAST_CLUMPING = 0.005
# Signs that differ from the labels nearly as often as a guess would can call no label wrong.
MOST_OF_GUESSING = 0.75
# Nor can they judge a class of which they recognise no more than this share.
LEAST_RECOGNISED = 0.15


class Suspicions(NamedTuple):
    chances: np.ndarray
    rivals: np.ndarray  # each row's likeliest other class
    marks: np.ndarray  # on as many as are thought to be wrong


def suspicions_of(
    space: Space, labels: np.ndarray, near: np.ndarray, given: np.ndarray | None, seed: int
) -> Suspicions:
    """`near` has each row's neighbours, nearest first. `given` are the user's chances by class."""
    models = Models(space, labels, near, seed) if Models.suit(labels) else None
    guesses = models.linear((STIFF, FREE)) if models else []
    guesses += [] if given is None else [np.log(given.clip(min=1e-30))]
    candidates = candidates_of(labels, near, guesses)
    fixed = [candidates.pick(guess).clip(min=LEAST_LOG) for guess in guesses]
    matches, beliefs = (
        labels[near][:, None, :] == candidates.classes[:, :, None],
        np.ones(len(labels)),
    )

    announce("Weighing labels")
    stiff = fixed[: bool(models)] + fixed[2 * bool(models) :]
    far = Blend([*stiff, *_votes(matches, beliefs[near], UNHEARD)], candidates, seed)
    beliefs = 1 / (1 + far.odds)
    smooth = [candidates.pick(models.kernel(beliefs)).clip(-0.2, 1.2)] if models else []
    smooth += [np.log(sign.clip(min=0) + KERNEL_FLOOR) for sign in smooth]
    far = Blend([*stiff, *smooth, *_votes(matches, beliefs[near], UNHEARD)], candidates, seed)
    close = Blend(
        [*fixed, *smooth, *_votes(matches, beliefs[near], 0)], candidates, seed, far.noise
    )
    # Whatever bends to the labels is fooled by a clump a little, so the stiff model gets a say.
    far_odds = far.odds ** (2 / 3) * (
        Blend(stiff, candidates, seed, far.noise) if stiff else far
    ).odds ** (1 / 3)
    clumping = _clumping(far_odds, far.noise, labels[near[:, 0]] == labels)
    odds = clumping * far_odds + (1 - clumping) * close.odds
    rivals = np.where(clumping * far_odds > odds / 2, far.rivals, close.rivals)
    n_wrong = max(round(far.noise * len(labels)), int((odds > 1).sum()))
    is_telling = far.noise < MOST_OF_GUESSING * (1 - np.bincount(labels).max() / len(labels))
    sizes = np.bincount(labels)
    is_known = (np.bincount(labels, close.agrees) > LEAST_RECOGNISED * sizes)[labels]
    marks = (np.argsort(-odds, kind="stable").argsort() < n_wrong * is_telling) & is_known
    # A class of one row has no classmate to speak for it, which is no evidence against it.
    return Suspicions(odds / (1 + odds) * (sizes > 1)[labels], rivals, marks)


def _votes(matches: np.ndarray, beliefs: np.ndarray, n_unheard: int) -> list[np.ndarray]:
    """Each neighbour counts as far as its own label is believed."""
    ranks, found = np.arange(beliefs.shape[1]) - min(n_unheard, beliefs.shape[1] // 2), []
    for reach in RANGES:
        weights = (beliefs * np.where(ranks < 0, 0, np.exp(-ranks / reach))).astype(np.float32)
        shares = np.einsum("rcn,rn->rc", matches, weights) / weights.sum(
            axis=1, keepdims=True
        ).clip(min=1e-9)
        found.append(np.log(shares + VOTE_FLOOR))
    return found


def _clumping(odds: np.ndarray, noise: float, is_backed: np.ndarray) -> float:
    doubted = np.argsort(-odds)[: max(10, round(noise * len(is_backed) / 2))]
    share = (is_backed[doubted].mean() - POCKETS) / (CLUMPED - POCKETS)
    return float(np.clip(share, LEAST_CLUMPING, 1))
