"""Predict a level from the means of the steps beside it, with weights that each row adapts to itself."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from offbeat.model import coefficients
from offbeat.model.windows import Block, sides, total

REACHES = (1, 2, 8, 32)
"""The numbers of steps whose means are the predictors."""
PRIOR_WORTH = 30
"""The weights fitted on real series count as much as this many points of a row's own."""


@dataclass(frozen=True)
class Terms:
    """The prediction is `base` plus a weighted sum of `moves`."""

    base: Block
    moves: list[Block]

    def predict(self, weights: Block) -> Block:
        return self.base + sum(weights[:, i : i + 1] * move for i, move in enumerate(self.moves))

    def fit(self, target: Block, weight: Block) -> Block:
        """Each row's weights by ridge regression, shrunk towards `coefficients.LEVEL`."""
        size, target = len(self.moves), target - self.base
        gram, moments = np.empty((len(weight), size, size)), np.empty((len(weight), size))
        for i, move in enumerate(self.moves):
            weighted = move * weight
            moments[:, i] = total(weighted, target)[:, 0]
            for j in range(i + 1):
                gram[:, i, j] = gram[:, j, i] = total(weighted, self.moves[j])[:, 0]
        ridge = PRIOR_WORTH * np.einsum("ijj->ij", gram) / np.maximum(total(weight), 1e-9) + 1e-12
        moments += ridge * coefficients.LEVEL
        return np.linalg.solve(gram + ridge[..., None] * np.eye(size), moments[..., None])[..., 0].astype(np.float32)


def terms(levels: Block) -> tuple[Terms, Terms]:
    """The predictors from before each step, and from after it.

    Each move is from the mean over one reach to that over the next shorter one.
    """
    widest = REACHES[-1]
    ends = (np.repeat(part.mean(axis=1, keepdims=True), widest, axis=1) for part in (levels[:, :4], levels[:, -4:]))
    sums = sides(np.hstack([next(ends), levels, next(ends)]), REACHES)
    found = []
    for side in (0, 1):
        means = [both[side][:, widest:-widest] * np.float32(1 / n) for both, n in zip(sums, REACHES, strict=True)]
        moves = [narrow - wide for narrow, wide in pairwise(means)]
        found.append(Terms(means[-1], moves))
    return found[0], found[1]
