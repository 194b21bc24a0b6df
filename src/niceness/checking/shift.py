"""Whether any two parts of a split come from different distributions.

It is Schilling's nearest-neighbour test, for each ordered pair of parts. Of one part's neighbours
in either part, are more in its own than chance allows? Both orders are needed: noisy test rows are
no nearer to each other than to the training rows, but the training rows keep to themselves. The
parts are shuffled over the same neighbours, and the largest standardised excess gives one p-value
for all.
"""

from dataclasses import dataclass

import numpy as np

from niceness.data.blocks import bounded_sample

SHUFFLES, MOST_ROWS = 499, 20_000


@dataclass(frozen=True)
class Shift:
    size: float  # 0 if the two parts are mixed, and 1 if either keeps wholly to itself
    p_value: float
    parts: tuple[int, int]


def shift_of(members: np.ndarray, parts: np.ndarray, significance: float, seed: int) -> Shift:
    """`members` lists each row's neighbours, with -1 for none."""
    sizes, rows = np.bincount(parts), bounded_sample(np.arange(len(parts)), MOST_ROWS, seed)
    lines, places = np.nonzero(members[rows] >= 0)
    sources, targets, count = rows[lines], members[rows[lines], places], len(sizes)
    by_chance = (sizes[:, None] - 1) / (sizes[:, None] + sizes - 1).clip(min=1)

    def excess(codes: np.ndarray) -> np.ndarray:
        cells = count * codes[sources] + codes[targets]
        links = np.bincount(cells, None, count**2).reshape(count, count)
        own, either = links.diagonal()[:, None], links.diagonal()[:, None] + links
        with np.errstate(divide="ignore", invalid="ignore"):
            found = (own / either - by_chance) / (1 - by_chance)
        return np.where(np.isfinite(found) & ~np.eye(count, dtype=bool), found, 0).ravel()

    generator = np.random.default_rng([seed, 6])
    found = np.array(
        [excess(parts), *(excess(generator.permutation(parts)) for _ in range(SHUFFLES))]
    )
    spread = found.std(axis=0)
    scores = np.where(spread > 0, (found - found.mean(axis=0)) / spread.clip(min=1e-12), -np.inf)
    p_values = (scores.max(axis=1)[:, None] >= scores[0]).mean(axis=0)
    is_clear = p_values <= significance
    pair = int(
        np.where(is_clear, found[0], -np.inf).argmax() if is_clear.any() else scores[0].argmax()
    )
    return Shift(float(found[0, pair]), float(p_values[pair]), divmod(pair, count))
